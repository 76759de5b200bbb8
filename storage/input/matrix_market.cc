#include "storage/input/matrix_market.h"

#include <utility>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/input/delimited_table.h"

namespace sluice {
namespace {

class MatrixMarketTable final : public DelimitedTable {
 public:
  MatrixMarketTable(BufferManager& memory, std::unique_ptr<TextBuffer> window,
                    const GraphFacts& graph, uint64_t entries, DataCheck& check)
      : DelimitedTable(memory, std::move(window),
                       {.syntax = {.separator = " "},
                        .columns = graph.weighted ? size_t{3} : size_t{2},
                        .comments = "%"},
                       FileFormat::kMatrixMarket, graph, check),
        entries_(entries) {}

  CellBatch Next() override {
    const CellBatch batch = DelimitedTable::Next();
    for (size_t row = 0; row < batch.rows(); ++row) {
      CheckIndex(batch.row(row)[0], info().graph.sources, batch.lines[row]);
      CheckIndex(batch.row(row)[1], info().graph.destinations, batch.lines[row]);
    }
    seen_ += batch.rows();
    if (batch.rows() == 0 && seen_ + dropped_rows() != entries_) {
      Fail(ErrorKind::kInput, "{}: its size line promises {} entries, but it has {}; copy it again",
           info().name, entries_, seen_ + dropped_rows());
    }
    return batch;
  }

  // Next checks a whole batch, as text, so batches must not depend on the threads.
  void ParseAhead(const Resources& /*resources*/, std::span<const CellUse> /*uses*/) override {}

 private:
  void CheckIndex(const Cell& cell, uint64_t size, uint64_t line) const {
    if (ParseCanonical(cell.text()).value_or(0) - 1 < size) return;
    Fail(ErrorKind::kInput, "{}: the index {} is not from 1 to {}, as the size line promises",
         info().Where(line), Quote(cell), size);
  }

  uint64_t entries_;
  uint64_t seen_ = 0;
};

std::array<std::string, 5> FirstWords(std::string_view line) {
  std::array<std::string, 5> words;
  for (std::string& word : words) word = Lower(TakeWord(line).substr(0, 64));
  return words;
}

}  // namespace

std::unique_ptr<Table> OpenMatrixMarket(BufferManager& memory, std::unique_ptr<TextBuffer> window,
                                        DataCheck& check) {
  std::string_view line;
  while (window->NextLine(line) && Trim(line).empty()) continue;
  const auto [banner, object, layout, field, symmetry] = FirstWords(line);
  if (!banner.ends_with("%matrixmarket") || object != "matrix" || layout != "coordinate" ||
      (field != "real" && field != "double" && field != "integer" && field != "pattern") ||
      (symmetry != "general" && symmetry != "symmetric")) {
    Fail(ErrorKind::kInput,
         "{}:1: starts {}, but edges need \"%%MatrixMarket matrix coordinate\", then real, integer "
         "or pattern, then general or symmetric",
         window->name(), Quote(line));
  }
  while (window->NextLine(line) && (Trim(line).empty() || Trim(line).starts_with('%'))) continue;
  const std::array words = FirstWords(line);
  const auto rows = ParseCanonical(words[0]);
  const auto columns = ParseCanonical(words[1]);
  const auto entries = ParseCanonical(words[2]);
  const std::string where = fmt::format("{}:{}", window->name(), window->line() - 1);
  if (!rows || !columns || !entries || !words[3].empty() ||
      (symmetry == "symmetric" && *rows != *columns)) {
    Fail(ErrorKind::kInput, "{}: should give this matrix's rows, columns and entries", where);
  }
  CheckGraphSize(where, std::max(*rows, *columns), *entries);
  const GraphFacts graph{.symmetric = symmetry == "symmetric",
                         .bipartite = *rows != *columns,
                         .weighted = field != "pattern",
                         .first_id = 1,
                         .sources = *rows,
                         .destinations = *columns};
  return std::make_unique<MatrixMarketTable>(memory, std::move(window), graph, *entries, check);
}

}  // namespace sluice

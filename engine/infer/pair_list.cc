#include "engine/infer/pair_list.h"

#include <algorithm>
#include <optional>

#include "engine/infer/seed_list.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"
#include "storage/import/node_list.h"
#include "storage/input/column_names.h"
#include "storage/schema/cells.h"
#include "storage/schema/times.h"

namespace sluice {
namespace {

// Takes the times and the cells of a list's rows to scratch files.
class PairValues {
 public:
  PairValues(const Resources& resources, const EdgeSet& edges, const PredictOptions& options,
             std::span<const Field> fields)
      : edges_(edges),
        options_(options),
        fields_(fields),
        row_(CellsOf(fields)),
        times_(resources, kLeastStreamBuffer),
        cells_(resources, kLeastStreamBuffer) {}

  void Add(const TableInfo& table, const CellBatch& batch) {
    const std::optional<size_t> time = TimeColumnOf(table);
    if (timed_.value_or(time.has_value()) != time.has_value()) {
      Fail(ErrorKind::kInput, "{}: has {} times, unlike the files before it; give all the same",
           table.name, time ? "a column of" : "no");
    }
    timed_ = time.has_value();
    std::vector<size_t> columns;
    columns.reserve(fields_.size());
    for (const Field& field : fields_) columns.push_back(Needed(table, field.name));
    if (!time && WantsTimes()) RefuseUnnamedTimes(table, batch, columns);
    for (size_t row = 0; row < batch.rows(); ++row) {
      const std::span<const Cell> cells = batch.row(row);
      const auto where = [&] { return table.Where(batch.lines[row]); };
      if (time) times_.AppendValue(TimeOf(cells[*time], where));
      uint32_t* out = row_.data();
      for (size_t i = 0; i < fields_.size(); out += fields_[i++].width) {
        const Cell& cell = cells[columns[i]];
        if (EncodeCell(fields_[i], cell, table.decimal, edges_.time_style, out)) continue;
        Fail(ErrorKind::kInput, "{}: {}", where(),
             WhyUnfit(fields_[i], cell, table.decimal, edges_.time_style));
      }
      cells_.AppendValues(std::span(row_));
    }
  }

  void Finish(PairList& list) {
    if (timed_ == true) list.times = times_.FinishAndOpen();
    list.cells = cells_.FinishAndOpen();
  }

 private:
  static size_t Needed(const TableInfo& table, const std::string& name) {
    if (const std::optional<size_t> column = ColumnCalled(table, name)) return *column;
    Fail(ErrorKind::kInput, "{}: has no column {}; lay it out as the edges were", table.name,
         Quote(name));
  }

  bool WantsTimes() const { return !edges_.time_column.empty() && options_.at.empty(); }

  // To ignore such a column would show its rows their future.
  void RefuseUnnamedTimes(const TableInfo& table, const CellBatch& batch,
                          std::span<const size_t> features) const {
    for (size_t column = 0; table.columns > 2 && column < table.columns; ++column) {
      if (std::ranges::count(features, column) > 0 ||
          !SeemsToHoldTimes(table, batch, column, edges_.time_style))
        continue;
      Fail(ErrorKind::kInput,
           "{}: {} seems to hold times; pass --time-column to predict each row at its own, or --at "
           "for one time",
           table.name, table.ColumnName(column));
    }
  }

  std::optional<size_t> TimeColumnOf(const TableInfo& table) const {
    if (!WantsTimes()) return std::nullopt;
    if (!options_.time_column.empty()) return Needed(table, options_.time_column);
    const std::optional<size_t> named = ColumnCalled(table, edges_.time_column);
    return named ? named : ColumnCalled(table, "time");
  }

  Time TimeOf(const Cell& cell, const std::function<std::string()>& where) const {
    std::optional<Time> time = ParseTime(cell, edges_.time_style);
    if (!time && !IsNumericTime(cell, {})) time = ParseTime(cell, {});
    if (time && (edges_.time_style.numbers || !IsNumericTime(cell, edges_.time_style)))
      return *time;
    if (time) {
      Fail(ErrorKind::kInput,
           "{}: the time {} is a number, and the task's times are dates; write it as 2026-10-01",
           where(), Quote(cell));
    }
    Fail(ErrorKind::kInput, "{}: the time {}", where(), WhyNoTime(cell, edges_.time_style));
  }

  const EdgeSet& edges_;
  const PredictOptions& options_;
  std::span<const Field> fields_;
  std::vector<uint32_t> row_;
  std::optional<bool> timed_;  // Unset before the first rows.
  BlockFileWriter times_;
  BlockFileWriter cells_;
};

}  // namespace

uint64_t LeastPairListMemory(const Graph& view, IoBackend io) {
  return LeastNodeListMemory(view, io) + MiB(2);
}

PairList ReadPairList(const Resources& resources, const Graph& view, const PredictOptions& options,
                      std::span<const Field> fields) {
  PairValues values(resources, view.link_view()->edges, options, fields);
  const auto others = [&](const TableInfo& table, const CellBatch& batch, size_t) {
    values.Add(table, batch);
  };
  PairList list{.links = ReadLinkList(resources, view, options.pairs, options.read_nodes,
                                      {.others = others})};
  list.count = list.links->bytes() / 3 / view.id_bytes();
  values.Finish(list);
  return list;
}

}  // namespace sluice

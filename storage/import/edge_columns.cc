#include "storage/import/edge_columns.h"

#include <algorithm>
#include <array>

#include "storage/base/fail.h"
#include "storage/format/checksum.h"
#include "storage/import/shards.h"
#include "storage/input/column_names.h"

namespace sluice {
namespace {

constexpr size_t kMostArrayColumns = 4;

std::optional<size_t> Chosen(const TableInfo& table, const std::string& choice,
                             std::string_view flag, std::optional<size_t> otherwise) {
  if (choice == "none") return std::nullopt;
  return choice.empty() ? otherwise : ResolveColumn(table, choice, flag);
}

// As in "id,buyer,seller" or "order_id,buyer_id,seller_id".
bool MayNumberRows(const TableInfo& table, size_t column) {
  if (table.headers.empty()) return false;
  const std::string header = Lower(table.headers[column]);
  return header == "id" || header == "index" || header == "row" ||
         std::ranges::all_of(std::span(table.headers).subspan(column, 3), EndsInId);
}

}  // namespace

std::vector<size_t> EdgeColumns::used() const {
  std::vector<size_t> columns = {src, dst};
  if (weight) columns.push_back(*weight);
  if (relation) columns.push_back(*relation);
  return columns;
}

std::string EdgeColumns::Describe(const TableInfo& table) const {
  std::string text =
      fmt::format("edges from {} to {}", table.ColumnName(src), table.ColumnName(dst));
  if (weight) text += ", weights in " + table.ColumnName(*weight);
  if (relation) text += ", relations in " + table.ColumnName(*relation);
  if (table.graph.symmetric) text += ", each in both directions";
  if (table.graph.bipartite) text += ", bipartite";
  if (const size_t unused = table.columns - used().size(); unused > 0) {
    text += fmt::format(", {} other column{} left out", unused, unused == 1 ? "" : "s");
  }
  return text;
}

TableRequest EdgeRequest(const ImportPlan& plan) {
  const ColumnChoices& columns = plan.options.columns;
  return {.role = plan.triples ? InputRole::kTriples : InputRole::kEdges,
          .options = plan.options.read_edges,
          .named_columns =
              NamedColumns({{columns.src, columns.dst, columns.weight, columns.relation}})};
}

EdgeColumns ChooseEdgeColumns(const ImportPlan& plan, const TableInfo& table,
                              size_t usual_relation) {
  const ColumnChoices& choices = plan.options.columns;
  const size_t least = plan.triples ? 3 : 2;
  if (table.columns < least) {
    Fail(ErrorKind::kInput, "{}: has {} column{}, and {} need {}{}", table.name, table.columns,
         table.columns == 1 ? "" : "s", plan.triples ? "triples" : "edges", least,
         table.has_lines() ? "; if its separator was missed, pass --separator" : "");
  }
  if (table.format == FileFormat::kNpy && table.columns > kMostArrayColumns &&
      choices.src.empty()) {
    Fail(ErrorKind::kInput, "{}: has {} columns; edges have the shape (E, 2) or (2, E)", table.name,
         table.columns);
  }
  const size_t skipped =
      table.columns > least && !table.headers.empty() && IsIndexHeader(table.headers[0]) ? 1 : 0;
  EdgeColumns columns;
  std::optional<size_t> relation;
  if (plan.triples)
    relation = FindColumn(table, Meaning::kRelation).value_or(skipped + usual_relation);
  columns.relation = Chosen(table, choices.relation, "--relation-column", relation);
  std::optional<size_t> weight = table.graph.weighted ? 2 : FindColumn(table, Meaning::kWeight);
  if (columns.relation || table.columns == least) weight.reset();
  columns.weight = Chosen(table, choices.weight, "--weight-column", weight);
  if (columns.weight && columns.relation) {
    Fail(ErrorKind::kUsage, "edges may have weights or relations, but not both");
  }

  // One usual name alone may be a coincidence: a column "source" that says where a row came from.
  auto src = FindColumn(table, Meaning::kSource);
  auto dst = FindColumn(table, Meaning::kDestination);
  if (!src) src = FindEndColumn(table, Meaning::kSource);
  if (!dst) dst = FindEndColumn(table, Meaning::kDestination);
  if ((!src && choices.src.empty()) || (!dst && choices.dst.empty())) src = dst = std::nullopt;
  src = Chosen(table, choices.src, "--src-column", src);
  dst = Chosen(table, choices.dst, "--dst-column", dst);
  if (!src && !dst && table.columns > skipped + least && MayNumberRows(table, skipped)) {
    Fail(ErrorKind::kInput,
         "{}: {} may number the edges or be one of their ends; pass --src-column and --dst-column",
         table.name, table.ColumnName(skipped));
  }
  for (size_t column = skipped; column < table.columns; ++column) {
    if (column == src || column == dst || column == columns.weight || column == columns.relation)
      continue;
    std::optional<size_t>& first = table.graph.reversed ? dst : src;
    std::optional<size_t>& second = table.graph.reversed ? src : dst;
    if (!first) {
      first = column;
    } else if (!second) {
      second = column;
    }
  }
  columns.src = src.value_or(0);
  columns.dst = dst.value_or(0);
  std::vector<size_t> used = columns.used();
  std::ranges::sort(used);
  if (!src || !dst || std::ranges::adjacent_find(used) != used.end()) {
    Fail(ErrorKind::kUsage,
         "{}: one column cannot serve twice; check --src-column and --dst-column", table.name);
  }
  return columns;
}

size_t GuessRelationColumn(const TableInfo& table, const CellBatch& first) {
  constexpr size_t kMiddle = 1;
  std::array<std::vector<uint64_t>, 3> distinct;
  std::array<size_t, 3> runs{};
  for (size_t column = 0; column < distinct.size(); ++column) {
    std::vector<uint64_t>& values = distinct[column];
    for (size_t row = 0; row < first.rows(); ++row) {
      Digits spare;
      const uint64_t value = Hash(BytesOf(TextOf(first.row(row)[column], spare)));
      if (values.empty() || values.back() != value) values.push_back(value);
    }
    runs[column] = values.size();
    std::ranges::sort(values);
    values.erase(std::ranges::unique(values).begin(), values.end());
  }
  const auto share = [&](size_t a, size_t b) {
    return std::ranges::any_of(distinct[a % 3], [&](uint64_t value) {
      return std::ranges::binary_search(distinct[b % 3], value);
    });
  };
  // Heads turn up as tails, and relations as neither.
  for (size_t column = 0; column < distinct.size(); ++column) {
    if (share(column + 1, column + 2) && !share(column, column + 1) && !share(column, column + 2)) {
      return column;
    }
  }
  // Where all are numbers, relations are few. But so are the values of a column that is sorted.
  const size_t fewest =
      std::ranges::min_element(distinct, {}, &std::vector<uint64_t>::size) - distinct.begin();
  if (3 * distinct[fewest].size() > distinct[kMiddle].size()) return kMiddle;
  if (runs[fewest] > 2 * distinct[fewest].size()) return fewest;
  Fail(ErrorKind::kInput,
       "{}: its relations may be in column 2 or in column {}; pass --relation-column", table.name,
       fewest + 1);
}

}  // namespace sluice

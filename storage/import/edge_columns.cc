#include "storage/import/edge_columns.h"

#include <algorithm>
#include <numeric>

#include "storage/base/fail.h"
#include "storage/import/edge_ends.h"
#include "storage/import/shards.h"
#include "storage/input/column_names.h"

namespace sluice {
namespace {

std::optional<size_t> Chosen(const TableInfo& table, const std::string& choice,
                             std::string_view flag, std::optional<size_t> otherwise) {
  if (choice == "none") return std::nullopt;
  return choice.empty() ? otherwise : ResolveColumn(table, choice, flag);
}

// The one column that is not an end, or else the one that the first rows point to.
size_t RelationOfTriples(const TableInfo& table, const CellBatch& first,
                         std::vector<size_t> columns, Ends given) {
  if (const auto named = FindColumn(table, Meaning::kRelation)) return *named;
  const Ends named = NamedEnds(table, columns);
  std::vector<size_t> rest = columns;
  std::erase_if(rest, [&](size_t column) {
    return column == (given.src ? given.src : named.src) ||
           column == (given.dst ? given.dst : named.dst);
  });
  if (rest.size() == 1) return rest[0];
  if (columns.size() == 3) return FindRelationColumn(table, first, columns);
  Fail(ErrorKind::kInput,
       "{}: its header does not say which column is the relation; pass --relation-column",
       table.name);
}

std::optional<size_t> DirectionColumn(const TableInfo& table, const CellBatch& first) {
  const size_t column = std::ranges::find(table.headers, "type", Lower) - table.headers.begin();
  if (column == table.headers.size() || table.Is(ColumnType::kNested, column)) return std::nullopt;
  if (first.rows() > 0 && !SaysUndirected(first.row(0)[column])) return std::nullopt;
  return column;
}

}  // namespace

std::vector<size_t> EdgeColumns::used() const {
  std::vector<size_t> columns = {src, dst};
  if (weight) columns.push_back(*weight);
  if (relation) columns.push_back(*relation);
  if (direction) columns.push_back(*direction);
  return columns;
}

std::string EdgeColumns::Describe(const TableInfo& table) const {
  std::string text =
      fmt::format("edges from {} to {}", table.ColumnName(src), table.ColumnName(dst));
  if (weight) text += ", weights in " + table.ColumnName(*weight);
  if (relation) text += ", relations in " + table.ColumnName(*relation);
  if (direction) text += ", directions in " + table.ColumnName(*direction);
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
                              const CellBatch& first) {
  const ColumnChoices& choices = plan.options.columns;
  const size_t least = plan.triples ? 3 : 2;
  if (table.columns < least) {
    Fail(ErrorKind::kInput, "{}: has {} column{}, and {} need {}{}", table.name, table.columns,
         table.columns == 1 ? "" : "s", plan.triples ? "triples" : "edges", least,
         table.has_lines() ? "; if its separator was missed, pass --separator, and for an "
                             "adjacency list, --format edges=adjlist"
                           : "");
  }
  const Ends given{Chosen(table, choices.src, "--src-column", std::nullopt),
                   Chosen(table, choices.dst, "--dst-column", std::nullopt)};
  std::vector<size_t> free(table.columns);
  std::iota(free.begin(), free.end(), 0);
  if (plan.triples && table.columns > least) {
    std::erase_if(free, [&](size_t column) { return table.IsIndex(column); });
    if (table.headers.empty()) free.resize(least);  // A time may follow.
  }

  EdgeColumns columns;
  columns.relation = Chosen(table, choices.relation, "--relation-column", std::nullopt);
  if (plan.triples && choices.relation.empty()) {
    columns.relation = RelationOfTriples(table, first, free, given);
  }
  std::optional<size_t> weight = table.graph.weighted ? 2 : FindColumn(table, Meaning::kWeight);
  if (columns.relation || table.columns == least) weight.reset();
  columns.weight = Chosen(table, choices.weight, "--weight-column", weight);
  if (columns.weight && columns.relation) {
    Fail(ErrorKind::kUsage, "edges may have weights or relations, but not both");
  }
  if (!columns.relation) columns.direction = DirectionColumn(table, first);

  std::erase_if(free, [&](size_t column) {
    return column == columns.weight || column == columns.relation || column == given.src ||
           column == given.dst;
  });
  const Ends ends = FindEnds(table, first, free, given);
  columns.src = ends.src.value_or(0);
  columns.dst = ends.dst.value_or(0);
  if (columns.direction == columns.src || columns.direction == columns.dst)
    columns.direction.reset();
  std::vector<size_t> used = columns.used();
  std::ranges::sort(used);
  if (std::ranges::adjacent_find(used) != used.end()) {
    Fail(ErrorKind::kUsage,
         "{}: one column cannot serve twice; check --src-column and --dst-column", table.name);
  }
  return columns;
}

std::optional<bool> SaysUndirected(const Cell& cell) {
  if (cell.kind != Cell::Kind::kText) return std::nullopt;
  const std::string word = Lower(cell.text());
  if (!IsAmong(word, " directed undirected mutual ")) return std::nullopt;
  return word != "directed";
}

}  // namespace sluice

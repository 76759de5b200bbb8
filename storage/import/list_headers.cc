#include "storage/import/list_headers.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "storage/base/fail.h"
#include "storage/dataset/link_view.h"
#include "storage/dataset/schema.h"
#include "storage/input/column_names.h"

namespace sluice {
namespace {

bool HasHeader(const std::vector<std::string>& names, const std::string& header) {
  return !header.empty() && std::ranges::find(names, Lower(header), Lower) != names.end();
}

// A key that is equal for "users", "user_id" and "userId".
std::string StemOf(const std::string& header) {
  std::vector<std::string> words = WordsOf(header);
  if (words.size() > 1 && words.back() == "id") words.pop_back();
  std::string stem = fmt::to_string(fmt::join(words, ""));
  if (stem.ends_with('s')) stem.pop_back();
  return stem;
}

bool HasStem(const std::vector<std::string>& names, const std::string& header) {
  const std::string stem = StemOf(header);
  return !stem.empty() && std::ranges::find(names, stem, StemOf) != names.end();
}

Meaning MeaningOf(Side end) { return end == Side::kSrc ? Meaning::kSource : Meaning::kDestination; }

bool HoldsWholeNumbers(const TableInfo& table, const CellBatch& batch, size_t column) {
  for (size_t row = 0; row < batch.rows(); ++row) {
    const double number = NumberOf(batch.row(row)[column], table.decimal).value_or(NAN);
    if (number != std::floor(number)) return false;
  }
  return batch.rows() > 0;
}

[[noreturn]] void FailEither(const TableInfo& table, size_t one, size_t other) {
  Fail(ErrorKind::kInput, "{}: either {} or {} may hold the ids; rename the right one to \"node\"",
       table.name, Quote(table.headers[one]), Quote(table.headers[other]));
}

}  // namespace

size_t ListColumn(const TableInfo& table) {
  if (table.format == FileFormat::kNpy && table.columns > 1) {
    Fail(ErrorKind::kInput, "{}: has {} columns, but a list of nodes has one", table.name,
         table.columns);
  }
  const bool indexed =
      table.columns > 1 && !table.headers.empty() && IsIndexHeader(table.headers[0]);
  return FindColumn(table, Meaning::kNode).value_or(table.index_column.value_or(indexed ? 1 : 0));
}

void RefuseRivals(const TableInfo& table, const CellBatch& first, const FoundIds& found) {
  for (const size_t rival : found.rivals) {
    if (HoldsWholeNumbers(table, first, found.column) && HoldsWholeNumbers(table, first, rival))
      FailEither(table, found.column, rival);
  }
}

ListHeaders ListHeaders::OfNodes(const Resources& resources, const Graph& dataset) {
  const HeldSchema held = ReadSchema(resources, dataset);
  ListHeaders headers;
  for (const FeatureColumn& column : held.schema.columns) {
    const bool repeats = !headers.columns_.empty() && headers.columns_.back() == column.name;
    if (!repeats) headers.columns_.push_back(column.name);
  }
  return headers;
}

ListHeaders ListHeaders::OfType(const Graph& graph, const NodeSet& set) {
  ListHeaders headers;
  headers.kind_ = Quote(set.name);
  headers.numbered_ = set.id_column.empty() && set.has_table;
  if (!set.id_column.empty()) headers.names_ = {set.id_column};
  if (!headers.numbered_) headers.names_.push_back(set.name);
  headers.columns_ = {set.time_column};
  for (const Field& field : set.fields) headers.columns_.push_back(field.name);
  for (const NodeSet& other : graph.node_sets()) {
    if (other.name == set.name) continue;
    headers.other_ids_.insert(headers.other_ids_.end(), {other.id_column, other.name});
    for (const Field& field : other.fields) headers.other_columns_.push_back(field.name);
  }
  const auto is_ours = [&](NodeSetId id) { return graph.nodes(id).name == set.name; };
  const auto add_key = [&](const std::string& header, NodeSetId refers_to) {
    (is_ours(refers_to) ? headers.keys_ : headers.other_ids_).push_back(header);
  };
  for (const EdgeSet& edges : graph.edge_sets()) {
    if (is_ours(edges.dst)) headers.columns_.push_back(edges.key_column);
    add_key(edges.key_column, edges.src);
    if (edges.end_columns.empty()) continue;
    add_key(edges.end_columns.at(0), edges.src);
    add_key(edges.end_columns.at(1), edges.dst);
  }
  return headers;
}

std::array<ListHeaders, 2> ListHeaders::OfEnds(const Resources& resources, const Graph& dataset) {
  if (const LinkView* const view = dataset.link_view())
    return {OfViewEnd(*view, Side::kSrc), OfViewEnd(*view, Side::kDst)};
  const ListHeaders nodes = OfNodes(resources, dataset);
  std::array both = {nodes, nodes};
  both[1].end_ = Side::kDst;
  if (!Sides::AreInIds(resources, dataset)) return both;
  const std::vector<std::string> ends = ReadSchema(resources, dataset).schema.ends;
  for (size_t index = 0; index < both.size(); ++index) {
    ListHeaders& headers = both[index];
    headers.kind_ = index == 0 ? "sources" : "destinations";
    headers.two_sided_ = true;
    if (ends.empty()) continue;
    headers.names_ = {ends.at(index)};
    headers.other_ids_ = {ends.at(1 - index)};
  }
  return both;
}

ListHeaders ListHeaders::OfViewEnd(const LinkView& view, Side end) {
  const auto index = static_cast<size_t>(end);
  ListHeaders headers = OfType(view.typed, end == Side::kSrc ? view.src : view.dst);
  headers.end_ = end;
  headers.two_sided_ = view.two_types();
  if (!view.edges.end_columns.empty())
    headers.names_.insert(headers.names_.begin(), view.edges.end_columns.at(index));
  headers.columns_.push_back(view.edges.time_column);
  for (const Field& field : view.edges.fields) headers.columns_.push_back(field.name);
  return headers;
}

std::optional<size_t> ListHeaders::Named(const TableInfo& table) const {
  for (const std::string& name : names_) {
    const std::optional<size_t> column = ColumnCalled(table, name);
    // A type's name may also be that of one of its columns.
    if (column && !HasHeader(other_ids_, name) && !HasHeader(columns_, name)) return column;
  }
  if (ColumnCalled(table, "node")) return std::nullopt;
  for (size_t column = 0; column < table.headers.size(); ++column) {
    const std::string& header = table.headers[column];
    if (HasStem(names_, header) && !HasStem(other_ids_, header) && !HasHeader(columns_, header))
      return column;
  }
  return std::nullopt;
}

FoundIds ListHeaders::Find(const TableInfo& table) const {
  if (const std::optional<size_t> named = Named(table)) return {*named};
  if (const std::optional<size_t> node = ColumnCalled(table, "node")) return {*node};
  for (const std::string& shared : names_) {
    const std::optional<size_t> column = ColumnCalled(table, shared);
    if (!column || HasHeader(columns_, shared)) continue;
    RefuseOtherTable(table, *column);
    return {*column};
  }
  FoundIds found{ListColumn(table)};
  if (table.headers.empty()) return found;
  const std::string& header = table.headers[found.column];
  Check(table, found.column);
  if (Means(header, Meaning::kNode) || found.column == table.index_column) {
    RefuseOtherTable(table, found.column);
    return found;
  }
  if (Means(header, MeaningOf(end_))) return found;
  const std::optional<size_t> usual = FindColumn(table, MeaningOf(end_));
  if (usual && Means(header, MeaningOf(Opposite(end_)))) return {*usual};
  for (size_t other = found.column + 1; other < table.headers.size(); ++other) {
    const std::string& rival = table.headers[other];
    const bool weaker = (EndsInId(header) || HasHeader(keys_, header)) && !EndsInId(rival) &&
                        !HasHeader(keys_, rival);
    if (!weaker && !MeansSomethingElse(table, other)) found.rivals.push_back(other);
  }
  return found;
}

void ListHeaders::Check(const TableInfo& table, size_t column) const {
  if (table.headers.empty() || !MeansSomethingElse(table, column)) return;
  const bool has_own_name = !names_.empty() && !HasHeader(other_ids_, names_.front());
  Fail(ErrorKind::kInput, "{}: its {} does not hold ids of {}; {}", table.name,
       table.ColumnName(column), kind_,
       numbered_ ? "those have none, and are numbered from 0 in the order of import, so list the "
                   "numbers in a column \"node\", or give the type an `id`"
                 : "list those in a column " + Quote(has_own_name ? names_.front() : "node"));
}

bool ListHeaders::MeansSomethingElse(const TableInfo& table, size_t column) const {
  const std::string& header = table.headers[column];
  if (Means(header, Meaning::kNode)) return false;
  if (HasHeader(columns_, header)) return true;
  if (HasHeader(names_, header) || HasHeader(keys_, header)) return false;
  if (HasHeader(other_ids_, header)) return true;
  if (HasStem(names_, header) || HasStem(keys_, header)) return false;
  if (HasStem(other_ids_, header)) return true;
  if (Means(header, MeaningOf(end_))) return false;
  // With two sides, src,dst is in doubt: our own lists from --type have them the other way round.
  if (Means(header, MeaningOf(Opposite(end_)))) return two_sided_;
  using enum Meaning;
  return table.columns > 1 &&
         (Lower(header) == "time" ||
          std::ranges::any_of(std::array{kLabel, kWeight, kSplit, kPart},
                              [&](Meaning meaning) { return Means(header, meaning); }));
}

// Many tables call their ids `id`, so the other columns must show whose table this is.
void ListHeaders::RefuseOtherTable(const TableInfo& table, size_t column) const {
  const std::string& header = table.headers[column];
  if (!HasHeader(other_ids_, header) || HasHeader(keys_, header)) return;
  for (size_t other = 0; other < table.headers.size(); ++other) {
    const std::string& name = table.headers[other];
    if (HasHeader(columns_, name)) continue;
    if (HasHeader(keys_, name)) FailEither(table, column, other);
    if (!HasHeader(other_columns_, name)) continue;
    Fail(ErrorKind::kInput,
         "{}: {} is a column of another type, so {} may not hold ids of {}; if it does, rename it "
         "to \"node\"",
         table.name, Quote(name), Quote(header), kind_);
  }
}

}  // namespace sluice

#include "storage/import/list_headers.h"

#include <algorithm>

#include "storage/base/fail.h"
#include "storage/dataset/link_view.h"
#include "storage/dataset/schema.h"
#include "storage/input/column_names.h"

namespace sluice {
namespace {

bool HasHeader(const std::vector<std::string>& names, const std::string& header) {
  return !header.empty() && std::ranges::find(names, Lower(header), Lower) != names.end();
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
  headers.columns_ = {set.time_column};
  for (const Field& field : set.fields) headers.columns_.push_back(field.name);
  for (const NodeSet& other : graph.node_sets()) {
    if (other.name != set.name) headers.other_ids_.push_back(other.id_column);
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

ListHeaders ListHeaders::OfEnd(const Resources& resources, const Graph& dataset, Side end) {
  const auto index = static_cast<size_t>(end);
  const LinkView* const view = dataset.link_view();
  if (view == nullptr) {
    ListHeaders headers = OfNodes(resources, dataset);
    if (!Sides::AreInIds(resources, dataset)) return headers;
    headers.kind_ = end == Side::kSrc ? "sources" : "destinations";
    headers.side_ = end;
    if (const auto ends = ReadSchema(resources, dataset).schema.ends; !ends.empty()) {
      headers.names_ = {ends.at(index)};
      headers.other_ids_ = {ends.at(1 - index)};
    }
    return headers;
  }
  ListHeaders headers = OfType(view->typed, end == Side::kSrc ? view->src : view->dst);
  if (view->two_types()) headers.side_ = end;
  if (!view->edges.end_columns.empty()) headers.names_.push_back(view->edges.end_columns.at(index));
  headers.columns_.push_back(view->edges.time_column);
  for (const Field& field : view->edges.fields) headers.columns_.push_back(field.name);
  return headers;
}

size_t ListHeaders::Find(const TableInfo& table) const {
  for (const std::string& name : names_) {
    const std::optional<size_t> column = ColumnCalled(table, name);
    if (!column) continue;
    if (!HasHeader(other_ids_, name)) return *column;
    if (const std::optional<size_t> node = ColumnCalled(table, "node")) return *node;
    RefuseRivalKey(table, *column);
    return *column;
  }
  const size_t column = ListColumn(table);
  Check(table, column);
  RefuseRivalKey(table, column);
  return column;
}

void ListHeaders::Check(const TableInfo& table, size_t column) const {
  if (table.headers.empty() || !MeansSomethingElse(table, column)) return;
  Fail(ErrorKind::kInput, "{}: its {} does not hold ids of {}; {}", table.name,
       table.ColumnName(column), kind_,
       numbered_ ? "those have none, and are numbered from 0 in the order of import, so list the "
                   "numbers in a column \"node\", or give the type an `id`"
                 : fmt::format("list those in a column {}",
                               Quote(names_.empty() ? "node" : names_.front())));
}

bool ListHeaders::MeansSomethingElse(const TableInfo& table, size_t column) const {
  const std::string& header = table.headers[column];
  if (HasHeader(names_, header) || Means(header, Meaning::kNode)) return false;
  if (HasHeader(columns_, header)) return true;
  if (HasHeader(keys_, header)) return false;
  if (HasHeader(other_ids_, header)) return true;
  if (Means(header, Meaning::kSource)) return side_ == Side::kDst;
  if (Means(header, Meaning::kDestination)) return side_ == Side::kSrc;
  return table.columns > 1 && (Means(header, Meaning::kLabel) || Means(header, Meaning::kWeight) ||
                               Means(header, Meaning::kSplit));
}

// Many tables call their ids `id`. If a key to our nodes stands beside that, the list may be an
// export of the table that holds the key.
void ListHeaders::RefuseRivalKey(const TableInfo& table, size_t column) const {
  if (table.headers.empty() || Lower(table.headers[column]) == "node") return;
  const std::string& header = table.headers[column];
  if (!HasHeader(other_ids_, header) || HasHeader(keys_, header)) return;
  for (const std::string& other : table.headers) {
    if (!HasHeader(keys_, other) || HasHeader(columns_, other)) continue;
    Fail(ErrorKind::kInput,
         "{}: either {} or {} may hold the ids of {}; rename the right one to \"node\"", table.name,
         Quote(header), Quote(other), kind_);
  }
}

}  // namespace sluice

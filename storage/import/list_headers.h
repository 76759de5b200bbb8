// Which column of a user's list holds the ids that a job wants.
//
// Numbers in any other column would often pass for ids, and the job would answer about the wrong
// nodes. So a column is refused if the data set knows its header as something else.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "storage/dataset/graph.h"
#include "storage/ids/sides.h"
#include "storage/input/table.h"
#include "storage/resources.h"

namespace sluice {

// The column of a list that holds its ids: the one with a usual name, or else the one that the file
// declares to be its index, or else the first.
size_t ListColumn(const TableInfo& table);

struct FoundIds {
  size_t column = 0;
  // If the column was taken only for its place: the others whose headers would suit ids as well.
  std::vector<size_t> rivals;
};

// Throws kInput if the chosen column and a rival both hold only whole numbers in the `first` rows.
void RefuseRivals(const TableInfo& table, const CellBatch& first, const FoundIds& found);

// What a data set knows of the headers in a list of one kind of node.
class ListHeaders {
 public:
  // For the nodes of a graph of one type.
  static ListHeaders OfNodes(const Resources& resources, const Graph& dataset);
  // For one type of a typed graph.
  static ListHeaders OfType(const Graph& graph, const NodeSet& set);
  // For the sources and the destinations of links, in a graph of one type or a link view. It may
  // read every id of a bipartite graph.
  static std::array<ListHeaders, 2> OfEnds(const Resources& resources, const Graph& dataset);

  // The headers that the ids were imported under, and the name of their type.
  const std::vector<std::string>& names() const { return names_; }

  // The column with one of names(), or a spelling of one such as userId for user. A name that
  // another type's ids have too does not count.
  std::optional<size_t> Named(const TableInfo& table) const;
  // The Named column, or else ListColumn. Throws kInput if that is known to hold other values.
  FoundIds Find(const TableInfo& table) const;
  // Throws kInput if `column`, which was chosen by its place, is known to hold other values.
  void Check(const TableInfo& table, size_t column) const;

 private:
  static ListHeaders OfViewEnd(const LinkView& view, Side end);

  bool MeansSomethingElse(const TableInfo& table, size_t column) const;
  void RefuseOtherTable(const TableInfo& table, size_t column) const;

  std::string kind_ = "nodes";  // What messages call the nodes.
  bool numbered_ = false;       // Whether the nodes have no ids, and are known by their numbers.
  Side end_ = Side::kSrc;       // The end of links that the list gives.
  bool two_sided_ = false;      // Whether the other end has ids of its own.
  std::vector<std::string> names_;
  std::vector<std::string> columns_;        // The other columns of the nodes' own table.
  std::vector<std::string> keys_;           // Columns of other tables that refer to these nodes.
  std::vector<std::string> other_ids_;      // Other types' names and ids, and keys to those types.
  std::vector<std::string> other_columns_;  // The other columns of other types' tables.
};

}  // namespace sluice

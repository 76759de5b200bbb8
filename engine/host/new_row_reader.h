// Reads a NewRow as `append` reads a row of a CSV file.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/sample/new_row.h"
#include "sluice/predictor.h"
#include "storage/ids/id_finder.h"

namespace sluice {

// Finds the ids of some node sets. It is for one thread.
class IdFinders {
 public:
  static uint64_t Footprint(const Graph& graph, const std::vector<NodeSetId>& sets);

  IdFinders(BufferManager& memory, const Graph& graph, const std::vector<NodeSetId>& sets);

  // As FindAsWritten, in one of the sets.
  NodeId Find(NodeSetId set, std::string_view id);

 private:
  std::map<NodeSetId, IdFinder> finders_;
};

class NewRowReader {
 public:
  // For rows of `type`. `graph` outlives the reader.
  NewRowReader(const Graph& graph, NodeSetId type);

  const std::vector<std::string>& columns() const {
    return columns_;
  }  // Those that a row may have.
  // The sets whose ids Read looks up, which include the rows' own.
  const std::vector<NodeSetId>& named_sets() const { return named_sets_; }

  // A type with no table gets a node for each id that an append names. This variant of the graph
  // has a spare node, with no edges, for each key that can name one. Sample the rows in it.
  Graph WithSpareNodes() const;

  // The row's own time, if it gives one.
  std::optional<Time> TimeOf(const NewRow& row) const;
  // The row's cells and keys. Throws kInput, naming the column, for one that the type lacks, a
  // value that does not fit, a key that names no row, and an id that the graph has.
  AppendedRow Read(const NewRow& row, IdFinders& ids) const;

 private:
  void ReadKeys(const NewRow& row, IdFinders& ids, AppendedRow& read) const;

  const Graph& graph_;
  NodeSetId type_;
  const NodeSet& set_;
  std::map<std::string, NodeSetId> keys_;  // The type that each foreign key names, by its column.
  std::vector<std::string> columns_;
  std::vector<NodeSetId> named_sets_;
};

}  // namespace sluice

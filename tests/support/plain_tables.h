// Small typed graphs held in plain vectors, for references to compute on and for storing as Graphs.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "storage/dataset/graph.h"

namespace sluice::test {

using PlainCells = std::vector<uint32_t>;

struct PlainChange {
  NodeId node = 0;
  Time time = 0;
  PlainCells cells;
};

struct PlainNodes {
  size_t count() const { return times.size(); }
  // The cells of `node` as they were at `time`.
  const PlainCells& CellsAt(NodeId node, Time time) const;

  std::string name;
  std::vector<Field> fields;
  bool timed = false;
  std::vector<Time> times;           // One for each node. They are kAlways unless `timed`.
  std::vector<PlainCells> cells;     // One row for each node.
  std::vector<PlainChange> changes;  // By time. No two of one node have the same time.
};

struct PlainEdge {
  NodeId src = 0;
  Time time = kAlways;  // The later of the edge's own time and its source's.
  float weight = 1;
  PlainCells cells;
};

struct PlainEdges {
  std::string name;
  NodeSetId src = 0;
  NodeSetId dst = 0;
  std::vector<Field> fields;
  bool timed = false;
  bool weighted = false;
  std::string key_column;                     // As in an EdgeSet.
  std::vector<std::vector<PlainEdge>> lists;  // Each node's edges, by time and then by source.
};

struct PlainExample {
  TimedNode seed;
  int32_t label = 0;
};

// Sets are in the order of their names. The one task is called "task".
struct PlainTables {
  std::vector<PlainNodes> nodes;
  std::vector<PlainEdges> edges;
  NodeSetId labelled = 0;  // The node set of the task. Some edge set leads to it.
  bool timed_task = false;
  uint32_t classes = 3;
  std::array<std::vector<PlainExample>, 3> splits;  // Each by time, and then by node.
};

struct TablesOptions {
  uint64_t seed = 0;     // Decides the schema too: 2 to 4 types, with keys and tables of edges.
  size_t nodes = 60;     // The most nodes of a type. Each has at least half as many.
  size_t hub = 0;        // Edges to add to one node's list, in each table of edges.
  size_t examples = 40;  // The most examples in each split.
  int days = 50;         // Times are whole days below this, so many are equal.
  bool timed = true;     // Whether anything has times. If so, the task and most sets do.
  bool changes = true;   // Whether nodes may have changes, if anything has times.
};

// Fields have every encoding, and some cells are missing. Some types have no fields, some lists and
// keys are empty, and some examples are earlier than their nodes. The labels are noise.
PlainTables RandomTables(const TablesOptions& options);

struct TablesLayout {
  size_t segments = 1;  // Every set is cut into this many. Lists are dense or sparse by chance.
  uint32_t id_bytes = 4;
};

// Writes the columns directly to the scratch space of `resources`, so that tests of the engine do
// not depend on import. The graph has no folder, and a node's id is its number.
Graph Store(const PlainTables& tables, const Resources& resources, const TablesLayout& layout = {});

}  // namespace sluice::test

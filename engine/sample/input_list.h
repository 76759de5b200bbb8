// What a loader goes through: its options, checked and resolved against a graph.
#pragma once

#include <algorithm>
#include <cstdint>

#include "sluice/loader.h"
#include "storage/dataset/graph.h"
#include "storage/ids/sides.h"

namespace sluice {

// Input i is row i of `file`, or entry i of the options' lists, or else node i or the edge at
// position i.
struct InputList {
  // Both arguments outlive the list. Throws kUsage or kInput for options that do not fit the graph.
  InputList(const Graph& graph, const LoaderOptions& given);

  bool links() const { return options.links.has_value(); }
  bool listed() const {
    return options.nodes || (options.links && !options.links->sources.empty());
  }
  bool disjoint() const { return timed || options.disjoint; }
  // The most inputs in a batch.
  uint64_t batch_size() const { return std::min<uint64_t>(options.batch_size, count); }
  // The sources and destinations of a batch of that many inputs. Input nodes count as sources.
  uint64_t Sources(uint64_t inputs) const;
  uint64_t Destinations(uint64_t inputs) const;
  uint64_t most_seeds() const { return Sources(batch_size()) + Destinations(batch_size()); }
  // The bytes of the options' lists.
  uint64_t ListBytes() const;

  const LoaderOptions& options;
  uint64_t count = 0;
  NodeSetId src = 0;    // The node set of the input nodes, or of the links' sources.
  NodeSetId dst = 0;    // The node set of the links' destinations.
  EdgeSetId edges = 0;  // The edge set of the links.
  const TaskTable* task = nullptr;
  const Column* file = nullptr;  // A split: the task's examples, or with no task, nodes.
  bool timed = false;            // Whether inputs have times.
  const Sides* sides = nullptr;  // The owner sets this if the graph is bipartite.
};

}  // namespace sluice

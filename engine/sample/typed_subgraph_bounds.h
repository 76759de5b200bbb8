#pragma once

#include <cstdint>
#include <vector>

#include "engine/sample/input_list.h"

namespace sluice {

// What a loader draws from a typed graph, and the most that one of its batches can hold.
struct TypedSubgraphBounds {
  // Throws kUsage for fan-outs that do not fit the graph, or if a batch could outgrow its indices.
  TypedSubgraphBounds(const Graph& graph, const InputList& list);

  std::vector<std::vector<int>> fanouts;  // fanouts[hop][edge set].
  std::vector<uint64_t> nodes;            // For each node set.
  std::vector<uint64_t> edges;            // For each edge set, over all hops.
  uint64_t footprint = 0;  // The most bytes that a batch takes while it is sampled and read.
};

}  // namespace sluice

// A whole graph as one batch, for a model that samples nothing.
#pragma once

#include "engine/batch/batch.h"

namespace sluice {

// Whether a batch's 32-bit indices can number such a graph's nodes and edges.
inline bool FitsOneBatch(const Degrees& degrees) {
  constexpr uint64_t kMost = 3'000'000'000;
  return degrees.nodes <= kMost && degrees.edges <= kMost;
}

// The bytes that BatchOfGraph takes.
struct WholeBatchBytes {
  WholeBatchBytes(const Degrees& degrees, const Device& on);

  uint64_t host;
  uint64_t device;
};

// A batch on `device` that has every node as an input, and no seeds. Row i is node i. Its one block
// lists the edges by destination only, and has the graph's kNormsColumn as its normalisers.
Batch BatchOfGraph(const Resources& resources, const Graph& graph, Device& device);

}  // namespace sluice

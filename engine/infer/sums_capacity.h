#pragma once

#include <cstdint>
#include <functional>

#include "storage/dataset/graph.h"

namespace sluice {

// The most consecutive nodes, and the most of their edges, whose neighbour sums are made at once.
// The capacity changes no sum.
struct SumsCapacity {
  // The bytes that so many nodes and edges take.
  using Cost = std::function<uint64_t(uint64_t nodes, uint64_t edges)>;

  static uint64_t LeastBytes(uint64_t step, const Cost& cost);

  // The most nodes that fit in `bytes` together with edges at a little over the mean degree.
  SumsCapacity(const DatasetInfo& info, uint64_t node_step, const Cost& cost, uint64_t bytes);

  uint64_t step;  // A run of nodes starts at a multiple of this.
  uint64_t nodes;
  uint64_t edges;
};

}  // namespace sluice

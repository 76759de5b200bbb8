// Bisecting a graph that is in memory, with METIS (Karypis and Kumar 1998).
#pragma once

#include <cstdint>
#include <span>

#include "engine/partition/job.h"

namespace sluice::partition {

// A graph for METIS: undirected, with no self-loops. Each kind of weight adds up to less than 2^31.
struct SmallGraph {
  static constexpr uint64_t kMostLinks = uint64_t{1} << 29;

  std::span<int32_t> offsets;
  std::span<int32_t> neighbours;
  std::span<int32_t> link_weights;  // A weight for each link. Empty if all are 1.
  std::span<int32_t> node_weights;  // A weight for each node and constraint. Empty if all are 1.
};

struct BisectOptions {
  double share = 0.5;  // Side 0's share of the weight.
  double imbalance = 0;
  int tries = 1;
  RandomKey key;
};

struct Components {
  size_t count = 0;
  size_t largest = 0;  // The nodes in the largest.
};

// The connected components of `graph`. `parents`, one for each node, is work space.
Components FindComponents(const SmallGraph& graph, std::span<int32_t> parents);

// What METIS allocates for itself.
uint64_t BisectFootprint(uint64_t nodes, uint64_t links);

// Sets each node's side to 0 or 1. The caller has reserved BisectFootprint.
void Bisect(const Job& job, const SmallGraph& graph, const BisectOptions& options,
            std::span<int32_t> sides);

}  // namespace sluice::partition

// Clustering by size-constrained label propagation, after Akhremtsev, Sanders and Schulz (2015,
// arXiv 1404.4887).
#pragma once

#include <span>

#include "engine/partition/weighted_graph.h"

namespace sluice::partition {

// No cluster is larger than the mean part over this.
inline constexpr uint64_t kClustersPerPart = 10;

struct Clustering {
  Array<Node> map;  // Each node's cluster. They are numbered as they first appear, so map[i] <= i.
  Node clusters = 0;
};

uint64_t ClusterFootprint(const Sizes& sizes);

// Clusters the graph. Unless `parts` is empty, each cluster lies within one part. If `parts` is
// empty and the graph has more than 4 * kClustersPerPart nodes for each part, it shrinks by a
// quarter at least.
Clustering Cluster(const Job& job, WeightedGraph& graph, std::span<const Part> parts,
                   RandomKey key);

}  // namespace sluice::partition

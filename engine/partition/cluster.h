// Clustering by size-constrained label propagation, after Akhremtsev, Sanders and Schulz (2015,
// arXiv 1404.4887).
#pragma once

#include "engine/partition/weighted_graph.h"

namespace sluice::partition {

// No cluster is larger than the mean part over this.
inline constexpr uint64_t kClustersPerPart = 10;

struct Clustering {
  Saved map;  // Each node's cluster, as a Node. They are numbered as they first appear.
  Node clusters = 0;
};

uint64_t ClusterFootprint(const Sizes& sizes);

// Clusters the graph. Unless the assignment `parts` is null, each cluster lies within one part. If
// it is null and the graph has more than 4 * kClustersPerPart nodes for each part, the graph
// shrinks by a quarter at least.
Clustering Cluster(const Job& job, const Level& level, const Saved& parts, RandomKey key);

}  // namespace sluice::partition

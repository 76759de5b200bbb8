// Making one graph from another, on disk: map each link, sort, and add up repeats.
#pragma once

#include "engine/partition/cluster.h"
#include "engine/partition/weighted_graph.h"

namespace sluice::partition {

uint64_t ContractFootprint(const Sizes& sizes);

// The graph with a node for each cluster. Weights add up, and links inside a cluster go.
Level Contract(const Job& job, const Level& fine, const Clustering& clustering);

// The footprint of each of the two below, which is for the sizes of the finer graph.
uint64_t ProjectFootprint(const Sizes& sizes);

// Turns an assignment of the nodes of `fine` into one of their clusters, which lie within parts.
Saved ContractParts(const Job& job, const Level& fine, const Clustering& clustering, Saved parts);
// Turns an assignment of the clusters into one of the nodes of `fine`.
Saved ProjectParts(const Job& job, const Level& fine, const Clustering& clustering, Saved parts);

uint64_t SymmetriseFootprint(const Sizes& sizes);

// The simple undirected graph under `level`, without node weights.
Level Symmetrise(const Job& job, const Level& level);

}  // namespace sluice::partition

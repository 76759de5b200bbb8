// Making one graph from another, on disk: map each link, sort, and add up repeats.
#pragma once

#include <span>

#include "engine/partition/weighted_graph.h"

namespace sluice::partition {

uint64_t ContractFootprint(const Sizes& sizes, uint64_t clusters);

// The graph whose node `map[i]` stands for node i. Weights add up, and links inside a cluster go.
Level Contract(const Job& job, WeightedGraph& graph, std::span<const Node> map, Node clusters);

uint64_t SymmetriseFootprint(const Sizes& sizes);

// The simple undirected graph under `graph`, without node weights.
Level Symmetrise(const Job& job, WeightedGraph& graph);

}  // namespace sluice::partition

// After SPRING (Huang et al. 2024, arXiv 2404.02300): cluster the stream, merge each cluster into
// that of its richest neighbour, and deal the clusters out. Its state is linear in the nodes.
#pragma once

#include <span>

#include "engine/partition/weighted_graph.h"

namespace sluice::partition {

Needs SpringNeeds(const Sizes& sizes);
void Spring(const Job& job, const Level& graph, std::span<Part> parts);

}  // namespace sluice::partition

// The first partition of the coarsest graph, by recursive bisection in memory.
#pragma once

#include <span>

#include "engine/partition/weighted_graph.h"

namespace sluice::partition {

// The memory of PartitionInMemory for a graph of `sizes`, without the graph and BisectFootprint.
uint64_t InitialFootprint(const Sizes& sizes);

// Fills `parts`. If the graph has more than `most_links`, only the heaviest are used. The balance
// is rough.
void PartitionInMemory(const Job& job, WeightedGraph& graph, uint64_t most_links, RandomKey key,
                       std::span<Part> parts);

// What one bisection may take of the room that `parts` parts of `most` each have beyond `total`.
double ImbalanceOfBisection(uint64_t total, uint64_t most, uint32_t parts);

}  // namespace sluice::partition

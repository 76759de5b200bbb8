// A data set as the partitioners see it.
#pragma once

#include <functional>

#include "engine/partition/weighted_graph.h"
#include "sluice/partition.h"
#include "storage/dataset/graph.h"

namespace sluice::partition {

// Whether the stored adjacency is already that of a simple undirected graph.
bool IsSimple(const DatasetInfo& info);

// The stored adjacency as it is, checked to lead nowhere outside the graph.
Level StoredLevel(const Job& job, const Graph& dataset);

// Visits the nodes of a split in order, with their entries of `use` picked.
void ForEachInSplit(const Pager& pager, const Graph& dataset, Split split, Use use,
                    const std::function<void(Node)>& visit);

// The constraints: on nodes, and on whatever else `options` ask for and the data set has.
Balance BalanceOf(const DatasetInfo& info, const PartitionOptions& options, uint32_t parts);
uint64_t WeighFootprint(const Sizes& sizes);
// The node weights for BalanceOf's constraints. Null if only nodes are balanced.
Saved WeighNodes(const Job& job, const Graph& dataset, const PartitionOptions& options,
                 const Level& stored);

}  // namespace sluice::partition

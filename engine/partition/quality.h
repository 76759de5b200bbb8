// How good an assignment is, measured on the stored edges.
#pragma once

#include "engine/partition/weighted_graph.h"
#include "sluice/partition.h"
#include "storage/dataset/graph.h"

namespace sluice::partition {

// The memory of Measure. `sizes` are those of the stored adjacency.
uint64_t MeasureFootprint(const Sizes& sizes, const DatasetInfo& info);

// Sets the report's cut, balances, replication and digest.
void Measure(const Job& job, const Graph& dataset, const Level& stored, const Saved& assignment,
             PartitionReport& report);

}  // namespace sluice::partition

#pragma once

#include <cstdint>
#include <memory>

#include "engine/batch/aggregation.h"
#include "storage/dataset/graph.h"

namespace sluice {

// The size of the file that SaveNorms would write.
uint64_t NormsBytes(const DatasetInfo& info, const Aggregation& aggregation);

// A scratch file with a float for each node: 1 / sqrt(1 + its in-degree, or the weight of its
// in-edges). Null if `gathering` has no norms. It works in less memory than any scanner.
std::unique_ptr<BlockFile> SaveNorms(const Resources& resources, const Graph& dataset,
                                     const Aggregation& aggregation);

}  // namespace sluice

#pragma once

#include <cstdint>
#include <string_view>

#include "engine/batch/hop_spec.h"
#include "storage/dataset/graph.h"

namespace sluice {

// A node column with one float for each node: 1 / sqrt(1 + its in-degree, or the sum of the weights
// of its in-edges). Without self-loops it lacks the 1, and is 0 for a node with no edges.
inline constexpr std::string_view kNormsColumn = "norms";

// The bytes of the scratch file that WithNorms would write.
uint64_t NormsBytes(const DatasetInfo& info, const Aggregation& aggregation);

// A variant of `graph` that has kNormsColumn, if `aggregation` needs that. It works in less memory
// than any scanner.
Graph WithNorms(const Resources& resources, const Graph& graph, const Aggregation& aggregation);

}  // namespace sluice

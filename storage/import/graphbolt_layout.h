#pragma once

#include "storage/import/plan.h"

namespace sluice {

// The parser takes about a hundred times the text.
inline constexpr uint64_t kMaxGraphBoltMetadataBytes = KiB(64);

// The metadata.yaml that `given` is or holds.
Path FindGraphBoltMetadata(FileSystem& fs, const Path& given);

// Fills `plan` from the metadata.yaml of the GraphBolt data set that its options name: the graph,
// its node features, and the node sets of its first task.
void PlanGraphBolt(const Resources& resources, ImportPlan& plan);

}  // namespace sluice

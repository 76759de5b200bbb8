#pragma once

#include <cstdint>

#include "storage/segments/draft.h"

namespace sluice {

// The least memory in which MergeNodeSegments merges that many segments.
uint64_t LeastNodeMergeMemory(uint64_t segments);

// One map of all the ids of `segments`, whose nodes are `nodes`.
IdMap MergeIds(Draft& draft, std::span<const NodeSegment> segments, Range nodes);

// Replaces the segments of `set` from `first` on with one. Its nodes keep their numbers, so unless
// their ids happen to ascend it has the columns that turn rows into ordinals and back.
void MergeNodeSegments(Draft& draft, NodeSet& set, size_t first);

}  // namespace sluice

// Merging the segments of a set, by streaming. No merge changes a node's number, its cells at any
// time, or the order of its edges, which is by time, then by the append that brought them, and then
// by source.
#pragma once

#include <cstddef>
#include <cstdint>

#include "storage/segments/draft.h"

namespace sluice {

// The most segments that an append leaves a set with. A node may have a list in every segment, but
// its row, or its edge in a single set, is in only one.
inline constexpr size_t kMostListSegments = 8;
inline constexpr size_t kMostRowSegments = 12;
// Below those limits, an append's merges rewrite at most this many times the bytes that it adds. So
// sets take turns, and no one append pays for all.
inline constexpr uint64_t kMergeAllowance = 3;

uint64_t LeastMergeMemory(const TypedSets& sets);

// Call it after an append's last writer. It merges the segments that late edges make overlap in
// time, and then the newest segments of sets that have many. It works in the memory that is free.
void MergeSegments(Draft& draft);

}  // namespace sluice

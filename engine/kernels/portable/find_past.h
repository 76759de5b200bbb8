// Finding the edges that each destination had at its time in one segment of an edge set, with a
// lane for each destination. A list ascends by time, so those edges are one range of positions.
// The range starts as the whole list, and each slab of a column may shorten it.
#pragma once

#include "engine/kernels/portable/lists.h"
#include "engine/kernels/portable/timed_list.h"

namespace sluice::portable {

// The list of a destination that has none. No slab has this row, or the next.
inline constexpr uint64_t kNoList = uint64_t{1} << 63;

// Each destination's range of positions in one segment.
struct SegmentPasts {
  constexpr Range Of(size_t batch, size_t d) const { return {begins[batch][d], ends[batch][d]}; }
  SLUICE_PORTABLE void Set(size_t batch, size_t d, Range positions) const {
    begins[batch][d] = positions.begin;
    ends[batch][d] = positions.end;
  }

  TimedList to;
  PerBatch<uint64_t> begins;
  PerBatch<uint64_t> ends;
};

// Gives each destination in `covers` its row there: as its list, or with no `lists` as its only
// position. Every other range is left empty.
struct StartPasts {
  SLUICE_PORTABLE void operator()(size_t batch, size_t d) const {
    if (!pasts.to.Has(batch, d)) return;
    const uint64_t row = pasts.to.NodeAt(batch, d) - covers.begin;
    const bool covered = row < covers.size();
    if (lists) lists[batch][d] = covered ? row : uint64_t{kNoList};
    pasts.Set(batch, d, covered && !lists ? Range{row, row + 1} : Range{});
  }

  SegmentPasts pasts;
  Range covers;
  PerBatch<uint64_t> lists;
};

// Sets the list of each destination that is in this slab of a sparse segment's destinations.
struct FindSparseLists {
  SLUICE_PORTABLE void operator()(size_t batch, size_t d) const {
    if (!to.Has(batch, d)) return;
    const uint64_t node = to.NodeAt(batch, d);
    const uint64_t list = PartitionPoint(slab.rows, [&](size_t i) { return slab.Word(i) < node; });
    if (slab.Has(list) && slab.Word(list) == node) lists[batch][d] = list;
  }

  TimedList to;
  PerBatch<uint64_t> lists;
  Slab slab;
};

// Empties the range of each destination whose foreign key, in this slab, names no row.
struct DropEmptyKeys {
  SLUICE_PORTABLE void operator()(size_t batch, size_t d) const {
    if (!pasts.to.Has(batch, d)) return;
    const Range mine = pasts.Of(batch, d);
    const uint64_t none = keys.row_bytes == sizeof(uint64_t) ? UINT64_MAX : UINT32_MAX;
    if (keys.Has(mine.begin) && keys.Word(mine.begin) == none) pasts.Set(batch, d, {});
  }

  SegmentPasts pasts;
  Slab keys;
};

// Ends each range at its first edge in this slab of times that is later than its destination.
struct CutAtTimes {
  SLUICE_PORTABLE void operator()(size_t batch, size_t d) const {
    if (!pasts.to.Has(batch, d)) return;
    const Range mine = pasts.Of(batch, d);
    const Range here{mine.begin < times.rows.begin ? times.rows.begin : mine.begin,
                     Least(mine.end, times.rows.end)};
    if (here.begin >= here.end) return;
    const Time now = pasts.to.TimeAt(batch, d);
    const uint64_t end = PartitionPoint(here, [&](size_t i) { return times.At<Time>(i) <= now; });
    if (end < here.end) pasts.ends[batch][d] = end;
  }

  SegmentPasts pasts;
  Slab times;
};

// Makes the positions count through all the segments, and empties the ranges of unknown seeds.
struct FinishPasts {
  SLUICE_PORTABLE void operator()(size_t batch, size_t d) const {
    if (!pasts.to.Has(batch, d)) return;
    const Range mine = pasts.Of(batch, d);
    if (mine.end < mine.begin) damage.Raise();
    const bool draws = mine.begin < mine.end && !IsUnknown(batch, pasts.to.words[batch][d]);
    pasts.Set(batch, d, draws ? Range{first + mine.begin, first + mine.end} : Range{});
  }

  SLUICE_PORTABLE bool IsUnknown(size_t batch, uint64_t word) const {
    if (!unknown) return false;
    const size_t place = LowerBound(unknown[batch], {0, unknown.stride}, word);
    return place < unknown.stride && unknown[batch][place] == word;
  }

  SegmentPasts pasts;
  uint64_t first = 0;                // The edges of the segments before this one.
  PerBatch<const uint64_t> unknown;  // Optional. Ascending words, which fill each batch's stride.
  DamageFlag damage;
};

}  // namespace sluice::portable

// Running sums, sorting and look-ups over the lists of many batches. None needs an atomic, so each
// has one result. engine/device/list_queue.h queues the launches that they take.
#pragma once

#include "engine/kernels/portable/per_batch.h"

namespace sluice::portable {

// One level of a running sum. Level 0 is a list and one place past its end, and each value of a
// level above stands for a run of the level below. Sums stop at UINT32_MAX.
struct SumLevel {
  static constexpr size_t kRun = 64;

  constexpr Range Run(size_t batch, size_t run) const {
    const size_t size = CeilDiv(size_t{counts[batch]} + 1, span);
    return {Least(run * kRun, size), Least((run + 1) * kRun, size)};
  }
  constexpr bool IsEnd(size_t batch, size_t i) const { return span == 1 && i == counts[batch]; }

  const uint32_t* counts = nullptr;  // The length of each list.
  size_t span = 1;                   // The values of level 0 that one of this level stands for.
  PerBatch<uint32_t> values;
};

// Adds up each run of a level, into the level above.
struct SumRuns {
  SLUICE_PORTABLE void operator()(size_t batch, size_t run) const {
    const Range mine = level.Run(batch, run);
    uint64_t sum = 0;
    for (size_t i = mine.begin; i < mine.end && !level.IsEnd(batch, i); ++i)
      sum += level.values[batch][i];
    sums[batch][run] = Least(sum, UINT32_MAX);
  }

  SumLevel level;
  PerBatch<uint32_t> sums;
};

// Replaces each value of a level by the sum of those before it, but by no more than `limit`.
struct ScanRuns {
  SLUICE_PORTABLE void operator()(size_t batch, size_t run) const {
    const Range mine = level.Run(batch, run);
    if (mine.size() == 0) return;
    uint32_t* const values = level.values[batch];
    uint64_t sum = starts ? starts[batch][run] : 0;
    for (size_t i = mine.begin; i < mine.end; ++i) {
      const bool end = level.IsEnd(batch, i);
      const uint32_t value = end ? 0 : values[i];
      values[i] = Least(sum, limit);
      if (end) totals[batch] = values[i];
      if (end && sum > limit) damage.Raise();
      sum += value;
    }
  }

  SumLevel level;
  PerBatch<const uint32_t> starts;  // The level above, already scanned. The top level has none.
  uint32_t limit = UINT32_MAX;
  uint32_t* totals = nullptr;  // At level 0, gets the sum of each list.
  DamageFlag damage;           // Raised by a list whose sum is above `limit`.
};

// A merge sort's first pass: sorts each run of kRun keys, by insertion.
struct SortRuns {
  static constexpr size_t kRun = 16;

  SLUICE_PORTABLE void operator()(size_t batch, size_t run) const {
    const size_t first = run * kRun;
    uint64_t* const sorted = out[batch];
    for (size_t i = first; i < Least(first + kRun, counts[batch]); ++i) {
      const uint64_t key = in[batch][i];
      size_t place = i;
      for (; place > first && sorted[place - 1] > key; --place) sorted[place] = sorted[place - 1];
      sorted[place] = key;
    }
  }

  const uint32_t* counts = nullptr;
  PerBatch<const uint64_t> in;
  PerBatch<uint64_t> out;
};

// Merges pairs of sorted runs of `width` keys. An item is SortRuns::kRun keys of the output, and
// finds where they start in both runs by one search (Odeh et al. 2012, "Merge path").
struct MergeRuns {
  SLUICE_PORTABLE void operator()(size_t batch, size_t item) const {
    const size_t count = counts[batch];
    const size_t first = item * SortRuns::kRun;
    if (first >= count) return;
    const uint64_t* const keys = in[batch];
    const size_t start = RoundDown(first, 2 * width);
    Range left{start, Least(start + width, count)};
    Range right{left.end, Least(start + (2 * width), count)};
    const size_t done = first - start;
    const size_t from_left = PartitionPoint(
        {done - Least(done, right.size()), Least(done, left.size())},
        [&](size_t i) { return keys[left.begin + i] <= keys[right.begin + (done - i - 1)]; });
    left.begin += from_left;
    right.begin += done - from_left;
    for (size_t i = first; i < Least(first + SortRuns::kRun, count); ++i) {
      const bool takes_left =
          right.size() == 0 || (left.size() > 0 && keys[left.begin] <= keys[right.begin]);
      out[batch][i] = keys[takes_left ? left.begin++ : right.begin++];
    }
  }

  const uint32_t* counts = nullptr;
  size_t width = SortRuns::kRun;
  PerBatch<const uint64_t> in;
  PerBatch<uint64_t> out;
};

// Some consecutive rows of a column, in device memory.
struct Slab {
  constexpr bool Has(uint64_t row) const { return row - rows.begin < rows.size(); }
  // The value of a row of one unsigned integer, of 4 or 8 bytes.
  SLUICE_PORTABLE uint64_t Word(uint64_t row) const {
    return row_bytes == sizeof(uint64_t) ? At<uint64_t>(row) : At<uint32_t>(row);
  }
  template <typename T>
  SLUICE_PORTABLE T At(uint64_t row) const {
    return reinterpret_cast<const T*>(data)[row - rows.begin];
  }

  const std::byte* data = nullptr;
  uint64_t row_bytes = 0;
  Range rows;
};

// For each listed row that is in the slab, sets `out` to the word that is `offset` rows after it.
// So once every slab of the column has passed, all of `out` is written.
template <typename Word>
struct LookUp {
  SLUICE_PORTABLE void operator()(size_t batch, size_t i) const {
    if (i >= counts[batch] || !slab.Has(rows[batch][i] + offset)) return;
    const uint64_t word = slab.Word(rows[batch][i] + offset);
    if (word >= limit) damage.Raise();
    out[batch][i] = word < limit ? word : 0;
  }

  const uint32_t* counts = nullptr;
  PerBatch<const uint64_t> rows;
  uint64_t offset = 0;
  PerBatch<Word> out;
  uint64_t limit = UINT64_MAX;  // Every word of a sound column is below it.
  DamageFlag damage;
  Slab slab;
};

}  // namespace sluice::portable

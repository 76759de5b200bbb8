// Nodes at times, as a device holds them. All that is sampled for a seed has the seed's time, so a
// batch has few distinct times. One word then holds a node and the index of its time among those,
// and the words sort as TimedNodes do. With the times {day 3, day 6}, node 5 at day 6 is (5, 1).
#pragma once

#include "engine/kernels/indexed_rows.h"
#include "engine/kernels/portable/per_batch.h"
#include "storage/dataset/time.h"

namespace sluice::portable {

struct TimedList {
  constexpr bool Has(size_t batch, size_t i) const { return i < counts[batch]; }
  constexpr uint64_t NodeAt(size_t batch, size_t i) const { return packing.Row(words[batch][i]); }
  constexpr Time TimeAt(size_t batch, size_t i) const {
    return times[batch][packing.Index(words[batch][i])];
  }
  // Another list of the same batches.
  constexpr TimedList With(const uint32_t* other_counts, PerBatch<const uint64_t> others) const {
    return {other_counts, others, packing, times};
  }

  const uint32_t* counts = nullptr;  // The length of each batch's list.
  PerBatch<const uint64_t> words;
  IndexedRows packing{0};
  PerBatch<const Time> times;  // The distinct times of each batch, ascending.
};

}  // namespace sluice::portable

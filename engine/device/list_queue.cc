#include "engine/device/list_queue.h"

namespace sluice {

void ListQueue::RunningSum(const uint32_t* counts, portable::PerBatch<uint32_t> values,
                           uint32_t limit, uint32_t* totals) const {
  Scan({counts, 1, values}, limit, totals);
}

// NOLINTNEXTLINE(misc-no-recursion): each level is a 64th of the one below.
void ListQueue::Scan(const portable::SumLevel& level, uint32_t limit, uint32_t* totals) const {
  const size_t runs = CeilDiv(level.values.stride, portable::SumLevel::kRun);
  const auto starts = Allocate<uint32_t>(runs > 1 ? runs : 0);
  if (runs > 1) {
    ForEach(runs, portable::SumRuns{level, starts});
    Scan({level.counts, level.span * portable::SumLevel::kRun, starts}, UINT32_MAX, nullptr);
  }
  ForEach(runs, portable::ScanRuns{level, starts, limit, totals, damage_});
}

DeviceLists<uint64_t> ListQueue::Sort(const uint32_t* counts,
                                      portable::PerBatch<const uint64_t> keys) const {
  const size_t items = CeilDiv(keys.stride, portable::SortRuns::kRun);
  auto sorted = Allocate<uint64_t>(keys.stride);
  auto spare = Allocate<uint64_t>(keys.stride);
  ForEach(items, portable::SortRuns{counts, keys, sorted});
  for (size_t width = portable::SortRuns::kRun; width < keys.stride; width *= 2) {
    ForEach(items, portable::MergeRuns{counts, width, sorted, spare});
    std::swap(sorted, spare);
  }
  return sorted;
}

}  // namespace sluice

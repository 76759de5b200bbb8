#include "engine/partition/selection.h"

#include <numeric>

#include "storage/sort/key_sort.h"

namespace sluice::partition {
namespace {

uint64_t MostBuckets(uint64_t nodes) { return (nodes / 4) + 1; }

}  // namespace

uint64_t Selection::Footprint(uint64_t most) {
  return ChargeFor<uint64_t>(most) + ChargeFor<uint32_t>(MostBuckets(most) + 1);
}

Selection::Selection(const Job& job, uint64_t most)
    : pool_(job.resources.pool),
      nodes_(job.NewArray<uint64_t>(most)),
      starts_(job.NewArray<uint32_t>(MostBuckets(most) + 1)) {}

void Selection::Seal() {
  if (size_ == 0) return;
  SortKeys(pool_, nodes_.span().first(size_));
  size_ = std::unique(nodes_.begin(), nodes_.begin() + size_) - nodes_.begin();
  const uint64_t last = nodes().back();
  while ((last >> shift_) >= MostBuckets(size_)) ++shift_;
  const std::span<uint32_t> starts = starts_.span().first((last >> shift_) + 2);
  std::ranges::fill(starts, 0);
  for (const uint64_t node : nodes()) ++starts[(node >> shift_) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
}

}  // namespace sluice::partition

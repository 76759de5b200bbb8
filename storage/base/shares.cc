#include "storage/base/shares.h"

#include <algorithm>
#include <numeric>

#include "sluice/runtime.h"

namespace sluice {
namespace {

constexpr uint64_t kLeastShareBytes = KiB(64);

size_t SharesOf(const ThreadPool& pool, size_t items, size_t item_bytes) {
  return std::clamp<size_t>(items * item_bytes / kLeastShareBytes, 1,
                            std::clamp<size_t>(items, 1, 2 * pool.threads()));
}

}  // namespace

void ForEachShare(ThreadPool& pool, size_t items, size_t item_bytes,
                  const std::function<void(Range)>& body) {
  pool.ParallelRanges(items, SharesOf(pool, items, item_bytes), 1, body);
}

void CopyInParallel(ThreadPool& pool, std::span<const std::byte> from, std::byte* to) {
  ForEachShare(pool, from.size(), 1, [&](Range share) {
    std::copy_n(from.data() + share.begin, share.size(), to + share.begin);
  });
}

CountedShares::CountedShares(ThreadPool& pool, size_t items, size_t item_bytes,
                             const std::function<uint64_t(Range)>& count)
    : pool_(pool), items_(items), starts_(SharesOf(pool, items, item_bytes) + 1) {
  pool.ParallelFor(shares(), [&](size_t share, int) {
    starts_[share + 1] = count(ShareOf(items, shares(), share));
  });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

void CountedShares::InParallel(const Body& body) const {
  pool_.ParallelFor(shares(), [&](size_t share, int) { Visit(share, body); });
}

void CountedShares::InOrder(const Body& body) const {
  for (size_t share = 0; share < shares(); ++share) Visit(share, body);
}

void CountedShares::Visit(size_t share, const Body& body) const {
  body(ShareOf(items_, shares(), share), {starts_[share], starts_[share + 1]});
}

}  // namespace sluice

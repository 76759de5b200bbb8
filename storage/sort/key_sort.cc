#include "storage/sort/key_sort.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <bit>

#include "storage/base/arithmetic.h"

namespace sluice {
namespace {

constexpr size_t kLeastKeysPerTask = 16'384;

static_assert(std::endian::native == std::endian::little, "hwy::uint128_t has its low half first");

uint64_t* Lanes(uint64_t* keys) { return keys; }
hwy::uint128_t* Lanes(WideKey* keys) { return reinterpret_cast<hwy::uint128_t*>(keys); }

}  // namespace

void SortKeys(std::span<uint64_t> keys) {
  hwy::VQSort(keys.data(), keys.size(), hwy::SortAscending());
}

void SortKeys(std::span<WideKey> keys) {
  hwy::VQSort(Lanes(keys.data()), keys.size(), hwy::SortAscending());
}

// Selecting medians cuts the keys into equal parts, whatever their values, that sort on their own.
template <typename Key>
void SortKeys(ThreadPool& pool, std::span<Key> keys, size_t most_threads) {
  const size_t parts = std::min(std::bit_ceil(std::min<size_t>(pool.threads(), most_threads)),
                                std::bit_floor((keys.size() / kLeastKeysPerTask) + 1));
  for (size_t level = 1; level < parts; level *= 2) {
    pool.ParallelFor(level, [&](size_t task, int) {
      const Range part = ShareOf(keys.size(), level, task);
      const size_t lower = ShareOf(keys.size(), 2 * level, 2 * task).size();
      hwy::VQSelect(Lanes(&keys[part.begin]), part.size(), lower, hwy::SortAscending());
    });
  }
  pool.ParallelFor(parts, [&](size_t task, int) {
    const Range part = ShareOf(keys.size(), parts, task);
    SortKeys(keys.subspan(part.begin, part.size()));
  });
}

template void SortKeys(ThreadPool&, std::span<uint64_t>, size_t);
template void SortKeys(ThreadPool&, std::span<WideKey>, size_t);

}  // namespace sluice

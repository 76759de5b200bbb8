#include "storage/sort/key_sort.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>
#include <vector>

#include "storage/base/arithmetic.h"
#include "storage/base/concatenation.h"
#include "storage/base/keyed_random.h"

namespace sluice {
namespace {

constexpr size_t kLeastKeysPerTask = 16'384;
// Fewer keys than this are halved by one thread.
constexpr size_t kLeastKeysToShare = 131'072;

static_assert(std::endian::native == std::endian::little, "hwy::uint128_t has its low half first");

uint64_t* Lanes(uint64_t* keys) { return keys; }
hwy::uint128_t* Lanes(WideKey* keys) { return reinterpret_cast<hwy::uint128_t*>(keys); }

// The median of a sample, which has one key from each of some equal stretches.
template <typename Key>
Key EstimateMedian(std::span<const Key> keys) {
  std::array<Key, 1023> sample;
  const size_t stretch = keys.size() / sample.size();
  for (size_t i = 0; i < sample.size(); ++i) sample[i] = keys[(i * stretch) + (Mix64(i) % stretch)];
  SortKeys(sample);
  return sample[sample.size() / 2];
}

// Moves the keys below `pivot` to the front, and returns their count. This is Lomuto's partition,
// with no branch to mispredict.
template <typename Key>
size_t Partition(std::span<Key> keys, Key pivot) {
  size_t lower = 0;
  for (Key& slot : keys) {
    const Key key = slot;
    slot = keys[lower];
    keys[lower] = key;
    lower += key < pivot ? 1 : 0;
  }
  return lower;
}

// Each task partitions a share. The high keys that then lie before the cut are as many as the low
// keys after it, and the tasks swap them.
template <typename Key>
size_t Partition(ThreadPool& pool, size_t tasks, std::span<Key> keys, Key pivot) {
  std::vector<size_t> lower(tasks);
  pool.ParallelFor(tasks, [&](size_t task, int) {
    const Range share = ShareOf(keys.size(), tasks, task);
    lower[task] = Partition(keys.subspan(share.begin, share.size()), pivot);
  });
  const size_t cut = std::reduce(lower.begin(), lower.end());
  Concatenation<Key> high;
  Concatenation<Key> low;
  for (size_t task = 0; task < tasks; ++task) {
    const Range share = ShareOf(keys.size(), tasks, task);
    const size_t middle = share.begin + lower[task];
    const size_t inner_cut = std::clamp<size_t>(cut, share.begin, share.end);
    if (middle < inner_cut) high.Append(keys.subspan(middle, inner_cut - middle));
    if (middle > inner_cut) low.Append(keys.subspan(inner_cut, middle - inner_cut));
  }
  pool.ParallelRanges(high.size(), tasks, kLeastKeysPerTask, [&](Range share) {
    high.ForEach(share, [&](std::span<Key> highs, uint64_t first) {
      low.ForEach({first, first + highs.size()}, [&](std::span<Key> lows, uint64_t position) {
        std::swap_ranges(lows.begin(), lows.end(), &highs[position - first]);
      });
    });
  });
  return cut;
}

// Returns a place near the middle, having moved the keys so that none before it is above any after.
template <typename Key>
size_t Halve(ThreadPool& pool, size_t tasks, std::span<Key> keys) {
  const size_t size = keys.size();
  if (size >= kLeastKeysToShare) {
    const size_t cut = Partition(pool, tasks, keys, EstimateMedian<Key>(keys));
    // Where many keys equal the pivot, only an exact selection cuts among them.
    if (std::min(cut, size - cut) >= size / 8 * 3) return cut;
  }
  hwy::VQSelect(Lanes(keys.data()), size, size / 2, hwy::SortAscending());
  return size / 2;
}

}  // namespace

void SortKeys(std::span<uint64_t> keys) {
  hwy::VQSort(keys.data(), keys.size(), hwy::SortAscending());
}

void SortKeys(std::span<WideKey> keys) {
  hwy::VQSort(Lanes(keys.data()), keys.size(), hwy::SortAscending());
}

// Halving cuts the keys into nearly equal parts, whatever their values, that sort on their own.
template <typename Key>
void SortKeys(ThreadPool& pool, std::span<Key> keys, size_t most_threads) {
  const size_t parts = std::min(std::bit_ceil(std::min<size_t>(pool.threads(), most_threads)),
                                std::bit_floor((keys.size() / kLeastKeysPerTask) + 1));
  std::vector<std::span<Key>> cut(parts);
  cut[0] = keys;
  for (size_t level = 1; level < parts; level *= 2) {
    pool.ParallelFor(level, [&](size_t task, int) {
      const size_t middle = Halve(pool, parts / level, cut[task]);
      cut[level + task] = cut[task].subspan(middle);
      cut[task] = cut[task].first(middle);
    });
  }
  pool.ParallelFor(parts, [&](size_t task, int) { SortKeys(cut[task]); });
}

template void SortKeys(ThreadPool&, std::span<uint64_t>, size_t);
template void SortKeys(ThreadPool&, std::span<WideKey>, size_t);

}  // namespace sluice

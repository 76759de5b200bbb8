#include "storage/base/keyed_random.h"
#include "storage/sort/copy_queue.h"
#include "storage/sort/external_sorter.h"
#include "storage/sort/scatter.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

struct SortStats {
  size_t runs;
  int extra_passes;
};

// The budget is exactly what the sorter is told, so that it cannot take more.
template <typename Key>
SortStats ExpectSorts(std::vector<Key> keys, uint64_t memory, int threads = 3) {
  const Sandbox box({.memory = memory, .threads = threads});
  ExternalSorter<Key> sorter(box.resources, memory, keys.size());
  sorter.Add(keys);
  std::vector<Key> sorted;
  sorter.Finish([&](auto batch) { sorted.insert(sorted.end(), batch.begin(), batch.end()); });
  std::sort(keys.begin(), keys.end());
  EXPECT_TRUE(sorted == keys);
  return {sorter.runs(), sorter.extra_passes()};
}

std::vector<uint64_t> RandomKeys(size_t count, uint64_t bound) {
  std::vector<uint64_t> keys(count);
  RandomStream random{RandomKey(bound)};
  for (uint64_t& key : keys) key = UINT64_MAX - random.Below(bound);
  return keys;
}

TEST(ExternalSorter, SortsInMemoryInOneMergeAndInSeveral) {
  const std::vector<uint64_t> keys = RandomKeys(1'000'003, UINT64_MAX);
  EXPECT_EQ(ExpectSorts(keys, MiB(32), 8).runs, 0);
  const SortStats once = ExpectSorts(keys, MiB(3));
  EXPECT_GT(once.runs, 1);
  EXPECT_EQ(once.extra_passes, 0);
  EXPECT_GT(ExpectSorts(keys, kLeastSortMemory).extra_passes, 0);
}

TEST(ExternalSorter, SortsNoKeysEqualKeysAndKeysInOrder) {
  ExpectSorts<uint64_t>({}, kLeastSortMemory);
  ExpectSorts(RandomKeys(400'000, 1), kLeastSortMemory);
  std::vector<uint64_t> keys = RandomKeys(400'000, 5);
  ExpectSorts(keys, kLeastSortMemory);
  std::ranges::sort(keys, std::greater());
  ExpectSorts(keys, kLeastSortMemory);
}

TEST(ExternalSorter, SortsWideKeysByBothHalves) {
  std::vector<WideKey> keys;
  for (const uint64_t key : RandomKeys(300'000, UINT64_MAX)) {
    keys.push_back((WideKey{key % 100} << 100) | key);
  }
  ExpectSorts(keys, MiB(32));
  EXPECT_GT(ExpectSorts(keys, kLeastSortMemory).runs, 1);
}

TEST(SortKeys, SharesTheHalvingOfManyKeysWhateverTheirOrderAndRepeats) {
  for (const uint64_t distinct : {uint64_t{1}, uint64_t{3}, uint64_t{40}, UINT64_MAX}) {
    const std::vector<uint64_t> keys = RandomKeys(600'011, distinct);
    std::vector<uint64_t> ascending = keys;
    std::ranges::sort(ascending);
    for (const int threads : {2, 5, 32}) {
      ThreadPool pool(threads);
      for (std::vector<uint64_t> order :
           {keys, ascending, {ascending.rbegin(), ascending.rend()}}) {
        SortKeys(pool, std::span(order));
        EXPECT_TRUE(order == ascending) << distinct << " on " << threads;
      }
    }
  }
}

TEST(Scatter, WithAQueueCopiesEveryPayloadBeforeItGoesAtAnyBudget) {
  using Row = std::array<uint64_t, 25>;
  constexpr uint64_t kCells = 60'000;
  constexpr uint64_t kBatch = 3000;
  const auto row_of = [](uint64_t cell) {
    Row row;
    for (size_t i = 0; i < row.size(); ++i) row[i] = Mix64((cell * row.size()) + i);
    return row;
  };
  for (const uint64_t memory : {LeastScatterMemory(sizeof(Row)), MiB(5), MiB(32)}) {
    const Sandbox box({.memory = MiB(128), .threads = 4});
    CopyQueue copies(box.resources, sizeof(Row));
    const auto produce = [&](const ScatterJob::Sink& sink) {
      std::vector<Row> batch(kBatch);
      for (uint64_t i = 0; i < kCells; ++i) {
        const uint64_t cell = i * 7919 % kCells;
        sink({cell, 0, reinterpret_cast<const std::byte*>(&(batch[i % kBatch] = row_of(cell)))});
        if ((i + 1) % kBatch == 0) copies.Run();
      }
    };
    const auto apply = [&](const ScatterRecord& record, std::byte* cell) {
      copies.Add({record.payload, sizeof(Row)}, cell);
    };
    uint64_t right = 0;
    const auto emit = [&](uint64_t cell, std::span<std::byte> cells) {
      for (size_t at = 0; at < cells.size(); at += sizeof(Row)) {
        right += *reinterpret_cast<Row*>(&cells[at]) == row_of(cell++) ? 1 : 0;
      }
    };
    Scatter(box.resources, memory,
            {kCells, sizeof(Row), sizeof(Row), produce, apply, emit, &copies});
    EXPECT_EQ(right, kCells) << memory;
  }
}

TEST(Scatter, FoldsRecordsIntoTheirCellsInOrderAtAnyBudget) {
  using Cell = std::array<uint64_t, 25>;
  constexpr uint64_t kCells = 40'000;
  const std::vector<uint64_t> keys = RandomKeys(60'000, UINT64_MAX);
  const auto fold = [](uint64_t& into, uint64_t tag, uint64_t key) {
    into = Mix64(into + tag) ^ key;
  };
  std::vector<uint64_t> expected(kCells);
  for (size_t i = 0; i < keys.size(); ++i) fold(expected[keys[i] % kCells], i, keys[i]);

  for (const uint64_t memory : {LeastScatterMemory(sizeof(Cell)), MiB(3), MiB(32)}) {
    const Sandbox box({.memory = memory});
    std::vector<uint64_t> built;
    const auto produce = [&](const ScatterJob::Sink& sink) {
      for (size_t i = 0; i < keys.size(); ++i) {
        sink({keys[i] % kCells, i, reinterpret_cast<const std::byte*>(&keys[i])});
      }
    };
    const auto apply = [&](const ScatterRecord& record, std::byte* cell) {
      uint64_t key = 0;
      std::memcpy(&key, record.payload, sizeof key);
      fold(reinterpret_cast<Cell*>(cell)->back(), record.tag, key);
    };
    const auto emit = [&](uint64_t first, std::span<std::byte> cells) {
      EXPECT_EQ(first, built.size());
      for (size_t at = 0; at < cells.size(); at += sizeof(Cell)) {
        built.push_back(reinterpret_cast<Cell*>(&cells[at])->back());
      }
    };
    Scatter(box.resources, memory, {kCells, sizeof(Cell), sizeof(uint64_t), produce, apply, emit});
    EXPECT_TRUE(built == expected) << memory;
    EXPECT_EQ(box.scratch.peak_bytes() > 0, memory < MiB(32));
  }
}

}  // namespace
}  // namespace sluice::test

#include "storage/memory/buffer_manager.h"

#include <sys/mman.h>

#include <thread>

#include "storage/base/keyed_random.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// Caches chunks of 2 MiB until there is no room, and returns how many.
uint64_t FillCache(BufferManager& memory, uint64_t file) {
  uint64_t count = 0;
  while (auto chunk = memory.TryAllocateChunk(MiB(2))) {
    memory.Insert({file, count++}, std::move(*chunk));
  }
  return count;
}

TEST(BufferManager, NeverPassesItsLimitAndNeverHandsOutTheSameBytesTwice) {
  BufferManager memory(MiB(40), MiB(8));
  RandomStream random(RandomKey(1));
  std::array<Buffer, 24> held;
  int refused = 0;
  for (int step = 0; step < 2000; ++step) {
    const size_t slot = random.Below(held.size());
    const auto mark = static_cast<std::byte>(slot);
    if (held[slot].size() > 0) {
      ASSERT_EQ(held[slot].span().front(), mark);
      ASSERT_EQ(held[slot].span().back(), mark);
    }
    held[slot] = {};
    const size_t bytes = 1 + random.Below(uint64_t{1} << (10 + random.Below(15)));
    if (BufferManager::Charge(bytes) > memory.available()) {
      EXPECT_THROW(memory.Allocate(bytes, "a test"), Error);
      ++refused;
      continue;
    }
    held[slot] = memory.Allocate(bytes, "a test");
    ASSERT_EQ(reinterpret_cast<uintptr_t>(held[slot].data()) % (bytes < 4096 ? 64 : 4096), 0);
    held[slot].span().front() = held[slot].span().back() = mark;
  }
  EXPECT_GT(refused, 0);
  EXPECT_LE(memory.stats().peak, MiB(32));
  held = {};
  EXPECT_EQ(memory.available(), MiB(32));
}

TEST(BufferManager, ReusesThePagesOfAFreedBuffer) {
  BufferManager memory(MiB(64));
  const std::byte* first = memory.Allocate(MiB(8), "a test").data();
  EXPECT_EQ(memory.stats().idle, MiB(8));
  EXPECT_EQ(memory.Allocate(MiB(7), "a test").data(), first);
}

TEST(BufferManager, ALargeBufferIsMadeOfThePagesOfSmallerOnesThatLieApart) {
  BufferManager memory(MiB(24));
  std::array<Buffer, 6> buffers;
  for (size_t i = 0; i < buffers.size(); ++i) {
    buffers[i] = memory.Allocate(MiB(4), "small");
    std::ranges::fill(buffers[i].span(), static_cast<std::byte>(1 + (i % 2)));
  }
  for (const size_t i : {0, 2, 4}) buffers[i] = {};
  // Fresh pages would hold zeros.
  const Buffer large = memory.Allocate(MiB(10), "large");
  EXPECT_EQ(std::count(large.data(), large.data() + large.size(), std::byte{1}), MiB(10));
  EXPECT_EQ(memory.stats().idle, MiB(2));
  std::ranges::fill(large.span(), std::byte{3});
  for (const size_t i : {1, 3, 5})
    EXPECT_EQ(std::count(buffers[i].data(), buffers[i].data() + MiB(4), std::byte{2}), MiB(4));
}

TEST(BufferManager, ThreadsThatAllocateAtTheLimitNeverShareAPage) {
  constexpr uint64_t kThreads = 4;
  BufferManager memory(kThreads * MiB(8));
  const auto churn = [&](uint64_t thread) {
    RandomStream random(RandomKey{thread});
    const auto mark = static_cast<std::byte>(thread + 1);
    for (int step = 0; step < 300; ++step) {
      const Buffer buffer = memory.Allocate(1 + random.Below(MiB(8) >> random.Below(10)), "a test");
      for (size_t at = 0; at < buffer.size(); at += KiB(64)) buffer.data()[at] = mark;
      std::this_thread::yield();
      for (size_t at = 0; at < buffer.size(); at += KiB(64)) ASSERT_EQ(buffer.data()[at], mark);
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (uint64_t thread = 0; thread < kThreads; ++thread) threads.emplace_back(churn, thread);
  threads.clear();
  EXPECT_LE(memory.stats().peak, memory.limit());
  EXPECT_EQ(memory.available(), memory.limit());
}

TEST(BufferManager, SmallBuffersThatAreFreedGiveTheirPagesToALargeOne) {
  BufferManager memory(MiB(16));
  std::vector<Buffer> buffers;
  std::vector<std::span<std::byte>> places;
  for (uint64_t pages = 1; memory.available() >= KiB(64); pages = (pages % 15) + 1) {
    places.push_back(buffers.emplace_back(memory.Allocate(pages * KiB(4), "small")).span());
    std::ranges::fill(places.back(), std::byte{1});
  }
  const auto resident_bytes = [&] {
    uint64_t bytes = 0;
    for (const std::span<std::byte> place : places) {
      std::array<uint8_t, 16> pages{};
      EXPECT_EQ(mincore(place.data(), place.size(), pages.data()), 0);
      for (const uint8_t page : pages) bytes += (page & 1) * KiB(4);
    }
    return bytes;
  };
  buffers.clear();
  EXPECT_GT(resident_bytes(), MiB(15));
  const Buffer large = memory.Allocate(MiB(12), "large");
  EXPECT_LE(resident_bytes(), MiB(4));
  EXPECT_EQ(resident_bytes(), memory.stats().idle);
}

TEST(BufferManager, EvictsChunksForWorkButNotThoseThatArePinned) {
  BufferManager memory(MiB(16));
  const uint64_t file = memory.NewFileId();
  ASSERT_EQ(FillCache(memory, file), 8);
  const Pin pin = memory.Find({file, 7});
  const Buffer work = memory.Allocate(MiB(14), "work");
  EXPECT_EQ(memory.stats().evictions, 7);
  EXPECT_TRUE(memory.Find({file, 7}));
  EXPECT_FALSE(memory.Find({file, 0}));
  EXPECT_THAT([&] { memory.Reserve(MiB(1), "more"); }, FailsWith(ErrorKind::kBudget, "for more"));
}

TEST(BufferManager, CachesOnlyInMemoryThatWorkHasNeverNeeded) {
  BufferManager memory(MiB(16));
  memory.Reserve(MiB(8), "work");
  const uint64_t file = memory.NewFileId();
  EXPECT_THAT(FillCache(memory, file), testing::AllOf(testing::Gt(0), testing::Le(4)));
  memory.ForgetFile(file);
  EXPECT_EQ(memory.stats().cached, 0);
}

TEST(BufferManager, NamesTheRequestTheUseAndTheLimit) {
  BufferManager memory(MiB(100), MiB(60));
  const Reservation held = memory.Reserve(MiB(10), "a test");
  EXPECT_THAT([&] { memory.Allocate(MiB(32), "a batch"); },
              FailsWith(ErrorKind::kBudget, "32 MiB more for a batch: 70 MiB of 100 MiB"));
  EXPECT_THAT([&] { memory.Require(MiB(50), "one batch"); },
              FailsWith(ErrorKind::kBudget, "but --memory is 100 MiB; raise it to 12"));
  EXPECT_NO_THROW(memory.Require(MiB(30), "one batch"));
}

TEST(BufferManager, AnUnplannedNeedIsRefusedWithABudgetThatHasRoomBesideATableOfHalf) {
  const auto attempt = [](uint64_t budget) {
    BufferManager memory(budget, MiB(60));
    const Reservation table = memory.Reserve(memory.available() / 2, "a table");
    const Reservation row = memory.Reserve(MiB(100), "a row");
  };
  EXPECT_THAT([&] { attempt(MiB(70)); }, FailsWith(ErrorKind::kBudget, "raise it to 272MiB"));
  EXPECT_NO_THROW(attempt(MiB(272)));
}

TEST(BufferManager, WhatItSuggestsFitsAStartWhoseOverheadIsALittleLarger) {
  const BufferManager memory(MiB(100), MiB(60));
  EXPECT_TRUE(memory.WillFit(MiB(38)));
  EXPECT_FALSE(memory.WillFit(MiB(39)));
  EXPECT_NO_THROW(BufferManager(MiB(100), MiB(61)).Require(MiB(38), "a chunk"));
}

TEST(BufferManager, ABudgetThatTheProcessHasPassedAlreadyIsRefused) {
  const auto start = [](uint64_t budget) {
    BufferManager(budget, MiB(60), "--memory", MiB(90)).Require(MiB(1), "a job");
  };
  EXPECT_THAT([&] { start(MiB(80)); }, FailsWith(ErrorKind::kBudget, "raise it to 92MiB"));
  EXPECT_NO_THROW(start(MiB(92)));
}

}  // namespace
}  // namespace sluice::test

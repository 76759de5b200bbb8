#include "storage/base/thread_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include "storage/base/effort.h"

namespace sluice {
namespace {

TEST(ThreadPool, RunsEveryTaskOnceOnALaneOfItsOwnWhileCallersShareIt) {
  ThreadPool pool(3);
  const auto call = [&] {
    for (int round = 0; round < 200; ++round) {
      std::vector<int> runs(97);
      std::array<std::atomic<int>, 3> occupants{};
      pool.ParallelFor(runs.size(), [&](size_t task, int worker) {
        EXPECT_EQ(++occupants.at(worker), 1);
        ++runs[task];
        --occupants.at(worker);
      });
      ASSERT_EQ(std::ranges::count(runs, 1), 97);
    }
  };
  const std::jthread other(call);
  call();
}

TEST(ThreadPool, PassesAnErrorToTheCallerAndKeepsWorking) {
  ThreadPool pool(2);
  const auto fail = [](size_t task, int) {
    if (task == 41) throw std::runtime_error("task 41");
  };
  EXPECT_THROW(pool.ParallelFor(100, fail), std::runtime_error);
  std::atomic<size_t> sum = 0;
  pool.ParallelFor(100, [&](size_t task, int) { sum += task; });
  EXPECT_EQ(sum, 4950);
}

TEST(ThreadPool, TasksMayCutTheirOwnWorkIntoRanges) {
  ThreadPool pool(5);
  std::vector<std::vector<int>> visits = {std::vector<int>(1000), std::vector<int>(25), {}};
  std::array<std::atomic<int>, 3> ranges{};
  pool.ParallelFor(visits.size(), [&](size_t task, int) {
    pool.ParallelRanges(visits[task].size(), pool.PiecesFor(visits.size()), 10, [&](Range range) {
      ++ranges.at(task);
      for (size_t i = range.begin; i < range.end; ++i) ++visits[task][i];
    });
  });
  for (const std::vector<int>& some : visits) EXPECT_EQ(std::ranges::count(some, 1), some.size());
  EXPECT_EQ(ranges[0], 4);
  EXPECT_EQ(ranges[1], 2);
}

// Each task is booked as taking hours, so that the real time does not count.
TEST(Effort, ALoopAddsTheWorkOfAllItsTasksAndTheChainOfTheLongest) {
  static constexpr double kHour = 3600;
  const auto spend = [](double hours) { EffortWatch().Replace({hours * kHour, hours * kHour}); };
  for (const int threads : {2, 9}) {
    ThreadPool pool(threads);
    const EffortWatch watch;
    spend(1);
    pool.ParallelFor(4, [&](size_t task, int) {
      spend(static_cast<double>(task));
      if (task == 2) pool.ParallelFor(5, [&](size_t, int) { spend(10); });
    });
    EXPECT_NEAR(watch.Read().work_seconds / kHour, 1 + (0 + 1 + 2 + 3) + (5 * 10), 0.1);
    EXPECT_NEAR(watch.Read().chain_seconds / kHour, 1 + 2 + 10, 0.1);
  }
}

}  // namespace
}  // namespace sluice

#include "storage/base/thread_pool.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <stdexcept>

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

}  // namespace
}  // namespace sluice

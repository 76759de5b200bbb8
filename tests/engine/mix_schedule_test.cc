#include "engine/train/mix_schedule.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <tuple>

#include "storage/base/arithmetic.h"

namespace sluice::test {
namespace {

std::vector<MixedBatch> ScheduledBatches(const MixSchedule& schedule, uint32_t worker = 0,
                                         uint32_t workers = 1, uint64_t first_step = 0) {
  std::vector<MixedBatch> batches;
  MixCursor cursor(schedule, worker, workers, first_step);
  while (const std::optional<MixedBatch> batch = cursor.next()) {
    batches.push_back(*batch);
    cursor.Advance();
  }
  return batches;
}

TEST(MixSchedule, TakesEveryTrainingNodeOnceInBatchesWithinTheBound) {
  for (uint64_t trial = 0; trial < 300; ++trial) {
    RandomStream random(RandomKey{trial});
    std::vector<uint64_t> seeds(1 + random.Below(40));
    for (uint64_t& count : seeds) count = random.Below(uint64_t{1} << random.Below(9));
    ++seeds[0];
    const uint32_t slots = 1 + random.Below(seeds.size() - std::ranges::count(seeds, 0));
    const uint32_t batch_size = 1 + random.Below(200);
    const uint64_t steps = CeilDiv(std::reduce(seeds.begin(), seeds.end()), batch_size);

    std::vector<uint64_t> taken(seeds.size());
    std::pair<uint64_t, uint32_t> last;
    for (const MixedBatch& batch :
         ScheduledBatches(MixSchedule(seeds, batch_size, slots, RandomKey{trial}))) {
      ASSERT_LE(last, std::pair(batch.step, batch.slot));
      last = {batch.step, batch.slot};
      ASSERT_LT(batch.step, steps);
      ASSERT_GT(batch.seeds, 0);
      ASSERT_LE(batch.seeds, MixSchedule::MostSeeds(seeds, batch_size, slots));
      ASSERT_EQ(batch.position * batch.batch_size, taken[batch.part]);
      taken[batch.part] += batch.seeds;
    }
    ASSERT_EQ(taken, seeds);
  }
}

TEST(MixSchedule, GivesEveryStepAPartFromEachSlotAndRegroupsThemByTheKey) {
  const std::vector<uint64_t> seeds(24, 40);
  std::set<std::set<uint32_t>> first_steps;
  for (uint64_t key = 0; key < 5; ++key) {
    std::vector<std::set<uint32_t>> parts(30);
    for (const MixedBatch& batch : ScheduledBatches(MixSchedule(seeds, 32, 4, RandomKey{key}))) {
      EXPECT_EQ(batch.seeds, 8);
      parts.at(batch.step).insert(batch.part);
    }
    EXPECT_THAT(parts, testing::Each(testing::SizeIs(4)));
    first_steps.insert(parts.front());
  }
  EXPECT_EQ(first_steps.size(), 5);
}

TEST(MixSchedule, KeepsStepsNearTheBatchSizeWhereTheSlotsDoNotDivideIt) {
  const std::vector<uint64_t> seeds(32, 100);
  for (const uint32_t batch_size : {8, 50}) {
    std::vector<uint32_t> sizes(3200 / batch_size);
    for (const MixedBatch& batch :
         ScheduledBatches(MixSchedule(seeds, batch_size, 32, RandomKey{0})))
      sizes.at(batch.step) += batch.seeds;
    EXPECT_THAT(sizes, testing::Each(batch_size));
  }
}

TEST(MixSchedule, AWorkerThatStartsLateGetsTheRestOfItsOwnSlots) {
  const std::vector<uint64_t> seeds = {50, 0, 3, 1, 90, 17, 17, 8, 31};
  const MixSchedule schedule(seeds, 20, 5, RandomKey{1});
  const auto name = [](const MixedBatch& one) {
    return std::tie(one.step, one.part, one.position);
  };
  std::vector<MixedBatch> wanted = ScheduledBatches(schedule);
  std::erase_if(wanted, [](const MixedBatch& one) { return one.slot % 2 == 0 || one.step < 3; });
  EXPECT_FALSE(wanted.empty());
  EXPECT_TRUE(std::ranges::equal(ScheduledBatches(schedule, 1, 2, 3), wanted, {}, name, name));
  EXPECT_TRUE(ScheduledBatches(schedule, 5, 6).empty());
}

}  // namespace
}  // namespace sluice::test

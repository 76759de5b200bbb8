// Windows in device memory: the same sums and weights, with few waits and few bytes.
#include <fmt/format.h>

#include <set>

#include "engine/run/train_run.h"
#include "engine/train/trainer.h"
#include "tests/engine/batches.h"
#include "tests/engine/on_device/fetch.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// The bytes of a batch's roots, and of the sums of its destinations that have edges.
std::vector<std::byte> InputBytesOf(Device& device, const Batch& batch) {
  const Accumulators& sums = batch.input().sums;
  std::vector<std::byte> bytes = Fetch(device, sums.data, sums.rows * sums.row_bytes());
  const std::vector<float> normalisers =
      Fetch(device, batch.input().normalisers.placed(), sums.rows);
  const size_t sum_bytes = sums.dim * sizeof(float);
  const size_t used = sum_bytes + (sums.roots ? sums.dim * ElementBytes(sums.root_type()) : 0);
  for (size_t row = 0; row < sums.rows; ++row) {
    const std::span one(&bytes[row * sums.row_bytes()], sums.row_bytes());
    if (normalisers[row] == 0) std::ranges::fill(one.first(sum_bytes), std::byte{});
    std::ranges::fill(one.subspan(used), std::byte{});
  }
  return bytes;
}

class DeviceWindows : public OnHardware {
 protected:
  void ExpectTheSumsOfTheHost(uint32_t dim, FeatureType type, bool narrow, size_t devices) const {
    SCOPED_TRACE(dim);
    const Sandbox sandbox;
    constexpr uint64_t kNodes = 900;
    Store(RandomGraph({.nodes = kNodes, .dim = dim, .split = 50}), sandbox.folder.path(),
          {.type = type});
    const OpenGraph open(sandbox.resources, sandbox.folder.path());
    const BatchSpec spec = open.Spec(4, {3, 7});
    const Accumulators input{.dim = dim, .roots = true, .narrow = narrow};
    const Devices cpu = OpenCpu(sandbox.resources);
    std::vector<std::vector<std::byte>> expected;
    open.Load(spec, input, cpu, 0,
              [&](const Batch& batch) { expected.push_back(InputBytesOf(cpu.first(), batch)); });

    const Devices some = Opener({GetParam(), Several(devices), MiB(16)})(sandbox.resources);
    for (const uint64_t first_kept : {uint64_t{0}, kNodes / 3, kNodes}) {
      LoaderPlan plan{
          .window = {.input = input},
          .device = DevicePlan{.keeps_lists = first_kept == 0,
                               .lookahead = 5,
                               .window_bytes = 100 * input.row_bytes(),
                               .slab_bytes = KiB(20) + 2},
          .scan = ScanShape::Smallest(open.dataset.largest_column_bytes(), sandbox.resources.io),
          .caching = first_kept == kNodes ? Caching::kNever : Caching::kAll};
      plan.window.KeepFrom(first_kept, kNodes);
      Loader loader(sandbox.resources, open.dataset, some.list, plan);
      Profile profile;
      size_t next = some.list.size();
      loader.Run(spec, next, profile, [&](std::span<const Batch> batches) {
        for (size_t i = 0; i < batches.size(); ++i, ++next) {
          ASSERT_EQ(batches[i].index, next);
          EXPECT_TRUE(InputBytesOf(*some.list[i], batches[i]) == expected.at(next)) << next;
        }
      });
      EXPECT_EQ(next, expected.size());
    }
  }

  TrainReport TrainWithin(uint64_t device_budget, uint64_t memory = MiB(256)) const {
    return Train(Sandbox({.memory = memory}).resources, folder.path(), options,
                 Opener({GetParam(), 1, device_budget}));
  }

  Plan PlanWithin(uint64_t device_budget, uint64_t memory = MiB(256)) {
    options.dry_run = true;
    const Plan plan = TrainWithin(device_budget, memory).plan;
    options.dry_run = false;
    return plan;
  }

  TempFolder folder;
  TrainOptions options{.model = {.fanout = {3, 3}, .hidden = 16}, .epochs = 2, .batch_size = 16};
};

TEST_P(DeviceWindows, AddUpWhatTheHostDoesWhereverTheSlabsAreCut) {
  ExpectTheSumsOfTheHost(37, FeatureType::kF32, /*narrow=*/false, 1);
  ExpectTheSumsOfTheHost(64, FeatureType::kF32, /*narrow=*/true, 3);
  ExpectTheSumsOfTheHost(40, FeatureType::kF16, /*narrow=*/true, 2);
  ExpectTheSumsOfTheHost(3, FeatureType::kBf16, /*narrow=*/false, 1);
}

SLUICE_ON_ALL_HARDWARE(DeviceWindows);

using DeviceTraining = DeviceWindows;

// Budgets are tried from the least upwards, and the first of each kind of plan is run.
TEST_P(DeviceTraining, GivesTheSameWeightsWithAllOrSomeOrNoneOfTheGraphOnTheDevice) {
  Store(RandomGraph({.nodes = 6000, .degree = 60, .dim = 400, .split = 128, .weighted = true}),
        folder.path());
  std::set<std::string> all_plans;
  for (const auto& [kind, precision] : {std::pair(ModelKind::kSage, Precision::kBf16),
                                        {ModelKind::kGcn, Precision::kFp32},
                                        {ModelKind::kGat, Precision::kTf32}}) {
    options.model.kind = kind;
    options.precision = precision;
    const uint64_t least = PlanWithin(MiB(64)).minimum_device_memory;
    const uint64_t memory = PlanWithin(least).minimum_memory + MiB(2);
    std::set<std::string> digests;
    std::set<std::string> plans;
    for (uint64_t budget = least; budget < MiB(64); budget += MiB(1)) {
      const Plan plan = PlanWithin(budget, memory);
      const char* const rows = plan.device_rows == 6000 ? "all" : "some";
      const char* const lists = plan.device_lists ? "kept" : "paged";
      if (!plans
               .insert(fmt::format("{} rows, lists {}", plan.device_rows == 0 ? "no" : rows,
                                   plan.device_samples ? lists : "on the host"))
               .second) {
        continue;
      }
      const TrainReport report = TrainWithin(budget, memory);
      EXPECT_LE(report.profile.peak_device_bytes, budget);
      digests.insert(fmt::format("{} {}", report.weights_digest, report.test.value_or(-1)));
    }
    EXPECT_THAT(plans,
                testing::IsSupersetOf({"all rows, lists kept", "no rows, lists on the host"}));
    EXPECT_EQ(digests.size(), 1) << Name(kind);
    all_plans.merge(plans);
  }
  EXPECT_THAT(all_plans, testing::IsSupersetOf({"some rows, lists kept", "no rows, lists kept",
                                                "no rows, lists paged"}));
}

TEST_P(DeviceTraining, SavesNoStepThatADamagedLastHopHasReached) {
  PlainGraph graph = RandomGraph({});
  for (std::vector<NodeId>& list : graph.neighbours) list = {graph.nodes()};
  Store(graph, folder.path());
  const TempFolder run;
  options.model.fanout = {1};
  options.out = run / "run";
  options.checkpoint_seconds = 1e-9;
  EXPECT_THAT([&] { TrainWithin(MiB(64)); }, FailsWith(ErrorKind::kDamaged, "lists of neighbours"));
  EXPECT_EQ(ReadRunInfo(LocalFileSystem(), options.out).steps, 0);
}

TEST_P(DeviceTraining, RoundsToTf32WhereACpuDoesNot) {
  Store(RandomGraph({}), folder.path());
  const auto on_cpu = [&] { return Train(Sandbox().resources, folder.path(), options); };
  const TrainReport full = TrainWithin(MiB(64));
  const std::string cpu_digest = on_cpu().weights_digest;
  options.precision = Precision::kTf32;
  const TrainReport rounded = TrainWithin(MiB(64));
  EXPECT_GT(rounded.profile.replayed_steps, 0);
  EXPECT_NE(rounded.weights_digest, full.weights_digest);
  EXPECT_NEAR(rounded.epochs.back().loss, full.epochs.back().loss, 5e-3);
  EXPECT_EQ(on_cpu().weights_digest, cpu_digest);
}

INSTANTIATE_TEST_SUITE_P(, DeviceTraining, testing::Values(Hardware::kEmulated, Hardware::kGpu),
                         NameOf);

// What an emulated device has counted by the end of each step of an epoch.
struct StepCounts {
  uint64_t waits;
  uint64_t launches;
  uint64_t replays;
  uint64_t bytes_sent;
};

std::vector<StepCounts> CountSteps(const Path& data, const TrainOptions& options) {
  const DeviceOptions device{Hardware::kEmulated};
  std::vector<StepCounts> steps;
  const auto count = [&, &now = *device.counts](const Progress& progress) {
    if (progress.stage == "epoch 1/1" && progress.done > 0)
      steps.push_back({now.waits, now.launches, now.replays, now.bytes_sent});
  };
  Sandbox sandbox;
  Monitor monitor({.progress = count});
  Train({LocalFileSystem(), sandbox.memory, sandbox.pool, sandbox.scratch, monitor}, data, options,
        Opener(device));
  return steps;
}

TEST(ResidentGraph, TakesFewBytesForABatchOfTheUsualSize) {
  const TempFolder folder;
  Store(RandomGraph({.nodes = 20'000, .degree = 3, .dim = 4, .split = 6144}), folder.path());
  const std::vector<StepCounts> steps = CountSteps(
      folder.path(), {.model = {.fanout = {2, 2}, .hidden = 4}, .epochs = 1, .batch_size = 1024});
  ASSERT_EQ(steps.size(), 6);
  // All that is sent, less the graph itself, so that the seeds of the first lookahead count too.
  const Sandbox sandbox;
  const Graph graph(sandbox.resources, folder.path());
  const uint64_t kept = graph.features().bytes() + graph.adjacency().offsets.bytes() +
                        graph.adjacency().neighbours.bytes();
  EXPECT_LT((steps.back().bytes_sent - kept) / steps.size(), KiB(16));
}

TEST(ResidentGraph, IsWaitedForOnceInALookaheadAndMostStepsAreReplayed) {
  const TempFolder folder;
  Store(RandomGraph({.nodes = 2400, .degree = 3, .dim = 4, .split = 800}), folder.path());
  const std::vector<StepCounts> steps = CountSteps(
      folder.path(), {.model = {.fanout = {2, 2}, .hidden = 4}, .epochs = 1, .batch_size = 4});
  ASSERT_EQ(steps.size(), 200);
  for (size_t step = 63; step < steps.size(); ++step)
    ASSERT_LE(steps[step].waits - steps[step - 63].waits, 1) << step;
  EXPECT_GT(steps.back().replays, 150);
  EXPECT_LT(steps.back().launches, 16 * steps.size());
}

}  // namespace
}  // namespace sluice::test

// Both strategies on each kind of device: what may change the weights, and what may not.
#include <cerrno>
#include <set>

#include "engine/partition/partition.h"
#include "engine/run/averager.h"
#include "engine/run/train_run.h"
#include "engine/train/trainer.h"
#include "storage/parts/part_index.h"
#include "tests/engine/batches.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

class StrategyTest : public OnHardware {
 protected:
  void Use(const GraphOptions& graph, uint32_t parts, bool halo_rows = false) {
    Store(RandomGraph(graph), folder / "whole");
    Partition(Sandbox().resources, folder / "whole",
              {.parts = parts, .out = data, .halo_rows = halo_rows, .force = true});
  }

  TrainReport TrainOn(size_t count = 1, uint64_t budget = 0,
                      const SandboxOptions& host = {}) const {
    return Train(Sandbox(host).resources, data, options, Opener({GetParam(), count, budget}));
  }

  Plan PlanFor(size_t count, uint64_t budget) {
    options.dry_run = true;
    const Plan plan = TrainOn(count, budget).plan;
    options.dry_run = false;
    return plan;
  }

  void TrainUntil(std::string_view stage, uint64_t done, size_t count) const {
    Sandbox sandbox;
    const auto stop_there = [&](const Progress& progress) {
      if (progress.stage == stage && progress.done >= done) sandbox.stop.request_stop();
    };
    Monitor monitor({.progress = stop_there, .stop = sandbox.stop.get_token()});
    const Resources resources{LocalFileSystem(), sandbox.memory, sandbox.pool, sandbox.scratch,
                              monitor};
    EXPECT_THAT([&] { Train(resources, data, options, Opener({GetParam(), count})); },
                FailsWith(ErrorKind::kInterrupted, "--resume"));
  }

  TempFolder folder;
  Path data = folder / "data";
  TrainOptions options{.model = {.fanout = {3, 3}, .hidden = 16},
                       .epochs = 2,
                       .batch_size = 24,
                       .strategy = Strategy::kPartition};
};

TEST_P(StrategyTest, OnePartTrainsAsExactDoes) {
  Use({.weighted = true}, 1);
  for (const ModelKind kind :
       {ModelKind::kSage, ModelKind::kGcn, ModelKind::kGat, ModelKind::kGin}) {
    options.model.kind = kind;
    options.strategy = Strategy::kExact;
    options.sync = Sync::kAverage;
    const TrainReport exact = TrainOn();
    options.strategy = Strategy::kPartition;
    for (const Sync sync : {Sync::kAverage, Sync::kSequential, Sync::kMixed}) {
      options.sync = sync;
      const TrainReport report = TrainOn();
      EXPECT_EQ(report.weights_digest, exact.weights_digest) << Name(kind);
      EXPECT_EQ(report.epochs.back().loss, exact.epochs.back().loss);
      EXPECT_EQ(report.test, exact.test);
    }
  }
}

TEST_P(StrategyTest, AveragingGivesTheSameWeightsOnAnyNumberOfDevices) {
  Use({.nodes = 2000, .split = 400}, 8);
  options.model.kind = ModelKind::kGcn;
  options.sync = Sync::kAverage;
  std::set<std::string> digests;
  for (const uint32_t every : {0, 1, 3}) {
    options.sync_every = every;
    const std::string digest = TrainOn().weights_digest;
    for (const size_t count : {2, 3, 9}) EXPECT_EQ(TrainOn(Several(count)).weights_digest, digest);
    digests.insert(digest);
  }
  EXPECT_EQ(digests.size(), 3);
}

TEST_P(StrategyTest, PartsArePagedWithinAnyDeviceBudgetToTheSameWeights) {
  const GraphOptions graph{.nodes = 12'000, .degree = 2, .dim = 500, .split = 200};  // 24 MB.
  Use(graph, 8);
  options.sync = Sync::kAverage;
  const uint64_t least = PlanFor(1, MiB(128)).minimum_device_memory;
  EXPECT_THAT([&] { TrainOn(1, least - MiB(1)); },
              FailsWith(ErrorKind::kBudget, "More parts are unlikely to help"));
  EXPECT_THAT([&] { TrainOn(1, least - MiB(1)); }, FailsWith(ErrorKind::kBudget, "--halo-limit"));
  const TrainReport roomy = TrainOn(1, MiB(128));
  EXPECT_EQ(roomy.profile.parts_paged, 8);
  const TrainReport tight = TrainOn(1, least, {.memory = PlanFor(1, least).minimum_memory});
  EXPECT_EQ(tight.profile.parts_paged, 16);
  EXPECT_FALSE(tight.plan.parts_overlap);
  EXPECT_LE(tight.profile.peak_device_bytes, least);
  const TrainReport some = TrainOn(1, least * 5 / 2);
  EXPECT_THAT(some.profile.parts_paged, testing::AllOf(testing::Gt(8), testing::Lt(16)));
  EXPECT_TRUE(some.plan.parts_overlap);
  Use(graph, 8, /*halo_rows=*/true);
  for (const TrainReport& report : {tight, some, TrainOn(1, least)})
    EXPECT_EQ(report.weights_digest, roomy.weights_digest);
}

TEST_P(StrategyTest, ExactKeepsAsManyRowsAsFitAndGivesTheSameWeights) {
  Use({.nodes = 12'000, .dim = 500, .split = 400, .weighted = true}, 1);
  options.strategy = Strategy::kExact;
  options.batch_size = 150;
  for (const ModelKind kind : {ModelKind::kSage, ModelKind::kGcn, ModelKind::kGat}) {
    options.model.kind = kind;
    const uint64_t least = PlanFor(1, MiB(128)).minimum_device_memory;
    EXPECT_THAT([&] { TrainOn(1, least - MiB(1)); },
                FailsWith(ErrorKind::kBudget, "--device-memory"));
    const TrainReport all = TrainOn(1, MiB(128));
    const TrainReport some = TrainOn(1, least + MiB(10));
    const TrainReport none = TrainOn(1, least, {.memory = PlanFor(1, least).minimum_memory});
    EXPECT_EQ(all.plan.device_rows, 12'000);
    EXPECT_THAT(some.plan.device_rows, testing::AllOf(testing::Gt(3000), testing::Lt(9000)));
    EXPECT_EQ(none.plan.device_rows, 0);
    EXPECT_EQ(some.weights_digest, all.weights_digest);
    EXPECT_EQ(none.weights_digest, all.weights_digest);
  }
}

// With whole neighbourhoods and no dropout, sharing a batch changes only the rounding.
TEST_P(StrategyTest, DevicesThatShareABatchFollowOneDevice) {
  Use({}, 1);
  options = {.model = {.fanout = {kAllNeighbours, kAllNeighbours}, .hidden = 16, .dropout = 0},
             .epochs = 3,
             .batch_size = 48};
  const TrainReport one = TrainOn();
  for (const size_t count : {Several(2), Several(3)}) {
    const TrainReport several = TrainOn(count, 0, {.memory = PlanFor(count, 0).minimum_memory});
    for (size_t i = 0; i < 3; ++i) EXPECT_NEAR(several.epochs[i].loss, one.epochs[i].loss, 1e-4);
    EXPECT_EQ(several.test, one.test);
  }
}

TEST_P(StrategyTest, ResumesWithinARoundAndOnOtherDevicesToTheSameWeights) {
  Use({.nodes = 2000, .split = 400}, 8);
  options.epochs = 3;
  for (const Sync sync : {Sync::kAverage, Sync::kSequential, Sync::kMixed}) {
    const size_t count = Several(sync == Sync::kSequential ? 1 : 2);
    options.sync = sync;
    options.out.clear();
    options.resume = false;
    const TrainReport unbroken = TrainOn();
    options.out = folder / Name(sync);
    options.resume = true;
    TrainUntil("epoch 1/3", 9, count);
    EXPECT_GT(ReadRunInfo(LocalFileSystem(), options.out).steps, 0);
    options.sync = Sync::kAuto;  // A run keeps its own rule.
    TrainUntil("validating", 1, 1);
    TrainUntil("epoch 3/3", 12, count);
    const TrainReport resumed = TrainOn();
    EXPECT_EQ(resumed.weights_digest, unbroken.weights_digest);
    for (size_t i = 0; i < 3; ++i) EXPECT_EQ(resumed.epochs[i].loss, unbroken.epochs[i].loss);
  }
}

TEST_P(StrategyTest, AHaloLimitChangesTheWeightsOnlyIfItCutsAndTheModelStillLearns) {
  Use({.nodes = 2000, .split = 500}, 4, /*halo_rows=*/true);
  options.epochs = 4;
  options.lr = 0.02;
  options.sync = Sync::kAverage;
  std::set<std::string> digests = {TrainOn().weights_digest};
  for (const uint64_t limit : {2000, 100, 0}) {
    options.halo_limit = limit;
    const TrainReport report = TrainOn();
    EXPECT_GT(report.test, 0.5);
    EXPECT_EQ(digests.insert(report.weights_digest).second, limit < 2000);
  }
}

SLUICE_ON_ALL_HARDWARE(StrategyTest);

using StrategyOnCpu = StrategyTest;

TEST_P(StrategyOnCpu, EveryBudgetFromTheLeastUpwardsIsEnoughForEveryModel) {
  Use({.nodes = 4000, .dim = 400, .split = 300}, 4);
  options.epochs = 1;
  for (const ModelKind kind :
       {ModelKind::kSage, ModelKind::kGcn, ModelKind::kGat, ModelKind::kGin, ModelKind::kNone}) {
    options.model = {.kind = kind,
                     .fanout = {kAllNeighbours, 9},
                     .hidden = 132,
                     .layer_norm = true,
                     .residual = true};
    for (const auto& [strategy, sync] :
         {std::pair(Strategy::kExact, Sync::kAuto), std::pair(Strategy::kPartition, Sync::kAverage),
          std::pair(Strategy::kPartition, Sync::kMixed)}) {
      options.strategy = strategy;
      options.sync = sync;
      const uint64_t least = PlanFor(2, 0).minimum_memory;
      std::set<std::string> digests;
      for (const uint64_t extra : {0, 3, 12, 40})
        digests.insert(TrainOn(2, 0, {.memory = least + MiB(extra)}).weights_digest);
      EXPECT_EQ(digests.size(), 1) << Name(kind);
    }
  }
}

TEST_P(StrategyOnCpu, AFailureOfAnyFileCallAndThenAPowerCutLeavesAnAverageThatResumes) {
  Use({.nodes = 100, .split = 20}, 2);
  options.sync = Sync::kAverage;
  options.checkpoint_seconds = 0;
  const std::string digest = TrainOn().weights_digest;
  options.out = folder / "run";
  options.resume = true;
  std::set<uint64_t> resumed_at;
  for (int n = 0;; ++n) {
    LocalFileSystem().Remove(options.out);
    FaultyFileSystem disk(folder.path());
    disk.FailCall(n, ENOSPC);
    try {
      TrainOn(1, 0, {.io = IoBackend::kPread, .fs = &disk});
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("No space left"));
    }
    disk.LosePower();
    if (IsRunFolder(LocalFileSystem(), options.out)) VerifyRun(Sandbox().resources, options.out);
    const TrainReport report = TrainOn();
    ASSERT_EQ(report.weights_digest, digest) << n;
    resumed_at.insert(report.resumed_at_step);
    if (!disk.fault_fired()) break;
  }
  EXPECT_THAT(resumed_at, testing::ElementsAre(0, 1, 2, 3, 4));
  FlipBit(options.out / "optimisers/1-odd.safetensors", 3000);
  EXPECT_THAT([&] { VerifyRun(Sandbox().resources, options.out); },
              FailsWith(ErrorKind::kDamaged, "1-odd"));
}

TEST_P(StrategyOnCpu, PartsAreEvaluatedThroughScratchFilesToTheSameScores) {
  Use({.nodes = 12'000, .dim = 600, .split = 3000}, 16);
  options.epochs = 1;
  options.halo_limit = 100;
  options.precision = Precision::kFp32;
  const uint64_t memory = PlanFor(1, 0).minimum_memory + MiB(12);
  const auto run = [&](ReadPlan plan) {
    options.read_plan = plan;
    const Sandbox box({.memory = memory});
    const TrainReport report = Train(box.resources, data, options, Opener({GetParam()}));
    EXPECT_LE(box.scratch.peak_bytes(), report.plan.scratch_bytes);
    return std::pair(report, box.scratch.peak_bytes());
  };
  const auto [passed, without] = run(ReadPlan::kPasses);
  for (const ReadPlan plan : {ReadPlan::kPacked, ReadPlan::kSliced}) {
    const auto [report, scratch_bytes] = run(plan);
    EXPECT_GT(scratch_bytes, without + MiB(2)) << Name(plan);
    EXPECT_EQ(report.test, passed.test) << Name(plan);
    EXPECT_EQ(report.epochs.back().valid_loss, passed.epochs.back().valid_loss) << Name(plan);
  }
}

TEST_P(StrategyOnCpu, ARuleIsChosenByTheOptionsThatGoWithIt) {
  Use({}, 4);
  const auto saved_with = [&](uint32_t every, uint32_t mix) {
    options.sync_every = every;
    options.mix = mix;
    options.out = folder / "run";
    options.force = true;
    TrainOn();
    const TrainOptions saved = ReadRunInfo(LocalFileSystem(), options.out).options;
    return std::pair(saved.sync, saved.mix);
  };
  EXPECT_EQ(saved_with(0, 0), std::pair(Sync::kMixed, 32U));
  EXPECT_EQ(saved_with(0, 2), std::pair(Sync::kMixed, 2U));
  EXPECT_EQ(saved_with(2, 0), std::pair(Sync::kAverage, 0U));
  EXPECT_THAT([&] { saved_with(2, 2); }, FailsWith(ErrorKind::kUsage, "--mix goes with"));
  options.sync = Sync::kMixed;
  EXPECT_EQ(saved_with(2, 0), std::pair(Sync::kMixed, 32U));
  options.halo_limit = 5;
  EXPECT_THAT([&] { saved_with(0, 0); }, FailsWith(ErrorKind::kUsage, "--halo-limit goes with"));
  options.sync = Sync::kAuto;
  EXPECT_EQ(saved_with(0, 0), std::pair(Sync::kAverage, 0U));
}

TEST_P(StrategyOnCpu, ATrimmedHaloKeepsTheNodesWithMostEdgesIntoThePart) {
  Use({.nodes = 2000}, 4);
  Sandbox sandbox;
  OpenGraph open(sandbox.resources, data);
  const StoredParts parts(sandbox.memory, open.dataset);
  const PartIndex whole(open.scanner, open.dataset, parts, 1, UINT64_MAX);
  const PartIndex trimmed(open.scanner, open.dataset, parts, 1, 300);
  std::array<uint64_t, 2> edges = {whole.own().begin, whole.own().end};
  GatherInPlace(open.scanner, open.dataset.adjacency().offsets.file(), 8, UINT64_MAX,
                std::array{std::span<uint64_t>(edges)});
  std::map<NodeId, int> links;
  ScanIds(open.scanner, open.dataset.adjacency().neighbours.file(), 4, {edges[0], edges[1]},
          [&](NodeId node) { ++links[node]; });
  std::array<std::multiset<int>, 2> by_fate;
  for (const NodeId node : whole.halo())
    by_fate[trimmed.RowOf(node) == PartIndex::kAbsent ? 0 : 1].insert(links.at(node));
  ASSERT_EQ(by_fate[1].size(), 300);
  EXPECT_LE(*by_fate[0].rbegin(), *by_fate[1].begin());
  EXPECT_EQ(trimmed.RowOf(trimmed.halo().back()), whole.own().size() + 299);
}

INSTANTIATE_TEST_SUITE_P(, StrategyOnCpu, testing::Values(Hardware::kCpu), NameOf);

TEST(Averager, WeighsPartsByTheirTrainingNodesAndSumsInDoubles) {
  Sandbox sandbox;
  TensorList tensors;
  tensors.Add("w", {2}, {});
  const Averager averager(sandbox.memory, tensors);
  const Parameters weights(sandbox.memory, tensors);
  OptimiserState optimiser(sandbox.memory, tensors);
  optimiser.steps = 1;
  for (const auto [nodes, first, second] :
       {std::array<float, 3>{1, 1e9, 8}, {2, 4, 0}, {1, -1e9, 4}}) {
    std::ranges::copy(std::array{first, second}, weights.values().begin());
    optimiser.second_moment.values()[1] = second;
    averager.Add(nodes, weights, optimiser);
  }
  averager.Finish(4, weights);
  EXPECT_THAT(std::vector(weights.values().begin(), weights.values().end()),
              testing::ElementsAre(2, 3));
  averager.Prepare(optimiser);
  EXPECT_EQ(optimiser.second_moment.values()[1], 3);
}

}  // namespace
}  // namespace sluice::test

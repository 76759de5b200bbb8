#include "engine/train/trainer.h"

#include <omp.h>

#include <cerrno>
#include <set>

#include "engine/run/train_run.h"
#include "storage/io/reader.h"
#include "tests/engine/test_devices.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/plain_graph.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

std::vector<double> LossesOf(const TrainReport& report) {
  std::vector<double> losses;
  losses.reserve(report.epochs.size());
  for (const EpochReport& epoch : report.epochs) losses.push_back(epoch.loss);
  return losses;
}

class TrainerTest : public testing::Test {
 protected:
  void Use(const PlainGraph& graph) { Store(graph, data); }

  TrainReport TrainWith(const SandboxOptions& resources = {}) const {
    return Train(Sandbox(resources).resources, data, options);
  }

  uint64_t LeastMemory(const SandboxOptions& resources = {}) const {
    TrainOptions dry = options;
    dry.dry_run = true;
    return Train(Sandbox(resources).resources, data, dry).plan.minimum_memory;
  }

  // Asks to stop when `stage` reports that much done.
  void TrainUntil(std::string_view stage, uint64_t done) const {
    Sandbox sandbox;
    const auto stop_there = [&](const Progress& progress) {
      if (progress.stage == stage && progress.done == done) sandbox.stop.request_stop();
    };
    Monitor monitor({.progress = stop_there, .stop = sandbox.stop.get_token()});
    const Resources resources{LocalFileSystem(), sandbox.memory, sandbox.pool, sandbox.scratch,
                              monitor};
    EXPECT_THAT([&] { Train(resources, data, options); },
                FailsWith(ErrorKind::kInterrupted, "--resume"));
  }

  TempFolder folder;
  Path data = folder / "data";
  Path run = folder / "run";
  TrainOptions options{.model = {.fanout = {4, 4}, .hidden = 24}, .epochs = 3, .batch_size = 16};
};

TEST_F(TrainerTest, TheBudgetChangesThePlanAndNeverTheWeights) {
  Use(RandomGraph({.nodes = 60'000, .degree = 40, .dim = 203, .split = 1000}));  // 58 MB.
  options.epochs = 2;
  const uint64_t least = LeastMemory();
  EXPECT_THAT([&] { TrainWith({.memory = least - MiB(1)}); },
              FailsWith(ErrorKind::kBudget, "raise it to " + std::to_string(least >> 20) + "MiB"));
  const TrainReport tight = TrainWith({.memory = least});
  const TrainReport medium = TrainWith({.memory = least + MiB(16)});
  const TrainReport roomy = TrainWith({.memory = MiB(256)});
  for (const TrainReport& report : {tight, medium}) {
    EXPECT_EQ(report.weights_digest, roomy.weights_digest);
    EXPECT_EQ(LossesOf(report), LossesOf(roomy));
    EXPECT_EQ(report.test, roomy.test);
  }

  EXPECT_LE(tight.profile.peak_engine_bytes, least);
  EXPECT_LT(4 * tight.profile.largest_window, medium.profile.largest_window);
  EXPECT_GT(tight.profile.scattered_windows, 0);
  EXPECT_GT(medium.profile.sequential_windows, 0);
  EXPECT_GT(medium.profile.evictions, 0);
  EXPECT_EQ(roomy.profile.evictions, 0);
  EXPECT_GT(roomy.profile.cached_windows, 0);
  EXPECT_TRUE(roomy.plan.dataset_fits);
  EXPECT_LE(roomy.profile.bytes_read, ReadManifest(LocalFileSystem(), data).info.bytes);
}

TEST_F(TrainerTest, EveryBudgetFromTheLeastUpwardsIsEnough) {
  Use(RandomGraph({.nodes = 6000, .dim = 300, .split = 900}));
  options = {
      .model = {.fanout = {kAllNeighbours, 3, 9}, .hidden = 130}, .epochs = 1, .batch_size = 250};
  const uint64_t least = LeastMemory();
  std::set<std::string> digests;
  for (uint64_t extra = 0; extra < 64; extra += 1 + (extra / 2)) {
    digests.insert(TrainWith({.memory = least + MiB(extra)}).weights_digest);
  }
  EXPECT_EQ(digests.size(), 1);
}

TEST_F(TrainerTest, SumsThatDoNotFitAreDeferredAndGiveTheSameWeights) {
  PlainGraph graph = RandomGraph({.nodes = 1600, .dim = 1803, .split = 100, .weighted = true});
  using enum FeatureType;
  using enum ModelKind;
  for (const auto& [type, precision, kind] : {std::tuple(kF32, Precision::kFp32, kSage),
                                              {kF32, Precision::kBf16, kGin},
                                              {kF16, Precision::kBf16, kSage},
                                              {kF16, Precision::kFp32, kGcn}}) {
    SCOPED_TRACE(fmt::format("{} {} {}", Name(type), Name(precision), Name(kind)));
    RoundFeatures(graph, type);
    data += "+";
    Store(graph, data, {.type = type});
    options = {
        .model = {.kind = kind, .fanout = {5, 5, 5}, .hidden = 8, .layer_norm = kind == kGcn},
        .epochs = 1,
        .batch_size = 50,
        .precision = precision};
    const uint64_t least = LeastMemory();
    const TrainReport deferred = TrainWith({.memory = least});
    const TrainReport stored = TrainWith({.memory = MiB(128)});
    EXPECT_LT(deferred.plan.batch_bytes * 10, stored.plan.batch_bytes);
    EXPECT_LE(deferred.profile.peak_engine_bytes, least);
    EXPECT_EQ(deferred.weights_digest, stored.weights_digest);
    EXPECT_EQ(deferred.test_scores, stored.test_scores);
    EXPECT_EQ(deferred.profile.rows_per_batch, stored.profile.rows_per_batch);
  }
}

TEST_F(TrainerTest, RowsPerBatchCountsOnlyTrainingBatches) {
  Use(RandomGraph({.nodes = 20'000, .dim = 150, .split = 64}));
  options = {.model = {.fanout = {4, 4}, .hidden = 8}, .epochs = 1, .batch_size = 60};
  const TrainReport passed = TrainWith({.memory = LeastMemory()});
  ASSERT_GT(passed.plan.passes, 0);
  EXPECT_EQ(passed.profile.rows_per_batch, TrainWith().profile.rows_per_batch);
}

TEST_F(TrainerTest, NeitherTheReaderNorTheThreadsChangeTheWeightsButTheSeedAndPrecisionDo) {
  Use(RandomGraph({.nodes = 20'000, .dim = 150, .split = 1000}));
  options = {.model = {.fanout = {9, 9}, .hidden = 40}, .epochs = 2, .batch_size = 400};
  std::set<std::string> digests;
  for (const Precision precision : {Precision::kFp32, Precision::kBf16}) {
    options.precision = precision;
    const std::string digest = TrainWith({.threads = 1}).weights_digest;
    EXPECT_EQ(TrainWith({.threads = 5}).weights_digest, digest);
    for (const IoBackend io :
         {OpenReader(IoBackend::kAuto).reader->backend(), IoBackend::kPread, IoBackend::kMmap}) {
      const TrainReport report = TrainWith({.memory = LeastMemory({.io = io}), .io = io});
      EXPECT_EQ(report.profile.io, io);
      EXPECT_FALSE(report.plan.dataset_fits);
      EXPECT_EQ(report.weights_digest, digest);
    }
    digests.insert(digest);
  }
  options.seed = 1;
  digests.insert(TrainWith().weights_digest);
  EXPECT_EQ(digests.size(), 3);
}

// The batches and the model are large enough for every kernel, and Adam, to be shared out.
TEST_F(TrainerTest, ThirtyTwoThreadsGiveTheWeightsOfOne) {
  Use(RandomGraph({.nodes = 4000, .degree = 2, .dim = 260, .split = 1300, .weighted = true}));
  for (const auto& [kind, task] : {std::pair(ModelKind::kSage, Task::kNode),
                                   {ModelKind::kGat, Task::kNode},
                                   {ModelKind::kGcn, Task::kLink}}) {
    options = {.model = {.kind = kind, .fanout = {3, 3}, .hidden = 256},
               .epochs = 1,
               .batch_size = 1024,
               .task = task};
    const TrainReport one = TrainWith({.threads = 1});
    const TrainReport many = TrainWith({.threads = 32});
    EXPECT_EQ(many.weights_digest, one.weights_digest) << Name(kind);
    EXPECT_EQ(LossesOf(many), LossesOf(one));
    EXPECT_EQ(many.test_scores, one.test_scores);
  }
}

// One batch at a time is sampled, so that each of its hops is cut into tasks.
TEST_F(TrainerTest, ThreadsThatShareTheSamplingOfOneBatchGiveTheWeightsOfOne) {
  Use(RandomGraph({.nodes = 30'000, .degree = 10, .dim = 4, .split = 3000, .weighted = true}));
  for (const ModelKind kind : {ModelKind::kSage, ModelKind::kGcn}) {
    options = {
        .model = {.kind = kind, .fanout = {12, 6}, .hidden = 8}, .epochs = 1, .batch_size = 3000};
    const TrainReport many = TrainWith({.threads = 7});
    EXPECT_EQ(many.weights_digest, TrainWith({.threads = 1}).weights_digest) << Name(kind);
    const Profile& profile = many.profile;
    for (const Effort& stage :
         {profile.sampling_effort, profile.gather_effort, profile.compute_effort})
      EXPECT_GT(stage.work_seconds, stage.chain_seconds);
  }
}

TEST_F(TrainerTest, ResumesFromAStopAtAnyStageToTheSameResult) {
  Use(RandomGraph({}));
  const TrainReport unbroken = TrainWith();
  options.out = run;
  options.resume = true;
  TrainUntil("epoch 1/3", 0);
  TrainUntil("epoch 1/3", 3);
  EXPECT_EQ(ReadRunInfo(LocalFileSystem(), run).steps, 3);
  TrainUntil("validating", 32);
  TrainUntil("epoch 3/3", 5);
  EXPECT_EQ(ReadRunInfo(LocalFileSystem(), run).steps, 7 + 7 + 5);
  TrainUntil("testing", 16);
  EXPECT_FALSE(ReadRunInfo(LocalFileSystem(), run).finished);
  const TrainReport resumed = TrainWith();
  EXPECT_EQ(resumed.weights_digest, unbroken.weights_digest);
  EXPECT_EQ(LossesOf(resumed), LossesOf(unbroken));
  EXPECT_EQ(resumed.test, unbroken.test);
  EXPECT_TRUE(ReadRunInfo(LocalFileSystem(), run).finished);
}

TEST_F(TrainerTest, AFinishedRunTakesMoreEpochsButNoOtherChange) {
  Use(RandomGraph({}));
  const TrainReport longer = TrainWith();
  options.out = run;
  options.epochs = 2;
  TrainWith();
  EXPECT_THAT([&] { TrainWith(); }, FailsWith(ErrorKind::kUsage, "--resume"));
  options.resume = true;
  options.epochs = 3;
  EXPECT_EQ(TrainWith().weights_digest, longer.weights_digest);
  options.epochs = 2;
  EXPECT_THAT([&] { TrainWith(); }, FailsWith(ErrorKind::kUsage, "has reached epoch 3"));
  options.batch_size = 17;
  EXPECT_THAT([&] { TrainWith(); }, FailsWith(ErrorKind::kUsage, "--batch-size 16, not 17"));
  Use(RandomGraph({.seed = 1}));
  EXPECT_THAT([&] { TrainWith(); }, FailsWith(ErrorKind::kUsage, "other data"));
}

TEST_F(TrainerTest, PackingAndSlicingKeepTheWeightsInAnyBudgetAndScratchLimit) {
  Use(RandomGraph(
      {.nodes = 30'000, .degree = 10, .dim = 333, .split = 4800, .weighted = true}));  // 40 MB.
  options.epochs = 1;
  options.batch_size = 32;
  for (const auto& [kind, precision] : {std::pair(ModelKind::kSage, Precision::kBf16),
                                        {ModelKind::kGcn, Precision::kFp32},
                                        {ModelKind::kGat, Precision::kFp32}}) {
    options.model.kind = kind;
    options.precision = precision;
    options.inputs = kind == ModelKind::kGat ? Inputs::kBoth : Inputs::kFeatures;
    if (kind == ModelKind::kGat) options.learned.dim = 4;
    options.read_plan = ReadPlan::kPasses;
    const std::string digest = TrainWith().weights_digest;
    options.read_plan = ReadPlan::kPacked;
    const uint64_t least = LeastMemory();
    const TrainReport roomy =
        TrainWith({.memory = LeastMemory({.threads = 3}) + MiB(14), .threads = 3});
    const TrainReport tight =
        TrainWith({.memory = least + MiB(10), .io = IoBackend::kPread, .scratch_limit = MiB(12)});
    const TrainReport none = TrainWith({.memory = least + MiB(14), .scratch_limit = KiB(500)});
    for (const TrainReport& report : {roomy, tight, none}) EXPECT_EQ(report.weights_digest, digest);
    EXPECT_GT(roomy.profile.packed_windows, roomy.profile.packing_passes);
    EXPECT_GT(tight.profile.packing_passes, roomy.profile.packing_passes);
    EXPECT_LE(tight.plan.scratch_bytes, MiB(12));
    EXPECT_EQ(none.profile.packed_windows, 0);

    options.read_plan = ReadPlan::kSliced;
    const TrainReport sliced = TrainWith({.memory = least + MiB(6), .scratch_limit = MiB(50)});
    EXPECT_EQ(sliced.weights_digest, digest);
    EXPECT_GT(sliced.plan.slices, 1);
    EXPECT_GT(sliced.profile.packing_passes, 1);
    EXPECT_EQ(sliced.profile.windows, sliced.profile.packing_passes);  // A round is one window.
  }
}

// Batches differ in size, so a file is written over by shorter ones and by longer ones.
TEST_F(TrainerTest, SlicingWritesOverTheFilesOfEarlierRoundsWithinThePlannedSpace) {
  Use(RandomGraph({.nodes = 20'000, .degree = 3, .dim = 333, .split = 3210}));
  options.epochs = 2;
  options.batch_size = 32;
  const std::string digest = TrainWith().weights_digest;
  options.read_plan = ReadPlan::kSliced;
  const Sandbox sandbox({.memory = LeastMemory() + MiB(6)});
  const TrainReport sliced = Train(sandbox.resources, data, options);
  EXPECT_EQ(sliced.weights_digest, digest);
  EXPECT_GT(sliced.profile.packing_passes, 6);
  EXPECT_LE(sandbox.scratch.peak_bytes(), sliced.plan.scratch_bytes);
}

TEST_F(TrainerTest, ATableOnDiskTakesTheReadPlanThatIsAskedFor) {
  Use(RandomGraph({.nodes = 10'000, .dim = 500, .split = 1600}));
  options.epochs = 1;
  options.inputs = Inputs::kBoth;
  options.learned.dim = 16;
  options.table.memory = KiB(256);
  const SandboxOptions tight{.memory = LeastMemory() + MiB(10)};
  const TrainReport passed = TrainWith(tight);
  EXPECT_EQ(passed.table.home, TableHome::kDisk);
  EXPECT_EQ(passed.profile.packed_windows, 0);
  for (const ReadPlan plan : {ReadPlan::kPacked, ReadPlan::kSliced}) {
    options.read_plan = plan;
    const TrainReport report = TrainWith(tight);
    EXPECT_GT(report.profile.packed_windows, 0) << Name(plan);
    EXPECT_EQ(report.weights_digest, passed.weights_digest) << Name(plan);
  }
}

TEST_F(TrainerTest, AFailureWhilePackingOrSlicingEndsTheRunAndItResumes) {
  Use(RandomGraph({.nodes = 10'000, .dim = 500, .split = 1600}));
  options.epochs = 1;
  const std::string digest = TrainWith().weights_digest;
  options.out = run;
  options.resume = true;
  options.checkpoint_seconds = 0.02;
  SandboxOptions tight{.memory = LeastMemory() + MiB(10), .io = IoBackend::kPread};
  for (const int call : {100, 200, 400, 600, 101, 801, 1201, 1601}) {
    options.read_plan = call % 2 == 0 ? ReadPlan::kPacked : ReadPlan::kSliced;
    tight.scratch_limit = MiB(call % 2 == 0 ? 12 : 40);
    FaultyFileSystem disk(folder.path());
    disk.FailCall(call, EIO);
    SandboxOptions faulty = tight;
    faulty.fs = &disk;
    EXPECT_THAT([&] { TrainWith(faulty); }, FailsWith(ErrorKind::kSystem, "Input/output"));
    EXPECT_EQ(TrainWith(tight).weights_digest, digest);
    LocalFileSystem().Remove(run);
  }
}

TEST_F(TrainerTest, AFailureOfAnyFileCallAndThenAPowerCutLeavesARunThatResumes) {
  Use(RandomGraph({.nodes = 100, .split = 20}));
  options.epochs = 2;
  options.checkpoint_seconds = 0;
  const std::string digest = TrainWith().weights_digest;
  options.out = run;
  options.resume = true;
  std::set<uint64_t> resumed_at;
  for (int n = 0;; ++n) {
    SCOPED_TRACE(n);
    LocalFileSystem().Remove(run);
    FaultyFileSystem disk(folder.path());
    disk.FailCall(n / 2, n % 2 == 0 ? ENOSPC : EIO);
    bool finished = false;
    try {
      TrainWith({.io = IoBackend::kPread, .fs = &disk});
      finished = true;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr(n % 2 == 0 ? "No space left" : "Input/output"));
    }
    disk.LosePower();
    if (finished || IsRunFolder(LocalFileSystem(), run)) {
      VerifyRun(Sandbox().resources, run);
      EXPECT_TRUE(!finished || ReadRunInfo(LocalFileSystem(), run).finished);
    }
    const TrainReport report = TrainWith();
    ASSERT_EQ(report.weights_digest, digest);
    resumed_at.insert(report.resumed_at_step);
    if (!disk.fault_fired()) break;
  }
  EXPECT_THAT(resumed_at, testing::ElementsAre(0, 1, 2, 3, 4));
}

TEST_F(TrainerTest, ACheckpointDoesNotGrowWithTheEpochsBehindIt) {
  Use(RandomGraph({.nodes = 100, .split = 10}));
  options = {.model = {.fanout = {2}}, .epochs = 70, .out = run, .resume = true};
  const std::vector<double> first = LossesOf(TrainWith());
  const size_t bytes = ReadBytes(run / "checkpoint.safetensors").size();
  options.epochs = 200;
  const std::vector<double> all = LossesOf(TrainWith());
  EXPECT_LT(ReadBytes(run / "checkpoint.safetensors").size(), bytes + 500);
  EXPECT_EQ(std::vector(all.begin(), all.begin() + 70), first);
  EXPECT_EQ(LossesOf(ReadRunInfo(LocalFileSystem(), run).report), all);
  FlipBit(run / "history.jsonl", 9000);
  EXPECT_THAT([&] { VerifyRun(Sandbox().resources, run); },
              FailsWith(ErrorKind::kDamaged, "history.jsonl"));
}

TEST_F(TrainerTest, AFailureAndAPowerCutWhileTheHistoryGrowsLoseNoEpoch) {
  Use(RandomGraph({.nodes = 100, .split = 10}));
  const Path start = folder / "start";
  for (const uint32_t epochs : {64, 129}) {  // The history is first made, and first extended.
    options = {.model = {.fanout = {2}}, .epochs = epochs, .out = start, .resume = true};
    TrainWith();
    options.epochs = epochs + 2;
    options.out.clear();
    options.resume = false;
    const TrainReport unbroken = TrainWith();
    options.out = run;
    options.resume = true;
    for (int n = 0;; ++n) {
      SCOPED_TRACE(n);
      LocalFileSystem().Remove(run);
      std::filesystem::copy(start, run);
      FaultyFileSystem disk(folder.path());
      disk.FailCall(n, EIO);
      try {
        TrainWith({.io = IoBackend::kPread, .fs = &disk});
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), testing::HasSubstr("Input/output"));
      }
      disk.LosePower();
      const TrainReport report = TrainWith();
      ASSERT_EQ(LossesOf(report), LossesOf(unbroken));
      ASSERT_GE(report.resumed_at_step, epochs);
      if (!disk.fault_fired()) break;
    }
  }
}

TEST_F(TrainerTest, StopsEarlyAndTestsWithTheBestWeights) {
  Use(RandomGraph({}));
  options.epochs = 200;
  options.patience = 3;
  options.lr = 0.03;
  const TrainReport report = TrainWith();
  ASSERT_EQ(report.epochs.size(), report.best_epoch + 3);
  const auto best = std::ranges::max_element(report.epochs, {}, &EpochReport::valid);
  EXPECT_EQ(best - report.epochs.begin() + 1, report.best_epoch);
  EXPECT_GT(report.test, 0.5);  // Guessing gives 0.2.
  options.epochs = report.best_epoch;
  EXPECT_EQ(TrainWith().test, report.test);
}

TEST_F(TrainerTest, TrainsWithNoEdgesNoHeldOutNodesAndBatchesWithoutLabels) {
  PlainGraph graph = RandomGraph({});
  for (std::vector<NodeId>& list : graph.neighbours) list.clear();
  graph.valid.clear();
  graph.test.clear();
  Use(graph);
  options.batch_size = 1;
  const TrainReport report = TrainWith();
  EXPECT_LT(report.epochs.back().loss, report.epochs.front().loss);
  EXPECT_EQ(report.epochs.back().valid, std::nullopt);
  EXPECT_EQ(report.test, std::nullopt);
  EXPECT_EQ(report.best_epoch, 3);
}

TEST_F(TrainerTest, DivergenceStopsTheRunAndKeepsAGoodCheckpoint) {
  Use(RandomGraph({}));
  options.lr = 1e30;
  options.out = run;
  EXPECT_THAT([&] { TrainWith(); }, FailsWith(ErrorKind::kDiverged, "--lr"));
  EXPECT_EQ(VerifyRun(Sandbox().resources, run).files, 5);
  EXPECT_FALSE(ReadRunInfo(LocalFileSystem(), run).finished);
}

// The losses are read when a checkpoint is due, and otherwise only after this run has diverged.
TEST_F(TrainerTest, ADeviceThatRunsAheadKeepsALossThatIsNotFiniteFromEveryCheckpoint) {
  Use(RandomGraph({}));
  options.lr = 1e30;
  options.out = run;
  options.force = true;
  for (const auto& [seconds, good_steps] : {std::pair(1e-9, 1), {1e9, 0}}) {
    options.checkpoint_seconds = seconds;
    EXPECT_THAT([&] { Train(Sandbox().resources, data, options, Opener({Hardware::kEmulated})); },
                FailsWith(ErrorKind::kDiverged, "--lr"));
    EXPECT_EQ(ReadRunInfo(LocalFileSystem(), run).steps, good_steps);
  }
}

TEST_F(TrainerTest, TheHostWaitsForADeviceOnceInThirtyTwoStepsAndGetsTheSameLosses) {
  Use(RandomGraph({.nodes = 600, .degree = 1, .dim = 8, .split = 200}));
  for (const Task task : {Task::kNode, Task::kLink}) {
    options = {
        .model = {.fanout = {2, 2}, .hidden = 8}, .epochs = 1, .batch_size = 2, .task = task};
    if (task == Task::kLink) options.link.negatives = 4;
    const DeviceOptions device{Hardware::kEmulated};
    std::vector<uint64_t> waits;  // Before the first step, and after each.
    const auto count = [&](const Progress& progress) {
      if (progress.stage == "epoch 1/1") waits.push_back(device.counts->waits);
    };
    Sandbox sandbox;
    Monitor monitor({.progress = count});
    const TrainReport ahead =
        Train({LocalFileSystem(), sandbox.memory, sandbox.pool, sandbox.scratch, monitor}, data,
              options, Opener(device));
    ASSERT_GT(waits.size(), 96);
    for (size_t step = 32; step < waits.size(); ++step)
      ASSERT_LE(waits[step] - waits[step - 32], 1) << Name(task) << " at step " << step;
    EXPECT_GE(waits.back() - waits.front(), 2);

    options.checkpoint_seconds = 1e-9;
    const TrainReport in_step = Train(Sandbox().resources, data, options, Opener(device));
    EXPECT_EQ(LossesOf(ahead), LossesOf(in_step));
    EXPECT_EQ(ahead.weights_digest, in_step.weights_digest);
  }
}

TEST_F(TrainerTest, ASecondJobInTheSameFolderIsRefused) {
  Use(RandomGraph({}));
  options.out = run;
  TrainWith();
  const auto lock = LocalFileSystem().TryLock(run);
  for (const bool resume : {true, false}) {
    options.resume = resume;
    options.force = !resume;
    EXPECT_THAT([&] { TrainWith(); }, FailsWith(ErrorKind::kUsage, "another job"));
  }
}

TEST_F(TrainerTest, VerifyNamesAnyFileOfARunThatIsCutOrFlipped) {
  Use(RandomGraph({}));
  options.out = run;
  TrainWith();
  const Sandbox sandbox;
  const std::vector<std::string> names = LocalFileSystem().List(run);
  ASSERT_EQ(names.size(), 6);
  for (const std::string& name : names) {
    const std::string whole = ReadBytes(run / name);
    const auto verify = [&] { VerifyRun(sandbox.resources, run); };
    for (size_t offset = 0; offset < whole.size(); offset += 1 + (offset / 16)) {
      FlipBit(run / name, offset);
      ASSERT_THAT(verify, FailsWith(ErrorKind::kDamaged, name)) << offset;
      WriteBytes(run / name, whole.substr(0, offset));
      ASSERT_THAT(verify, FailsWith(ErrorKind::kDamaged, name)) << offset;
      WriteBytes(run / name, whole);
    }
  }
}

TEST_F(TrainerTest, LeavesTheHostsOpenMpSettingAlone) {
  Use(RandomGraph({}));
  omp_set_num_threads(7);
  for (const Hardware hardware : {Hardware::kCpu, Hardware::kEmulated})
    Train(Sandbox().resources, data, options, Opener({hardware}));
  EXPECT_EQ(omp_get_max_threads(), 7);
}

}  // namespace
}  // namespace sluice::test

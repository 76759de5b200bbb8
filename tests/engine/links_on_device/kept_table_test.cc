// A learned table that a device keeps: the same weights as from the host, with few waits.
#include <functional>

#include "engine/run/train_run.h"
#include "engine/train/trainer.h"
#include "tests/engine/test_devices.h"
#include "tests/support/plain_graph.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

class KeptTable : public OnHardware {
 protected:
  // The least budget is rounded up to a MiB, so the table is larger than that.
  KeptTable() { Store(RandomGraph({.nodes = 6000, .degree = 1, .dim = 3}), folder / "data"); }

  void OnLinks() {
    options.task = Task::kLink;
    options.batch_size = 1024;
    options.link = {.negatives = 8, .split_ratio = {0.99, 0.005, 0.005}};
  }

  // `watch` sees the progress, and returns whether to stop.
  TrainReport TrainOn(const DeviceOptions& device,
                      const std::function<bool(const Progress&)>& watch = {}) const {
    Sandbox sandbox;
    const auto report = [&](const Progress& progress) {
      if (watch && watch(progress)) sandbox.stop.request_stop();
    };
    Monitor monitor({.progress = report, .stop = sandbox.stop.get_token()});
    return Train({LocalFileSystem(), sandbox.memory, sandbox.pool, sandbox.scratch, monitor},
                 folder / "data", options, Opener(device));
  }

  DeviceOptions Roomy() const { return {GetParam(), 1, MiB(128)}; }
  DeviceOptions Least() {
    options.dry_run = true;
    const uint64_t least = TrainOn(Roomy()).plan.minimum_device_memory;
    options.dry_run = false;
    return {GetParam(), 1, least};
  }

  void ExpectTheSameFromTheHost() {
    const TrainReport kept = TrainOn(Roomy());
    const TrainReport sent = TrainOn(Least());
    EXPECT_TRUE(kept.plan.device_samples);
    EXPECT_FALSE(sent.plan.device_samples);
    EXPECT_EQ(kept.plan.minimum_device_memory, sent.plan.minimum_device_memory);
    EXPECT_EQ(kept.weights_digest, sent.weights_digest);
    EXPECT_EQ(kept.epochs.back().loss, sent.epochs.back().loss);
    EXPECT_EQ(kept.epochs.back().valid, sent.epochs.back().valid);
    EXPECT_EQ(kept.test_scores, sent.test_scores);
    EXPECT_NEAR(kept.epochs.back().loss, TrainOn({}).epochs.back().loss, 1e-3);
  }

  TempFolder folder;
  TrainOptions options{.model = {.fanout = {2}, .hidden = 8},
                       .epochs = 2,
                       .batch_size = 25,
                       .inputs = Inputs::kLearned,
                       .learned = {.dim = 45}};
};

// Validation meets rows that were never trained, and the test reads the best epoch's vectors.
TEST_P(KeptTable, GivesTheWeightsOfATableOnTheHostWithEveryOptimiser) {
  for (const Optimiser optimiser : {Optimiser::kSgd, Optimiser::kMomentum, Optimiser::kAdagrad}) {
    SCOPED_TRACE(Name(optimiser));
    options.learned.optimiser = optimiser;
    options.inputs = optimiser == Optimiser::kMomentum ? Inputs::kBoth : Inputs::kLearned;
    ExpectTheSameFromTheHost();
  }
}

TEST_P(KeptTable, GivesTheSameScoresOfLinksWithAndWithoutAnEncoder) {
  OnLinks();
  options.epochs = 1;
  for (const ModelKind kind : {ModelKind::kNone, ModelKind::kGcn}) {
    SCOPED_TRACE(Name(kind));
    options.model.kind = kind;
    ExpectTheSameFromTheHost();
  }
}

TEST_P(KeptTable, ServesBatchesThatTheHostSamples) {
  options.inputs = Inputs::kBoth;
  Store(RandomGraph({.nodes = 6000, .degree = 1, .dim = 300}), folder / "data");
  options.read_plan = ReadPlan::kPacked;  // The device may then sample only if it keeps every row.
  DeviceOptions device = Least();
  const TrainReport sent = TrainOn(device);
  const uint64_t read_back = device.counts->bytes_read.exchange(0);
  device.budget += MiB(2);
  const TrainReport kept = TrainOn(device);
  EXPECT_FALSE(kept.plan.device_samples);
  EXPECT_TRUE(GetParam() == Hardware::kGpu ||
              device.counts->bytes_read > read_back + kept.table.bytes);
  EXPECT_EQ(kept.weights_digest, sent.weights_digest);
  EXPECT_EQ(kept.test_scores, sent.test_scores);
}

TEST_P(KeptTable, IsSavedWithinAnEpochAndResumedInEitherPlace) {
  const std::string whole = TrainOn(Roomy()).weights_digest;
  const DeviceOptions least = Least();
  options.out = folder / "run";
  options.resume = true;
  for (const auto& [device, stage] : {std::pair(Roomy(), "epoch 1/2"), {least, "epoch 2/2"}}) {
    const auto stop = [&](const Progress& now) { return now.stage == stage && now.done == 2; };
    EXPECT_THAT([&] { TrainOn(device, stop); }, FailsWith(ErrorKind::kInterrupted, "--resume"));
  }
  const TrainReport resumed = TrainOn(Roomy());
  EXPECT_GT(resumed.resumed_at_step, 4);
  EXPECT_EQ(resumed.weights_digest, whole);
}

// The second step's loss is not finite. Without a checkpoint, it is read only after a stop.
TEST_P(KeptTable, ALossThatIsNotFiniteReachesNoCheckpoint) {
  options.lr = options.learned.lr = 1e30;
  options.model.fanout = {2, 2};
  options.out = folder / "run";
  options.force = true;
  for (const auto& [seconds, good_steps] : {std::pair(1e-9, 1), {1e9, 0}}) {
    options.checkpoint_seconds = seconds;
    const auto stop = [](const Progress& now) { return now.stage == "epoch 1/2" && now.done == 3; };
    EXPECT_THAT([&] { TrainOn(Roomy(), stop); }, FailsWith(ErrorKind::kDiverged, "--table-lr"));
    EXPECT_EQ(ReadRunInfo(LocalFileSystem(), options.out).steps, good_steps);
  }
}

INSTANTIATE_TEST_SUITE_P(, KeptTable, testing::Values(Hardware::kEmulated, Hardware::kGpu), NameOf);

using CountedTable = KeptTable;

TEST_P(CountedTable, StepsMoveNoRowsAndAreWaitedForOnceInALookahead) {
  OnLinks();
  options.model.kind = ModelKind::kNone;
  options.batch_size = 16;
  const DeviceOptions device = Roomy();
  std::vector<uint64_t> waits;
  std::vector<uint64_t> bytes;
  const auto count = [&](const Progress& now) {
    if (now.stage != "epoch 1/2" || now.done == 0) return false;
    waits.push_back(device.counts->waits);
    bytes.push_back(device.counts->bytes_sent + device.counts->bytes_read);
    return now.done == 130;
  };
  EXPECT_THAT([&] { TrainOn(device, count); }, testing::Throws<Error>());
  ASSERT_EQ(waits.size(), 130);
  EXPECT_LE(waits.back() - waits.front(), 2);
  EXPECT_GT(device.counts->replays, 100);
  // A step's rows are 7 KiB. Its seeds, its hidden edges and the lists of its loss are under 2.
  EXPECT_LT((bytes.back() - bytes.front()) / bytes.size(), KiB(2));
}

INSTANTIATE_TEST_SUITE_P(, CountedTable, testing::Values(Hardware::kEmulated), NameOf);

}  // namespace
}  // namespace sluice::test

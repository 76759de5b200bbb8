// Training with `--sync mixed` on each kind of device: what may change the weights, and what may
// not.
#include <set>

#include "engine/partition/partition.h"
#include "engine/rows/row_shelf.h"
#include "engine/run/train_run.h"
#include "engine/train/trainer.h"
#include "tests/engine/batches.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// A ring on which each node also hears from one of a few hubs, so halos are small and overlap.
PlainGraph RingWithHubs(const GraphOptions& options) {
  PlainGraph graph = RandomGraph(options);
  const size_t nodes = options.nodes;
  for (size_t node = 0; node < nodes; ++node) {
    const std::set<NodeId> sources = {(node + 1) % nodes, (node + 3) % nodes,
                                      (node + nodes - 2) % nodes, (node % 40 * (nodes / 40)) + 7};
    graph.neighbours[node].assign(sources.begin(), sources.end());
    std::erase(graph.neighbours[node], node);
    if (!options.weighted) continue;
    graph.weights[node].clear();
    for (const NodeId source : graph.neighbours[node])
      graph.weights[node].push_back(static_cast<float>(1 + ((node + source) % 5)));
  }
  return graph;
}

class Mixing : public OnHardware {
 protected:
  void Use(const PlainGraph& graph, uint32_t parts, bool halo_rows = false) {
    Store(graph, folder / "whole");
    Partition(Sandbox().resources, folder / "whole",
              {.parts = parts, .out = data, .halo_rows = halo_rows, .force = true});
  }

  // Its features are 12 MB, in 48 parts.
  void UseRing(bool halo_rows) {
    PlainGraph graph = RingWithHubs({.nodes = 6000, .dim = 500, .split = 1200, .weighted = true});
    graph.valid.resize(50);
    graph.test.resize(50);
    Use(graph, 48, halo_rows);
    options.mix = 4;
  }

  // `watch` sees the progress, and returns whether to stop.
  TrainReport TrainOn(size_t count = 1, uint64_t budget = 0,
                      const std::function<bool(const Progress&)>& watch = {}) const {
    Sandbox sandbox({.memory = host_memory});
    const auto report = [&](const Progress& progress) {
      if (watch && watch(progress)) sandbox.stop.request_stop();
    };
    Monitor monitor({.progress = report, .stop = sandbox.stop.get_token()});
    return Train({LocalFileSystem(), sandbox.memory, sandbox.pool, sandbox.scratch, monitor}, data,
                 options, Opener({GetParam(), count, budget}));
  }

  TrainReport DryRun(size_t count, uint64_t budget) {
    options.dry_run = true;
    TrainReport report = TrainOn(count, budget);
    options.dry_run = false;
    return report;
  }

  // Leaves the host too little for a whole epoch's batches, which one pass would otherwise serve.
  void LimitHost(size_t count, uint64_t budget) {
    host_memory = MiB(256);
    host_memory = DryRun(count, budget).plan.minimum_memory + (count * MiB(8));
  }

  // The least budget of a device at which the parts stay on it.
  uint64_t LeastForShelves(size_t count) {
    uint64_t budget = DryRun(count, MiB(64)).plan.minimum_device_memory;
    for (; budget < MiB(32); budget += MiB(1)) {
      LimitHost(count, budget);
      if (DryRun(count, budget).plan.mix_fits) break;
    }
    return budget;
  }

  // Trains with every row on the device, and from shelves.
  void ExpectTheSameFromShelves(size_t count = 1) {
    host_memory = MiB(256);
    const TrainReport roomy = TrainOn(count, MiB(64));
    EXPECT_EQ(roomy.profile.parts_paged, 0);
    const uint64_t enough = LeastForShelves(count);
    // The plan for links rests on an estimate of each part's, so its least budget may fall short.
    const uint64_t margin = options.task == Task::kLink ? MiB(1) : 0;
    for (const uint64_t budget : {enough + margin, enough + MiB(3)}) {
      LimitHost(count, budget);
      const TrainReport paged = TrainOn(count, budget);
      EXPECT_TRUE(paged.plan.mix_fits) << budget;
      EXPECT_EQ(paged.weights_digest, roomy.weights_digest);
      EXPECT_EQ(paged.epochs.back().loss, roomy.epochs.back().loss);
      EXPECT_EQ(paged.test, roomy.test);
      EXPECT_LE(paged.profile.peak_device_bytes, budget);
      EXPECT_EQ(paged.plan.device_samples, GetParam() != Hardware::kCpu);
      // A slot may come back to its first part, and shares that with the slot before.
      EXPECT_THAT(paged.profile.parts_paged / paged.epochs.size(),
                  testing::AllOf(testing::Ge(48), testing::Le(48 + (2 * 4))));
    }
  }

  TempFolder folder;
  Path data = folder / "data";
  uint64_t host_memory = MiB(256);
  TrainOptions options{.model = {.fanout = {3, 3}, .hidden = 16},
                       .epochs = 2,
                       .batch_size = 24,
                       .strategy = Strategy::kPartition};
};

// One layer sees no further than the halo. With whole neighbourhoods and one step in an epoch, the
// replicas' sum is then the gradient of all the training nodes, however they are grouped.
TEST_P(Mixing, ReplicasAddUpToTheGradientOfTheWholeBatch) {
  Use(RandomGraph({.nodes = 2000, .split = 300, .weighted = true}), 12);
  for (const ModelKind kind : {ModelKind::kSage, ModelKind::kGcn}) {
    options = {.model = {.kind = kind, .fanout = {kAllNeighbours}, .dropout = 0},
               .epochs = 6,
               .batch_size = 300,
               .lr = 0.05,
               .class_weights = {.balanced = true}};
    const TrainReport exact = TrainOn();
    options.strategy = Strategy::kPartition;
    for (const uint32_t mix : {1, 5, 0}) {
      options.mix = mix;
      const TrainReport mixed = TrainOn();
      for (size_t i = 0; i < 6; ++i) EXPECT_NEAR(mixed.epochs[i].loss, exact.epochs[i].loss, 1e-5);
    }
  }
}

TEST_P(Mixing, OneTwoAndFourDevicesGiveTheSameWeightsAndTheSettingsDoNot) {
  Use(RandomGraph({.nodes = 2000, .split = 200}), 8);
  options.model.kind = ModelKind::kGcn;
  options.sync = Sync::kMixed;
  std::set<std::string> digests;
  for (const auto& [mix, every] : {std::pair(0, 0), {1, 0}, {3, 0}, {0, 4}}) {
    options.mix = mix;
    options.sync_every = every;
    const TrainReport one = TrainOn();
    for (const size_t count : {Several(2), Several(4)}) {
      if (4 % count != 0) continue;
      const TrainReport several = TrainOn(count);
      EXPECT_EQ(several.weights_digest, one.weights_digest);
      EXPECT_EQ(several.test, one.test);
    }
    digests.insert(one.weights_digest);
  }
  EXPECT_EQ(digests.size(), 4);
}

TEST_P(Mixing, ReplicasThatTrainApartLearnAndResumeFromTheEndOfARound) {
  Use(RandomGraph({.nodes = 2000, .split = 400}), 8);
  options.sync = Sync::kMixed;
  options.sync_every = 5;
  options.epochs = 4;
  options.lr = 0.02;
  const TrainReport unbroken = TrainOn(Several(3));
  EXPECT_GT(unbroken.test, 0.7);
  options.out = folder / "run";
  options.resume = true;
  const auto at_step_8 = [](const Progress& now) {
    return now.stage == "epoch 1/4" && now.done == 8;
  };
  EXPECT_THAT([&] { TrainOn(Several(3), 0, at_step_8); },
              FailsWith(ErrorKind::kInterrupted, "after step 5"));
  const TrainReport resumed = TrainOn(Several(3));
  EXPECT_EQ(resumed.weights_digest, unbroken.weights_digest);
  EXPECT_EQ(resumed.epochs[0].loss, unbroken.epochs[0].loss);
}

TEST_P(Mixing, ShelvesGiveTheWeightsThatKeptRowsDo) {
  UseRing(/*halo_rows=*/false);
  for (const ModelKind kind : {ModelKind::kSage, ModelKind::kGcn, ModelKind::kGat}) {
    options.model.kind = kind;
    ExpectTheSameFromShelves();
  }
}

TEST_P(Mixing, SeveralDevicesEachPageTheirOwnPartsFromCopiesOfTheHalos) {
  UseRing(/*halo_rows=*/true);
  options.precision = Precision::kBf16;
  options.model.fanout = {3, 2, 2};
  ExpectTheSameFromShelves(Several(2));
}

TEST_P(Mixing, LinksTrainFromShelves) {
  UseRing(/*halo_rows=*/true);
  options.task = Task::kLink;
  options.epochs = 1;
  options.batch_size = 64;
  options.model.fanout = {2};
  options.link = {.negatives = 8, .split_ratio = {0.5, 0.001, 0.499}, .eval_links = 50};
  ExpectTheSameFromShelves();
}

TEST_P(Mixing, WithNoRoomForThePartsOfAStepTheRowsPassAsForExact) {
  UseRing(/*halo_rows=*/false);
  options.mix = 0;
  options.model.kind = ModelKind::kGcn;
  const TrainReport roomy = TrainOn(1, MiB(128));
  const uint64_t least = roomy.plan.minimum_device_memory;
  const TrainReport some = TrainOn(1, least + MiB(5));
  host_memory = DryRun(1, least).plan.minimum_memory;
  for (const TrainReport& report : {some, TrainOn(1, least)}) {
    EXPECT_FALSE(report.plan.mix_fits);
    EXPECT_EQ(report.weights_digest, roomy.weights_digest);
  }
}

TEST_P(Mixing, ARunFromShelvesResumesAtAnotherBudget) {
  UseRing(/*halo_rows=*/false);
  const std::string digest = TrainOn().weights_digest;
  const uint64_t enough = LeastForShelves(1);
  options.out = folder / "run";
  options.resume = true;
  for (const uint64_t step : {7, 30}) {
    const auto there = [&](const Progress& now) { return now.done == step; };
    EXPECT_THAT([&] { TrainOn(1, enough, there); }, FailsWith(ErrorKind::kInterrupted, "--resume"));
  }
  EXPECT_TRUE(DryRun(1, enough).plan.mix_fits);
  host_memory = MiB(256);
  EXPECT_EQ(TrainOn().weights_digest, digest);
}

SLUICE_ON_ALL_HARDWARE(Mixing);

using MixingOnCpu = Mixing;

TEST_P(MixingOnCpu, OnlyThePartsOfABatchsSeedsHaveNeighbours) {
  Use(RandomGraph({.nodes = 2000, .split = 400}), 16);
  Sandbox sandbox;
  OpenGraph open(sandbox.resources, data);
  const PartLayout layout{StoredParts(sandbox.memory, open.dataset)};
  const auto part_of = [&](NodeId node) {
    return *std::ranges::upper_bound(layout.first_node, node);
  };
  BatchSpec all = open.Spec(2000, {kAllNeighbours});
  all.seeds = nullptr;
  all.chosen = {0, 2000};
  const Hop lists = open.Sample(all, {0, 1}).front().hops.front();

  const PartOrder order(layout, 20, 3, RandomKey(0));
  BatchSpec spec = open.Spec(20, {kAllNeighbours, kAllNeighbours});
  spec.order = &order;
  std::array<int, 2> seen{};
  for (const PlainBatch& batch : open.Sample(spec, {0, spec.batches()})) {
    std::set<uint64_t> parts;
    for (const NodeId seed : batch.seeds) parts.insert(part_of(seed));
    for (const auto& [node, neighbours] : batch.hops.back()) {
      const bool listed = parts.contains(part_of(node));
      ASSERT_EQ(neighbours, listed ? lists.at(node) : std::vector<NodeId>());
      ++seen[listed ? 1 : 0];
    }
  }
  EXPECT_THAT(seen, testing::Each(testing::Gt(400)));
}

TEST_P(MixingOnCpu, AShelfReadsOnlyTheRowsThatItLacks) {
  UseRing(/*halo_rows=*/false);
  Sandbox sandbox;
  OpenGraph open(sandbox.resources, data);
  const StoredParts parts(sandbox.memory, open.dataset);
  const PartSource source{open.dataset, parts, {open.dataset.features(), {.dim = 500}, false}};
  const Devices devices = Opener({GetParam()})(sandbox.resources);
  Uploader uploader(sandbox.memory, devices.first());
  RowShelf shelf(sandbox.memory, source, devices.first(), 600);
  std::map<NodeId, int> halos;
  uint64_t read = 0;
  uint64_t wanted = 0;
  for (uint32_t part = 0; part < parts.size(); ++part) {
    for (const NodeId node : parts.ReadHalo(open.scanner, part)) ++halos[node];
    const RowShelf::Delivery delivery = shelf.Read(open.scanner, uploader, part);
    shelf.Shelve(delivery);
    shelf.Unpin(delivery.pinned.span());
    read += delivery.count;
    wanted += source.rows(part);
  }
  // The hubs stay, though the shelf has room for only a tenth of the rows.
  uint64_t repeats = 0;
  for (const auto& [node, count] : halos) repeats += count > 24 ? count - 1 : 0;
  EXPECT_GT(repeats, 1000);
  EXPECT_LE(read, wanted - repeats);
  EXPECT_GE(read, 6000);
}

TEST_P(MixingOnCpu, ATableOnDiskIsBorrowedBySlicesToTheSameWeights) {
  Use(RingWithHubs({.nodes = 6000, .dim = 3, .split = 2000}), 48);
  options.mix = 4;
  options.inputs = Inputs::kLearned;
  options.learned.dim = 240;  // A row takes 1 KiB with its optimiser's state.
  options.epochs = 1;
  const TrainReport in_memory = TrainOn();
  options.table.memory = MiB(2);
  const TrainReport by_parts = TrainOn();
  EXPECT_EQ(by_parts.table.home, TableHome::kDisk);
  EXPECT_EQ(by_parts.weights_digest, in_memory.weights_digest);
  EXPECT_EQ(by_parts.test, in_memory.test);
  options.strategy = Strategy::kExact;
  options.mix = 0;
  EXPECT_LT(2 * by_parts.table.bytes_written, TrainOn().table.bytes_written);
}

TEST_P(MixingOnCpu, ADryRunAdvisesPartsOnlyWhereTheyReadMuchLess) {
  PlainGraph graph = RingWithHubs({.nodes = 12'000, .dim = 1000, .split = 3900});
  // The estimates are of training, so evaluation is given little to read.
  graph.valid.resize(10);
  graph.test.resize(10);
  Use(graph, 64);
  options.mix = 2;
  options.epochs = 1;
  options.read_plan = ReadPlan::kPasses;
  const auto advice = [&] {
    return DryRun(1, 0).suits.value_or(StrategyAdvice{Strategy::kPushPull}).strategy;
  };
  EXPECT_EQ(advice(), Strategy::kExact);
  host_memory = DryRun(1, 0).plan.minimum_memory + MiB(16);
  EXPECT_EQ(advice(), Strategy::kPartition);
  const TrainReport parts = TrainOn();
  options.mix = 64;
  EXPECT_EQ(advice(), Strategy::kExact);
  options.strategy = Strategy::kExact;
  options.mix = 0;
  EXPECT_LT(2 * parts.profile.bytes_read, TrainOn().profile.bytes_read);
}

INSTANTIATE_TEST_SUITE_P(, MixingOnCpu, testing::Values(Hardware::kCpu), NameOf);

}  // namespace
}  // namespace sluice::test

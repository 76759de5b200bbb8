#include <hwy/base.h>

#include <cstring>
#include <set>
#include <stdexcept>

#include "engine/nn/batch_input.h"
#include "engine/rows/pass_times.h"
#include "tests/engine/batches.h"
#include "tests/engine/on_device/fetch.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

void ExpectRows(const PlainGraph& graph, const Hop& hop, Device& device, const ModelInput& input) {
  const Accumulators& gathered = input.gathered;
  ASSERT_EQ(gathered.rows, hop.size());
  const std::vector<std::byte> all =
      Fetch(device, gathered.data, gathered.rows * gathered.row_bytes());
  const std::vector<float> normalisers = Fetch(device, input.normalisers, gathered.rows);
  size_t row = 0;
  for (const auto& [node, sample] : hop) {
    const auto* sums = reinterpret_cast<const float*>(&all[row * gathered.row_bytes()]);
    const auto* narrow = reinterpret_cast<const hwy::bfloat16_t*>(sums + graph.dim);
    ASSERT_EQ(normalisers[row++], sample.empty() ? 0 : 1 / static_cast<float>(sample.size()));
    for (size_t column = 0; column < graph.dim; ++column) {
      float sum = 0;
      for (const NodeId neighbour : sample) sum += graph.features[(neighbour * graph.dim) + column];
      ASSERT_TRUE(sample.empty() || sums[column] == sum) << "node " << node << " column " << column;
      const float root = graph.features[(node * graph.dim) + column];
      if (!gathered.narrow) {
        ASSERT_EQ(sums[graph.dim + column], root);
      } else {
        ASSERT_EQ(hwy::F32FromBF16(narrow[column]), hwy::F32FromBF16(hwy::BF16FromF32(root)));
      }
    }
  }
}

struct LoaderCase {
  uint32_t dim;
  size_t nodes;
  FeatureType type;
  Precision precision;
  int threads;
};

void ExpectSumsAndRoots(const LoaderCase& c, Hardware hardware) {
  SCOPED_TRACE(c.dim);
  PlainGraph graph = RandomGraph({.nodes = c.nodes, .dim = c.dim, .split = 40});
  const Sandbox sandbox({.threads = c.threads});
  Store(graph, sandbox.folder.path(), {.type = c.type});
  const bool rounds = c.type == FeatureType::kF32 && c.precision == Precision::kBf16;
  RoundFeatures(graph, rounds ? FeatureType::kBf16 : c.type);
  OpenGraph open(sandbox.resources, sandbox.folder.path());
  const BatchSpec spec = open.Spec(16, {3, 6});
  const std::vector<PlainBatch> expected = open.Sample(spec, {0, spec.batches()});
  const Devices devices = Opener({hardware})(sandbox.resources);
  size_t next = 0;
  std::vector<size_t> distinct;
  const auto check = [&](const Batch& batch) {
    ASSERT_EQ(batch.index, next);
    const PlainBatch& plain = expected.at(next++);
    ExpectRows(graph, plain.hops.back(), devices.first(), ModelInputOf(batch));
    const auto* labels = reinterpret_cast<const int32_t*>(batch.seeds.labels.data());
    for (size_t i = 0; i < plain.seeds.size(); ++i) {
      EXPECT_EQ(labels[batch.seeds.rows[i]], graph.labels[plain.seeds[i]]);
    }
    std::set<NodeId> rows;
    for (const auto& [node, sample] : plain.hops.back()) {
      rows.insert(node);
      rows.insert(sample.begin(), sample.end());
    }
    distinct.push_back(rows.size());
  };
  for (const double kept : {1.0, 0.4, 0.0}) {
    next = 0;
    distinct.clear();
    const Profile profile =
        open.Load(spec, {.dim = c.dim, .roots = true, .narrow = c.precision == Precision::kBf16},
                  devices, kept, check);
    ASSERT_EQ(next, 3);
    EXPECT_EQ(profile.cached_windows, kept == 1 ? profile.windows : 0);
    EXPECT_EQ(profile.uploaded_bytes > 0, hardware != Hardware::kCpu);
    std::ranges::sort(distinct);
    EXPECT_EQ(profile.rows_per_batch, distinct[1]);
  }
}

using LoaderRows = OnHardware;

// The files span several chunks, and no row size divides a block, so rows cross every kind of edge.
TEST_P(LoaderRows, AreTheSumsAndRootsOfTheSampledNodesWhereverTheRowsAre) {
  ExpectSumsAndRoots({1, 300, FeatureType::kF32, Precision::kBf16, 1}, GetParam());
  ExpectSumsAndRoots({37, 40'000, FeatureType::kF32, Precision::kFp32, 2}, GetParam());
  ExpectSumsAndRoots({333, 9000, FeatureType::kF16, Precision::kBf16, 3}, GetParam());
  ExpectSumsAndRoots({333, 9000, FeatureType::kBf16, Precision::kFp32, 7}, GetParam());
  ExpectSumsAndRoots({5001, 700, FeatureType::kF32, Precision::kBf16, 2}, GetParam());
}

SLUICE_ON_ALL_HARDWARE(LoaderRows);

class LoaderFaults : public OnHardware {
 protected:
  LoaderFaults() { Store(RandomGraph({.nodes = 4000, .dim = 500, .split = 400}), folder.path()); }

  TempFolder folder;
  Sandbox sandbox{{.memory = MiB(32)}};
  Accumulators input{.dim = 500, .roots = true};
};

TEST_P(LoaderFaults, AnErrorInComputeStopsTheOtherThreadsAndFreesEverything) {
  const OpenGraph open(sandbox.resources, folder.path());
  const Devices devices = Opener({GetParam()})(sandbox.resources);
  const uint64_t before = sandbox.memory.stats().working;
  const uint64_t on_device = devices.first().memory().stats().working;
  const auto fail = [](const Batch&) { throw std::runtime_error("compute failed"); };
  EXPECT_THROW(open.Load(open.Spec(8, {5, 5}), input, devices, 0.5, fail), std::runtime_error);
  EXPECT_EQ(sandbox.memory.stats().working, before);
  EXPECT_EQ(devices.first().memory().stats().working, on_device);
}

TEST_P(LoaderFaults, ADamagedRowNeverReachesCompute) {
  FlipBit(folder / "features.bin", 2001);  // In the hub's row.
  const OpenGraph open(sandbox.resources, folder.path());
  const Devices devices = Opener({GetParam()})(sandbox.resources);
  const auto consume = [](const Batch&) { ADD_FAILURE(); };
  for (const double kept : {0, 1}) {
    EXPECT_THAT([&] { open.Load(open.Spec(400, {1}), input, devices, kept, consume); },
                FailsWith(ErrorKind::kDamaged, "features.bin"));
  }
}

SLUICE_ON_ALL_HARDWARE(LoaderFaults);

TEST(Loader, ASequelSharesTheLastPassAndHasTheBatchesThatItWouldAlone) {
  const Sandbox sandbox;
  Store(RandomGraph({.nodes = 3000, .dim = 100, .split = 80}), sandbox.folder.path());
  const OpenGraph open(sandbox.resources, sandbox.folder.path());
  const Devices cpu = OpenCpu(sandbox.resources);
  const BatchSpec first = open.Spec(8, {3, 3});
  const BatchSpec sequel = open.Spec(8, {3, 3}, /*seed=*/1);
  LoaderPlan plan = PlanLoader(sandbox.resources, open.dataset, cpu.list,
                               {.hops = BoundHops(open.dataset.edges().degrees, 8, first.hops),
                                .input = {.dim = 100, .roots = true},
                                .batches = first.batches(),
                                .features = SampledJob::Features::kPassed});
  plan.window.most_batches = 6;
  plan.window.lookahead = 5;
  const auto load = [&](bool shares) {
    Loader loader(sandbox.resources, open.dataset, cpu.list, plan);
    std::vector<std::vector<NodeId>> frontiers;
    std::vector<float> roots;
    const auto keep = [&](std::span<const Batch> batches) {
      const Accumulators& sums = batches.front().input().sums;
      frontiers.emplace_back(batches.front().frontier.begin(), batches.front().frontier.end());
      roots.push_back(reinterpret_cast<const float*>(sums.data)[(2 * sums.dim * sums.rows) - 1]);
    };
    Profile profile;
    for (int epoch = 0; epoch < 2; ++epoch) {
      if (shares) loader.Expect(sequel);
      loader.Run(first, 2, profile, keep);
      EXPECT_EQ(frontiers.size(), (18 * epoch) + 8);
      loader.Run(sequel, 0, profile, keep);
    }
    loader.Record(profile);
    EXPECT_EQ(profile.windows, shares ? 6 : 8);
    return std::pair(frontiers, roots);
  };
  EXPECT_TRUE(load(true) == load(false));
}

TEST(PassTimes, OneStallOfTheDiskIsForgotten) {
  PassTimes smooth;
  smooth.Add(1, 0.5, 20);
  EXPECT_DOUBLE_EQ(smooth.Share(0.15), 0.8);
  for (const int stalled_pass : {0, 1}) {
    PassTimes times;
    for (const int pass : {0, 1}) {
      const double stall = pass == stalled_pass ? 5 : 0;
      times.Add(1 + stall, 0.5 + stall, 20);
    }
    times.Add(0.1, 0, 1);
    EXPECT_EQ(times.Share(0.15), smooth.Share(0.15));
  }
}

TEST(RoundThread, AFailedDeliveryReachesTheConsumerWhileTheLoopIsBusy) {
  BatchQueue queue(MiB(1));
  Profile profile;
  RoundThread thread({queue, {}, profile});
  thread.Start([](const BatchSink& sink) { sink.Acquire(MiB(2)); });
  EXPECT_THAT([&] { queue.Pop(); }, FailsWith(ErrorKind::kBudget, "were planned"));
  Semaphore scratch(1);
  const Permit all = scratch.Acquire(1, {});
  EXPECT_THAT([&] { thread.Acquire(scratch, 1); }, FailsWith(ErrorKind::kBudget, "were planned"));
}

}  // namespace
}  // namespace sluice::test

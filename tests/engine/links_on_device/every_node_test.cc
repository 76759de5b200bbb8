// Predicting every node on a device: the host's sums to the bit, at any budget, with few waits.
#include <algorithm>
#include <bit>
#include <set>

#include "engine/infer/device_sums.h"
#include "engine/infer/neighbour_sums.h"
#include "engine/infer/predict.h"
#include "engine/sample/norms.h"
#include "engine/train/trainer.h"
#include "tests/engine/batches.h"
#include "tests/engine/on_device/fetch.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// The bits of each node's normaliser, and of its sums unless that is 0.
template <typename Sums>
std::vector<uint32_t> BitsOfAll(Device& device, Sums& sums, uint64_t nodes, Profile& profile) {
  std::vector<uint32_t> bits;
  for (Range run; run.end < nodes;) {
    run = sums.Load(run.end, profile);
    const Columns made = sums.Sums(0);
    const std::vector<float> normalisers = Fetch(device, made.normalisers, run.size());
    const std::vector<uint32_t> values =
        Fetch(device, reinterpret_cast<const uint32_t*>(made.data), run.size() * made.count);
    for (size_t i = 0; i < run.size(); ++i) {
      bits.push_back(std::bit_cast<uint32_t>(normalisers[i]));
      if (normalisers[i] != 0)
        std::copy_n(&values[i * made.count], made.count, std::back_inserter(bits));
    }
  }
  return bits;
}

class EveryNode : public OnHardware {
 protected:
  // Runs of 64 nodes or more, with room for that many bytes beyond the least.
  static SumsCapacity CapacityOf(const Graph& graph, const SumsCapacity::Cost& cost,
                                 uint64_t more) {
    return {graph.info(), 64, cost, SumsCapacity::LeastBytes(64, cost) + more};
  }

  std::vector<uint32_t> SumOnDevice(OpenGraph& open, const Aggregation& aggregation,
                                    const Column& norms, uint64_t more, bool keeps) {
    const Column& table = open.dataset.features();
    const auto cost = DeviceSums::CostOf(open.dataset, table.width, aggregation);
    const uint64_t slab = KiB(9) + 2;
    const uint64_t budget = SumsCapacity::LeastBytes(64, cost) + more + SlabPager::Footprint(slab) +
                            (keeps ? BufferManager::Charge(table.bytes()) : 0);
    const Devices devices = Opener({GetParam(), 1, budget})(sandbox.resources);
    Scanner scanner(sandbox.resources,
                    ScanShape::Smallest(open.dataset.largest_column_bytes(), sandbox.resources.io),
                    Caching::kNever);
    DeviceScanner columns(scanner, devices.first(), slab);
    if (keeps) columns.Keep(table);
    DeviceSums sums(open.dataset, scanner, devices.first(), columns, table, aggregation, norms,
                    CapacityOf(open.dataset, cost, more));
    Profile profile;
    std::vector<uint32_t> bits = BitsOfAll(devices.first(), sums, table.rows, profile);
    sums.Settle();
    return bits;
  }

  void TrainOn(const GraphOptions& graph, const ModelOptions& model) {
    Store(RandomGraph(graph), folder / "data");
    Train(sandbox.resources, folder / "data",
          {.model = model, .epochs = 1, .out = folder / "run", .force = true});
  }

  // Returns the bytes of every node's scores.
  std::string PredictWith(const DeviceOptions& device, uint64_t memory = MiB(256)) {
    report = Predict(Sandbox({.memory = memory}).resources, folder / "run",
                     {.out = folder / "out.npy", .scores = true, .force = true}, Opener(device));
    return ReadBytes(folder / "out.npy");
  }

  TempFolder folder;
  Sandbox sandbox;
  PredictReport report;
};

TEST_P(EveryNode, TheDevicesSumsAreTheHostsWhereverRunsListsAndSlabsAreCut) {
  using Rule = Aggregation::Rule;
  struct Case {
    Aggregation aggregation;
    uint32_t dim;
    StoreOptions store;
  };
  for (const auto& [aggregation, dim, store] :
       {Case{{Rule::kMean}, 8, {}}, Case{{Rule::kSum}, 5, {.type = FeatureType::kF16}},
        Case{{Rule::kSymmetric}, 8, {.type = FeatureType::kBf16, .id_bytes = 8}},
        Case{{.rule = Rule::kSymmetric, .weights = true}, 7, {}}}) {
    // The hub's list takes more than one pass at the least capacity.
    PlainGraph graph = RandomGraph({.nodes = 2000, .degree = 3, .dim = dim, .weighted = true});
    graph.features[0] = -0.0F;
    const TempFolder data;
    Store(graph, data.path(), store);
    OpenGraph open(sandbox.resources, data.path());
    const Column norms =
        WithNorms(sandbox.resources, open.dataset, aggregation).node_column(kNormsColumn);
    std::vector<std::vector<uint32_t>> results;
    for (const uint64_t more : {uint64_t{0}, MiB(1)}) {
      Scanner scanner(
          sandbox.resources,
          ScanShape::Smallest(open.dataset.largest_column_bytes(), sandbox.resources.io),
          Caching::kNever);
      NeighbourSums sums(open.dataset, scanner, open.dataset.features(), aggregation,
                         norms.stored.get(),
                         CapacityOf(open.dataset, NeighbourSums::CostOf(dim, aggregation), more));
      Profile profile;
      results.push_back(
          BitsOfAll(OpenCpu(sandbox.resources).first(), sums, graph.nodes(), profile));
      results.push_back(SumOnDevice(open, aggregation, norms, more, /*keeps=*/false));
    }
    results.push_back(SumOnDevice(open, aggregation, norms, KiB(40), /*keeps=*/true));
    for (size_t i = 1; i < results.size(); ++i) EXPECT_TRUE(results[i] == results[0]) << dim << i;
  }
}

TEST_P(EveryNode, AListThatDescendsOrNamesNoNodeIsDamage) {
  for (const NodeId last : {0, 500}) {
    PlainGraph graph = RandomGraph({});
    graph.neighbours[1].back() = last;
    const TempFolder data;
    Store(graph, data.path());
    OpenGraph open(sandbox.resources, data.path());
    EXPECT_THAT([&] { SumOnDevice(open, {}, {}, MiB(1), /*keeps=*/false); },
                FailsWith(ErrorKind::kDamaged, "neighbours"));
  }
}

// The strips have 1,024 rows. The first two models add up their input, and the others project it.
TEST_P(EveryNode, PredictionsAreTheSameAtAnyBudgetOfTheHostOrTheDevice) {
  for (const auto& [kind, hidden] : {std::pair(ModelKind::kSage, 128U),
                                     {ModelKind::kSgc, 16U},
                                     {ModelKind::kGcn, 16U},
                                     {ModelKind::kGat, 16U}}) {
    SCOPED_TRACE(Name(kind));
    TrainOn({.nodes = 4500, .degree = 2, .dim = 128, .split = 20, .weighted = true},
            {.kind = kind, .fanout = {2, 2}, .hidden = hidden});
    const std::string roomy = PredictWith({GetParam(), 1, MiB(64)});
    const Plan plan = report.plan;
    std::set<uint64_t> windows = {report.profile.windows};
    for (const auto& [more, memory] : {std::pair(MiB(0), plan.minimum_memory),
                                       {MiB(0), MiB(256)},
                                       {MiB(1), plan.minimum_memory}}) {
      EXPECT_TRUE(PredictWith({GetParam(), 1, plan.minimum_device_memory + more}, memory) == roomy);
      windows.insert(report.profile.windows);
    }
    EXPECT_TRUE(kind != ModelKind::kSage || windows.size() > 1);
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryNode, testing::Values(Hardware::kEmulated, Hardware::kGpu), NameOf);

using CountedPrediction = EveryNode;

TEST_P(CountedPrediction, SendsEachTableOnceAndWaitsForNoStrip) {
  constexpr uint64_t kNodes = 10'000;  // Ten strips.
  TrainOn({.nodes = kNodes, .degree = 2, .dim = 128, .split = 20},
          {.fanout = {2, 2}, .hidden = 128});
  const DeviceOptions device{GetParam(), 1, MiB(64)};
  PredictWith(device, MiB(512));
  const uint64_t table = kNodes * 128 * sizeof(float);
  // The first layer keeps its input. The second reads its own twice, and keeps the projection.
  EXPECT_LT(device.counts->bytes_sent, (3 * table) + (table / 2));
  EXPECT_LT(device.counts->bytes_read, table + (table / 8));
  // Three streams of outputs, and each layer's check of its lists.
  EXPECT_LE(device.counts->waits, 5);
}

INSTANTIATE_TEST_SUITE_P(, CountedPrediction, testing::Values(Hardware::kEmulated), NameOf);

}  // namespace
}  // namespace sluice::test

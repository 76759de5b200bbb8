// A device's batches against the CPU's, array by array and bit by bit.
#include "engine/sample/device_sampler.h"

#include <fmt/format.h>

#include <numeric>

#include "engine/device/device_columns.h"
#include "engine/link/link_splits.h"
#include "engine/rows/last_hop.h"
#include "engine/sample/norms.h"
#include "engine/sample/reverses.h"
#include "engine/sample/sampler.h"
#include "storage/import/import.h"
#include "tests/engine/batches.h"
#include "tests/engine/on_device/fetch.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

using Rule = Aggregation::Rule;

class DeviceSampling : public OnHardware {
 protected:
  // The host may have allocated more than it uses, so `count` can be below the array's size.
  template <typename T>
  static void ExpectSame(Device& device, const char* name, const BatchArray<T>& actual,
                         const BatchArray<T>& expected, size_t count = SIZE_MAX) {
    count = std::min(count, expected.size());
    ASSERT_GE(actual.size(), count) << name;
    ASSERT_EQ(actual.empty(), count == 0) << name;
    const auto bytes = std::as_bytes(expected.span().first(count));
    EXPECT_TRUE(std::ranges::equal(
        Fetch(device, reinterpret_cast<const std::byte*>(actual.placed()), bytes.size()), bytes))
        << name;
  }

  static void ExpectSame(Device& device, const Batch& actual, const Batch& expected) {
    EXPECT_EQ(actual.index, expected.index);
    EXPECT_TRUE(std::ranges::equal(actual.seeds.rows, expected.seeds.rows));
    EXPECT_TRUE(std::ranges::equal(actual.seeds.labels, expected.seeds.labels));
    ASSERT_EQ(actual.hops.size(), expected.hops.size());
    for (size_t hop = 0; hop < actual.hops.size(); ++hop) {
      const Block& a = actual.block(hop);
      const Block& e = expected.block(hop);
      const auto shape = [](const Edges& v) {
        return std::tuple(v.sources, v.destinations, v.count);
      };
      ASSERT_EQ(shape(a.View()), shape(e.View()));
      ExpectSame(device, "indptr", a.indptr, e.indptr);
      ExpectSame(device, "indices", a.indices, e.indices);
      ExpectSame(device, "weights", a.edge_weights, e.edge_weights, e.indices.size());
      ExpectSame(device, "relations", a.edge_relations, e.edge_relations);
      ExpectSame(device, "positions", a.edge_positions, e.edge_positions);
      ExpectSame(device, "normalisers", a.normalisers, e.normalisers);
      ExpectSame(device, "own_rows", a.own_rows, e.own_rows);
      ExpectSame(device, "offsets", a.offsets, e.offsets);
      ExpectSame(device, "targets", a.targets, e.targets);
      ExpectSame(device, "places", a.places, e.places);
      ExpectSame(device, "relation_offsets", a.relation_offsets, e.relation_offsets);
      ExpectSame(device, "relation_edges", a.relation_edges, e.relation_edges);
    }
    const BatchInput& a = actual.input();
    const BatchInput& e = expected.input();
    ASSERT_EQ(a.destinations(), e.destinations());
    ExpectSame(device, "frontier", actual.frontier, expected.frontier);
    ExpectSame(device, "last indptr", a.indptr, e.indptr);
    ExpectSame(device, "last keys", a.keys, e.keys);
    ExpectSame(device, "last weights", a.edge_weights, e.edge_weights, e.indptr[e.destinations()]);
    ExpectSame(device, "last normalisers", a.normalisers, e.normalisers);
  }

  // Samples all of `spec` on the device, whose lists are paged in slabs of that size, or kept if it
  // is 0. Calls visit(device, batch), and returns the distinct rows of the first batches.
  std::vector<uint64_t> Sample(const Graph& graph, const BatchSpec& spec, uint64_t slab_bytes,
                               const std::function<void(Device&, const Batch&)>& visit) {
    const Devices devices = Opener({GetParam(), 1, MiB(64)})(sandbox.resources);
    std::deque<Uploader> uploaders;
    uploaders.emplace_back(sandbox.memory, devices.first());
    SlabPager pager(scanner, uploaders, slab_bytes);
    DeviceColumns columns(pager);
    for (const Column* column : DeviceHops::ColumnsFor(graph, spec.hops.front().aggregation)) {
      if (slab_bytes == 0) columns.Keep(*column);
    }
    const auto slabs = [&](const Column& column, const auto& use) {
      columns.ForSlabs(0, column, use);
    };
    std::vector<uint64_t> indices(spec.batches());
    std::iota(indices.begin(), indices.end(), 0);
    DeviceSampler sampler(devices.first(), graph, scanner, slabs, spec, indices.size());
    sampler.Start(indices);
    DeviceSampler::Lookahead ahead = sampler.Finish();
    for (size_t window = 0; window < 2; ++window) {
      const Range some = ShareOf(ahead.size, 2, window);
      const DeviceEdges edges = sampler.SampleLastHop(ahead, some);
      for (size_t i = some.begin; i < some.end; ++i) visit(devices.first(), ahead.batches[i]);
    }
    return sampler.Settle();
  }

  void Check(const Graph& stored, const BatchSpec& spec) {
    const Graph graph = WithNorms(sandbox.resources, stored, spec.hops.front().aggregation);
    Sampler sampler(graph, scanner, spec);
    std::vector<Batch> expected = sampler.SampleInnerHops({0, spec.batches()});
    sampler.SampleLastHop(expected);
    ApplyNorms(scanner, graph, spec.hops.back(), expected);
    std::vector<uint64_t> rows;
    for (const Batch& batch : expected) {
      std::vector<uint64_t> keys(batch.input().keys.begin(), batch.input().keys.end());
      std::ranges::sort(keys);
      if (rows.size() < kCountedBatches)
        rows.push_back(EdgeKeys(graph.info().nodes).CountSources(keys));
    }
    for (const uint64_t slab_bytes : {0, 1000}) {
      SCOPED_TRACE(slab_bytes);
      size_t next = 0;
      const auto compare = [&](Device& device, const Batch& batch) {
        ExpectSame(device, batch, expected.at(next++));
      };
      EXPECT_EQ(Sample(graph, spec, slab_bytes, compare), rows);
      EXPECT_EQ(next, expected.size());
    }
  }

  Sandbox sandbox;
  Scanner scanner{sandbox.resources, ScanShape::Smallest(MiB(1), sandbox.resources.io),
                  Caching::kNever};
};

TEST_P(DeviceSampling, GivesTheBatchesOfTheCpuForEveryAggregation) {
  PlainGraph plain = RandomGraph({.nodes = 300, .degree = 4, .split = 30, .weighted = true});
  for (NodeId node = 2; node < plain.nodes(); node += 3) {  // Loops, and edges that repeat.
    std::vector<NodeId>& list = plain.neighbours[node];
    list.insert(list.end(), {node, node, 7, 7, 7});
    std::ranges::sort(list);
    plain.weights[node].insert(plain.weights[node].end(), {0.1F, 0.2F, 0.3F, 0.4F, 0.5F});
  }
  for (const uint32_t id_bytes : {4, 8}) {
    const Path folder = sandbox.folder / std::to_string(id_bytes);
    Store(plain, folder, {.id_bytes = id_bytes});
    const OpenGraph open(sandbox.resources, folder);
    for (const Aggregation& aggregation : std::initializer_list<Aggregation>{
             {},
             {.positions = true},
             {.rule = Rule::kSelf, .roots = false},
             {.rule = Rule::kSum, .roots = false, .weights = true},
             {.rule = Rule::kSymmetric, .roots = id_bytes == 4, .weights = id_bytes == 8},
             {.rule = Rule::kAttention}}) {
      SCOPED_TRACE(static_cast<int>(aggregation.rule));
      BatchSpec spec = open.Spec(8, {1});
      spec.hops = HopsFor(aggregation,
                          id_bytes == 4 ? std::vector{3, 2, 4} : std::vector{kAllNeighbours, 5});
      Check(open.dataset, spec);
    }
  }
}

TEST_P(DeviceSampling, HidesTheLinksOfABatchAndListsEdgesByRelation) {
  RandomStream random(RandomKey(7));
  std::string text = "src,relation,dst\n";
  for (int i = 0; i < 300; ++i) {
    const uint64_t src = i % 5 == 0 ? 0 : random.Below(40);
    const uint64_t relation = random.Below(3);
    text += fmt::format("n{},r{},n{}\n", src, relation, random.Below(40));
  }
  WriteBytes(sandbox.folder / "triples.csv", text);
  Import(sandbox.resources, sandbox.folder / "data", {.triples = {sandbox.folder / "triples.csv"}});
  const Graph dataset(sandbox.resources, sandbox.folder / "data");
  const LinkSplits splits(sandbox.resources, dataset, {0.05, 0.05});
  const Graph both_ways = WithReverses(sandbox.resources, splits.graph());
  for (const Aggregation& aggregation :
       {Aggregation{.relations = 6}, Aggregation{.rule = Rule::kSymmetric}}) {
    Check(both_ways, {.seeds = splits.file(Split::kTrain),
                      .seed_bytes = dataset.id_bytes(),
                      .chosen = {0, splits.size(Split::kTrain)},
                      .batch_size = 25,
                      .shuffle = true,
                      .hops = HopsFor(aggregation, std::array{6, kAllNeighbours}),
                      .negatives = 4});
  }
}

TEST_P(DeviceSampling, RefusesListsThatAreWrongThoughTheirChecksumsAreRight) {
  for (const bool outside : {true, false}) {
    PlainGraph plain = RandomGraph({.nodes = 200, .split = 20});
    std::vector<NodeId>& list = plain.neighbours[1];
    list.back() = outside ? plain.nodes() : list.front();
    const Path folder = sandbox.folder / (outside ? "outside" : "unsorted");
    Store(plain, folder);
    const OpenGraph open(sandbox.resources, folder);
    for (const std::vector<int>& fanout : {std::vector{kAllNeighbours}, {kAllNeighbours, 1}}) {
      EXPECT_THAT([&] { Sample(open.dataset, open.Spec(10, fanout), 0, [](auto&, auto&) {}); },
                  FailsWith(ErrorKind::kDamaged, "import it again"));
    }
  }
}

SLUICE_ON_ALL_HARDWARE(DeviceSampling);

}  // namespace
}  // namespace sluice::test

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "engine/batch/bounds.h"
#include "engine/sample/draw.h"
#include "engine/sample/sampler.h"
#include "tests/engine/batches.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// Pearson's statistic for equally likely outcomes, in standard deviations from its mean.
template <typename Outcome>
double Deviation(const std::map<Outcome, int>& counts, size_t outcomes) {
  double total = 0;
  for (const auto& [outcome, count] : counts) total += count;
  const double expected = total / static_cast<double>(outcomes);
  double statistic = static_cast<double>(outcomes - counts.size()) * expected;
  for (const auto& [outcome, count] : counts) statistic += std::pow(count - expected, 2) / expected;
  const auto freedom = static_cast<double>(outcomes - 1);
  return std::abs(statistic - freedom) / std::sqrt(2 * freedom);
}

TEST(Draw, EverySubsetIsEquallyLikelyForShortAndLongLists) {
  struct ListCase {
    uint64_t n, k, subsets;
  };
  for (const ListCase c : {ListCase{7, 3, 35}, {64, 2, 2016}, {65, 2, 2080}, {70, 68, 2415}}) {
    std::map<std::vector<uint64_t>, int> counts;
    std::vector<uint64_t> drawn(c.k);
    for (uint64_t trial = 0; trial < 40 * c.subsets; ++trial) {
      DrawDistinct(RandomKey(1).With(trial), {1000, 1000 + c.n}, drawn);
      ASSERT_EQ(std::ranges::adjacent_find(drawn, std::greater_equal{}), drawn.end());
      ASSERT_GE(drawn.front(), 1000);
      ASSERT_LT(drawn.back(), 1000 + c.n);
      ++counts[drawn];
    }
    EXPECT_LT(Deviation(counts, c.subsets), 4) << c.k << " of " << c.n;
  }
}

TEST(EdgeKeys, HoldTheLastNodeAndDestinationOfTheLargestGraph) {
  for (const uint64_t nodes :
       {uint64_t{1}, uint64_t{1} << 32, (uint64_t{1} << 32) + 1, GiB(1024)}) {
    const EdgeKeys keys(nodes);
    const Target target = Target::Root(keys.max_destinations() - 1);
    EXPECT_EQ(keys.SourceOf(keys.Pack(nodes - 1, target)), nodes - 1);
    EXPECT_EQ(keys.TargetOf(keys.Pack(nodes - 1, target)).destination() + 1,
              keys.max_destinations());
  }
}

class SamplerTest : public testing::Test {
 protected:
  SamplerTest() { Store(graph, folder.path()); }

  PlainGraph graph = RandomGraph({.nodes = 3000, .split = 250});
  TempFolder folder;
  Sandbox sandbox;
};

// The example in block.h and batch.h.
TEST(Batch, OfThreeNodesIsAsItsHeadersSay) {
  const Sandbox box;
  Store({.neighbours = {{1, 2}, {0}, {1}},
         .dim = 1,
         .features = {1, 10, 100},
         .classes = 1,
         .labels = {0, 0, 0},
         .train = {0}},
        box.folder.path());
  OpenGraph open(box.resources, box.folder.path());
  const std::vector<NodeId> seeds = {2, 0, 2};
  const BatchSpec spec{.chosen = {0, 3},
                       .batch_size = 3,
                       .hops = {{kAllNeighbours, {.positions = true}}, {kAllNeighbours}},
                       .listed = seeds};
  size_t seen = 0;
  open.Load(spec, {.dim = 1, .roots = true}, Opener({Hardware::kCpu})(box.resources), 0,
            [&](const Batch& batch) {
              using testing::ElementsAre;
              ++seen;
              EXPECT_THAT(batch.seeds.rows.span(), ElementsAre(1, 0, 1));
              EXPECT_THAT(batch.frontier.span(), ElementsAre(0, 1, 2));
              const Block& block = batch.block(0);
              EXPECT_THAT(block.indptr.span(), ElementsAre(0, 2, 3));
              EXPECT_THAT(block.indices.span(), ElementsAre(1, 2, 1));
              EXPECT_THAT(block.edge_positions.span(), ElementsAre(0, 1, 3));
              EXPECT_THAT(block.normalisers.span(), ElementsAre(0.5, 1));
              EXPECT_THAT(block.own_rows.span(), ElementsAre(0, 2));
              EXPECT_THAT(block.offsets.span(), ElementsAre(0, 1, 3, 5));
              EXPECT_THAT(block.places.span(), ElementsAre(0, 0, 2, 1, 0));
              EXPECT_THAT(std::span(reinterpret_cast<const float*>(batch.input().sums.data), 6),
                          ElementsAre(110, 1, 1, 10, 10, 100));
            });
  EXPECT_EQ(seen, 1);
}

TEST_F(SamplerTest, KeepsThePositionOfEachEdgeAndMarksSelfLoops) {
  std::vector<std::pair<NodeId, NodeId>> stored;
  for (NodeId node = 0; node < graph.nodes(); ++node) {
    for (const NodeId source : graph.neighbours[node]) stored.emplace_back(source, node);
  }
  OpenGraph open(sandbox.resources, folder.path());
  BatchSpec spec = open.Spec(64, {});
  spec.hops = HopsFor({.rule = Aggregation::Rule::kSum, .positions = true}, std::array{4, 3});
  Sampler sampler(open.dataset, open.scanner, spec);
  std::vector<Batch> batches = sampler.SampleInnerHops({0, spec.batches()});
  for (const Batch& batch : batches) {
    ASSERT_EQ(batch.hops.size(), 2);  // The last hop only fetches, so each layer has a block.
    std::vector<NodeId> sources(batch.frontier.begin(), batch.frontier.end());
    for (const size_t hop : {1, 0}) {
      const Block& block = batch.block(hop);
      ASSERT_EQ(block.edge_positions.size(), block.indices.size());
      EXPECT_EQ(std::ranges::count(block.edge_positions, kSelfLoop), block.own_rows.size());
      std::vector<NodeId> destinations;
      for (size_t d = 0; d < block.own_rows.size(); ++d) {
        const NodeId node = destinations.emplace_back(sources[block.own_rows[d]]);
        for (size_t i = block.indptr[d]; i < block.indptr[d + 1]; ++i) {
          const uint64_t position = block.edge_positions[i];
          EXPECT_EQ(position == kSelfLoop ? std::pair(node, node) : stored.at(position),
                    std::pair(sources[block.indices[i]], node));
        }
      }
      sources = destinations;
    }
  }
}

TEST_F(SamplerTest, TakesTheRightNumberOfTrueNeighboursForEveryDestination) {
  OpenGraph open(sandbox.resources, folder.path());
  const BatchSpec spec = open.Spec(64, {5, kAllNeighbours, 3});
  const auto bounds = BoundHops(open.dataset.edges().degrees, 64, spec.hops);
  for (const PlainBatch& batch : open.Sample(spec, {0, spec.batches()})) {
    std::set<NodeId> frontier(batch.seeds.begin(), batch.seeds.end());
    for (size_t hop = 0; hop < 3; ++hop) {
      ASSERT_TRUE(std::ranges::equal(batch.hops[hop] | std::views::keys, frontier));
      size_t edges = 0;
      for (const auto& [node, sample] : batch.hops[hop]) {
        const std::vector<NodeId>& list = graph.neighbours[node];
        ASSERT_TRUE(std::ranges::includes(list, sample));
        ASSERT_EQ(sample.size(),
                  hop == 1 ? list.size() : std::min<size_t>(list.size(), spec.hops[hop].fanout));
        frontier.insert(sample.begin(), sample.end());
        edges += sample.size();
      }
      EXPECT_LE(batch.hops[hop].size(), bounds[hop].destinations);
      EXPECT_LE(edges, bounds[hop].drawn);
    }
  }
}

TEST_F(SamplerTest, AnEpochTakesEverySeedOnceAndAnotherEpochGroupsThemDifferently) {
  OpenGraph open(sandbox.resources, folder.path());
  const auto seeds_of = [&](uint64_t seed) {
    std::vector<NodeId> seeds;
    for (const PlainBatch& batch : open.Sample(open.Spec(64, {1}, seed), {0, 4})) {
      seeds.insert(seeds.end(), batch.seeds.begin(), batch.seeds.end());
    }
    return seeds;
  };
  EXPECT_THAT(seeds_of(0), testing::UnorderedElementsAreArray(graph.train));
  EXPECT_NE(seeds_of(0), seeds_of(1));
}

TEST_F(SamplerTest, DrawsAHubsNeighboursUniformlyAndAfreshAtEachHop) {
  graph.train = {1};
  graph.neighbours[1].resize(100);
  Store(graph, folder / "hub");
  OpenGraph open(sandbox.resources, folder / "hub");
  std::map<NodeId, int> counts;
  for (uint64_t seed = 0; seed < 500; ++seed) {
    const PlainBatch batch = open.Sample(open.Spec(1, {10, 10}, seed), {0, 1}).front();
    ASSERT_NE(batch.hops[0].at(1), batch.hops[1].at(1));
    for (const Hop& hop : batch.hops) {
      for (const NodeId neighbour : hop.at(1)) ++counts[neighbour];
    }
  }
  EXPECT_LT(Deviation(counts, 100), 4);
}

TEST_F(SamplerTest, BatchesDoNotDependOnThreadsGroupingOrTheWidthOfIds) {
  OpenGraph open(sandbox.resources, folder.path());
  const std::vector<PlainBatch> together = open.Sample(open.Spec(32, {4, 4}), {0, 8});
  Store(graph, folder / "wide", {.id_bytes = 8});
  const Sandbox five({.threads = 5});
  OpenGraph wide(five.resources, folder / "wide");
  EXPECT_TRUE(wide.Sample(wide.Spec(32, {4, 4}), {0, 8}) == together);
  for (uint64_t i = 0; i < 8; ++i) {
    EXPECT_TRUE(open.Sample(open.Spec(32, {4, 4}), {i, i + 1}).front() == together[i]);
  }
}

TEST_F(SamplerTest, RefusesANeighbourOutsideTheGraphThoughItsChecksumIsRight) {
  graph.neighbours[1].back() = graph.nodes();
  Store(graph, folder / "bad");
  OpenGraph open(sandbox.resources, folder / "bad");
  EXPECT_THAT([&] { open.Sample(open.Spec(250, {kAllNeighbours}), {0, 1}); },
              FailsWith(ErrorKind::kDamaged, "neighbours.bin"));
}

TEST(Bounds, FollowTheDegreesSoThatOneHubDoesNotInflateEveryNode) {
  // A hub of 5000, 10 nodes with 4 to 7 neighbours, and the rest with one.
  const Degrees degrees{10'000, 15'039, 5000, {0, 9989, 0, 10, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};
  EXPECT_EQ(HopBound(degrees, 100, {kAllNeighbours}).drawn, 5000 + (10 * 7) + 89);
  EXPECT_EQ(HopBound(degrees, 100, {5}).drawn, (11 * 5) + 89);
  EXPECT_EQ(HopBound(degrees, 10'000, {kAllNeighbours}).drawn, 15'039);
}

}  // namespace
}  // namespace sluice::test

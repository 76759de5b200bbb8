#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "engine/batch/bounds.h"
#include "engine/sample/draw.h"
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

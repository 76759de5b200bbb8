#include <csignal>
#include <cstdlib>
#include <numeric>

#include "tests/engine/partition/case.h"

namespace sluice::test::cuts {
namespace {

constexpr std::array kMethods = {kMultilevel, kGrem, kGremFrozen, kSpring, kDbh,
                                 kGreedy,     kHdrf, kTwoPsL,     kHash};

class EveryMethod : public testing::TestWithParam<PartitionMethod> {
 protected:
  static bool Balances() { return GetParam() <= kGremFrozen || GetParam() == kHash; }
};

INSTANTIATE_TEST_SUITE_P(Partition, EveryMethod, testing::ValuesIn(kMethods),
                         [](const auto& method) {
                           std::string name(Name(method.param));
                           std::erase(name, '-');
                           return name;
                         });

TEST_P(EveryMethod, CutsAwkwardGraphsValidly) {
  const std::array<std::pair<const char*, PlainGraph>, 6> graphs = {
      {{"no edges", GraphOf(700, {})},
       {"one edge", GraphOf(2, {{0, 1}})},
       {"star", Star(1500)},
       {"components", Triangles(400, 0)},
       {"isolated", Triangles(5, 1200)},
       {"sorted", Grid(12)}}};
  for (const auto& [name, graph] : graphs) {
    const Case test(graph);
    for (const uint32_t parts : {1, 2, 7, 144}) {
      if (parts > graph.nodes()) continue;
      SCOPED_TRACE(testing::Message() << name << " in " << parts);
      PartitionOptions options{.parts = parts, .method = GetParam(), .chunk = 0.3};
      if (!Balances()) {
        // Left alone, these promise only that no part is empty.
        EXPECT_THAT(PartsUsed(test.Run(options)), testing::SizeIs(parts));
        options.imbalance = 0.03;
      }
      test.ExpectValid(test.RunAtLeastBudget(options), parts);
    }
  }
}

// Its lists fill more than one piece of a scan.
TEST_P(EveryMethod, DependsOnTheSeedAndOnNoResource) {
  const Case test(Communities(30'000, 10, 300'000));
  PartitionOptions options{.parts = 5, .method = GetParam(), .chunk = 0.1};
  const Outcome tight = test.RunAtLeastBudget(options, {.threads = 1, .io = IoBackend::kPread});
  test.ExpectValid(tight, 5, Balances() ? 103 : 125);
  EXPECT_LE(tight.report.most_edges_held, tight.report.chunk_edges);
  EXPECT_EQ(test.Run(options, {.threads = 3, .io = IoBackend::kMmap}).parts, tight.parts);
  options.seed = 1;
  EXPECT_NE(test.Run(options).parts, tight.parts);
}

TEST_P(EveryMethod, IsBalancedAndNoWorseOnceRefined) {
  const Case test(Communities(3000, 6, 20'000));
  const Outcome plain = test.Run({.parts = 6, .method = GetParam(), .imbalance = 0.03});
  const Outcome refined = test.RunAtLeastBudget({.parts = 6, .method = GetParam(), .refine = true});
  test.ExpectValid(refined, 6);
  EXPECT_LE(refined.report.cut, 1.01 * test.PlantedCut(6));
  EXPECT_LE(refined.report.cut, plain.report.cut);
}

TEST_P(EveryMethod, BalancesEdgesAndTrainingNodesOnRequest) {
  PlainGraph graph = Communities(4000, 8, 30'000);
  graph.train.resize(400);
  std::ranges::generate(graph.train, [node = NodeId{0}]() mutable { return node += 8; });
  const Case test(graph);
  const Outcome outcome = test.RunAtLeastBudget(
      {.parts = 4, .method = GetParam(), .balance_edges = true, .balance_train = true});
  test.ExpectValid(outcome, 4);
  std::array<double, 4> edges{};
  std::array<double, 4> train{};
  for (NodeId node = 0; node < graph.nodes(); ++node) {
    edges.at(outcome.parts[node]) += static_cast<double>(graph.neighbours[node].size());
  }
  for (const NodeId node : graph.train) ++train.at(outcome.parts[node]);
  EXPECT_LE(std::ranges::max(edges), 1.03 * std::reduce(edges.begin(), edges.end()) / 4);
  EXPECT_LE(std::ranges::max(train), 103);
  EXPECT_DOUBLE_EQ(outcome.report.train_balance, std::ranges::max(train) / 100);
}

TEST(Partition, MultilevelFindsPlantedCommunitiesThroughASmallChunk) {
  const Case test(Communities(16'000, 8, 150'000));
  const Outcome outcome = test.Run({.parts = 8, .chunk = 0.01});
  EXPECT_LE(outcome.report.cut, 1.01 * test.PlantedCut(8));
  EXPECT_GT(outcome.report.most_edges_held, 0);
  EXPECT_LE(outcome.report.most_edges_held, 1500);
}

TEST(Partition, MultilevelCutsAGridNearlyStraightAndNoComponentAtAll) {
  EXPECT_LE(Case(Grid(100)).Run({.parts = 4}).report.cut, 1.25 * 200 / 19'800);
  EXPECT_EQ(Case(Triangles(4000, 300)).Run({.parts = 8}).report.cut, 0);
}

TEST(Partition, RevisingBeatsFreezingAndClusteringBeatsHashing) {
  const Case test(Communities(8000, 8, 80'000));
  const auto run = [&](PartitionMethod method) {
    return test.Run({.parts = 8, .method = method, .chunk = 0.1}).report;
  };
  EXPECT_LT(run(kGrem).cut, run(kGremFrozen).cut);
  const double hashed = run(kHash).replication;
  for (const PartitionMethod method : {kSpring, kDbh, kGreedy, kHdrf, kTwoPsL}) {
    EXPECT_LT(run(method).replication, hashed) << Name(method);
  }
}

TEST(Partition, RefiningNeverRaisesTheCutToBalancePartsUnlessAsked) {
  // The first 200 nodes are a clique, and the rest a path that hangs from it.
  Edges edges;
  for (NodeId node = 1; node < 300; ++node) {
    for (NodeId other = node < 200 ? 0 : node - 1; other < node; ++other) {
      edges.emplace_back(node, other);
    }
  }
  const Case test(GraphOf(300, edges));
  std::string lines;
  for (NodeId node = 0; node < 300; ++node) lines += node < 200 || node % 7 == 0 ? "0\n" : "1\n";
  const Path from = test.folder / "given.part";
  WriteBytes(from, lines);
  const Outcome given = test.Run({.from = from});
  const Outcome refined = test.RunAtLeastBudget({.from = from, .refine = true});
  EXPECT_LT(refined.report.cut, given.report.cut);
  EXPECT_LE(refined.report.balance, given.report.balance);
  EXPECT_THAT(refined.notices, testing::Contains(testing::HasSubstr("--imbalance 0.03")));
  const Outcome balanced = test.Run({.from = from, .refine = true, .imbalance = 0.03});
  test.ExpectValid(balanced, 2);
  EXPECT_LE(balanced.report.cut, test.Run({.from = from, .imbalance = 0.03}).report.cut);
}

TEST(Partition, RefiningNeverRaisesTheCutOfTheStoredEdges) {
  // Two squares. Cutting them apart parts three pairs of nodes but six edges, since these go both
  // ways. Cutting each in two parts four pairs, and four edges.
  PlainGraph graph = GraphOf(8, {{0, 4}, {1, 5}, {2, 6}});
  for (const auto& [u, v] : Edges{{0, 1}, {1, 2}, {2, 3}, {3, 0}, {4, 5}, {5, 6}, {6, 7}, {7, 4}}) {
    graph.neighbours[u].push_back(v);
    std::ranges::sort(graph.neighbours[u]);
  }
  const Case test(graph, /*undirected=*/false);
  const Path from = test.folder / "given.part";
  WriteBytes(from, "0\n0\n1\n1\n0\n0\n1\n1\n");
  const double given = test.Run({.from = from, .imbalance = 0.25}).report.cut;
  int kept = 0;
  for (uint64_t seed = 0; seed < 8; ++seed) {
    const Outcome refined =
        test.Run({.from = from, .refine = true, .seed = seed, .imbalance = 0.25});
    EXPECT_LE(refined.report.cut, given);
    const auto says_so = testing::Contains(testing::HasSubstr("has changed nothing"));
    kept += testing::Value(refined.notices, says_so) ? 1 : 0;
  }
  EXPECT_GT(kept, 0);
}

TEST(Partition, GremSaysWhenItsFirstChunkFallsIntoPieces) {
  const auto notices = [](const Case& test, double chunk) {
    return test.Run({.parts = 4, .method = kGrem, .chunk = chunk}).notices;
  };
  const auto warns = testing::Contains(testing::HasSubstr("unconnected pieces"));
  const Case grid(Grid(60));
  EXPECT_THAT(notices(grid, 0.1), warns.Times(1));
  EXPECT_THAT(notices(grid, 0.8), testing::Not(warns));
  EXPECT_THAT(notices(Case(Triangles(400, 0)), 1), testing::Not(warns));
  EXPECT_THAT(notices(Case(Communities(3000, 6, 50'000)), 0.1), testing::Not(warns));
}

TEST(Partition, AHubWhoseListIsLongerThanAReadIsHandled) {
  const Case test(Star(600'000), /*undirected=*/false);
  test.ExpectValid(test.RunAtLeastBudget({.parts = 3, .chunk = 0.05}), 3);
}

TEST(Partition, WhenEdgesCannotBeBalancedItSaysSoAndNodesStillAre) {
  const Case test(Star(1000));
  const Outcome outcome = test.Run({.parts = 4, .balance_edges = true});
  test.ExpectValid(outcome, 4);
  EXPECT_THAT(outcome.notices, testing::Contains(testing::HasSubstr("not every part")));
}

TEST(Partition, AHubThatFitsNoPartDoesNotLoosenTheOthers) {
  Edges edges;
  for (NodeId node = 1; node < 4000; ++node) {
    edges.emplace_back(node, node - 1);
    if (node % 4 == 0) edges.emplace_back(0, node);
  }
  const Case test(GraphOf(4000, edges));
  const Outcome outcome = test.Run({.parts = 50, .imbalance = 0.1, .balance_edges = true});
  std::vector<size_t> loads(50);
  for (NodeId node = 0; node < 4000; ++node) {
    loads[outcome.parts[node]] += test.graph.neighbours[node].size();
  }
  EXPECT_EQ(std::ranges::count_if(loads, [](size_t load) { return load > 220; }), 1);
  EXPECT_THAT(outcome.notices, testing::Contains(testing::HasSubstr("not every part")));
}

// NOLINTBEGIN(concurrency-mt-unsafe): the C library's generator is what is tested.
TEST(Partition, MetisLeavesTheProcesssGeneratorAndHandlersAsTheyWere) {
  struct sigaction before{};
  struct sigaction mine{};
  mine.sa_handler = [](int) {};
  mine.sa_flags = SA_RESTART;
  sigaction(SIGTERM, &mine, &before);
  srand(7);
  const int expected = rand();
  srand(7);
  EXPECT_GT(Case(Grid(20)).Run({.parts = 4}).report.most_edges_held, 0);
  EXPECT_EQ(rand(), expected);
  struct sigaction after{};
  sigaction(SIGTERM, &before, &after);
  EXPECT_EQ(after.sa_handler, mine.sa_handler);
  EXPECT_EQ(after.sa_flags & (SA_RESTART | SA_RESETHAND), SA_RESTART);
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace sluice::test::cuts

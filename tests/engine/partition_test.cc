#include "engine/partition/partition.h"

#include <csignal>
#include <cstdlib>
#include <fstream>
#include <numeric>
#include <set>

#include "engine/partition/grain.h"
#include "storage/base/keyed_random.h"
#include "storage/parts/stored_parts.h"
#include "storage/verify/verify.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/plain_graph.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

using enum PartitionMethod;
using Edges = std::vector<std::pair<NodeId, NodeId>>;

constexpr std::array kMethods = {kMultilevel, kGrem, kGremFrozen, kSpring, kDbh,
                                 kGreedy,     kHdrf, kTwoPsL,     kHash};

// Stored in both directions. Every tenth node trains.
PlainGraph GraphOf(size_t nodes, const Edges& edges) {
  std::vector<std::set<NodeId>> lists(nodes);
  for (const auto& [u, v] : edges) {
    if (u == v) continue;
    lists[u].insert(v);
    lists[v].insert(u);
  }
  PlainGraph graph{.dim = 1, .features = std::vector<float>(nodes), .classes = 1};
  graph.labels.resize(nodes);
  for (const std::set<NodeId>& list : lists)
    graph.neighbours.emplace_back(list.begin(), list.end());
  for (NodeId node = 0; node < nodes; node += 10) graph.train.push_back(node);
  return graph;
}

PlainGraph Star(size_t nodes) {
  Edges edges;
  for (NodeId leaf = 1; leaf < nodes; ++leaf) edges.emplace_back(0, leaf);
  return GraphOf(nodes, edges);
}

PlainGraph Grid(size_t side) {
  Edges edges;
  for (NodeId node = 0; node < side * side; ++node) {
    if (node % side > 0) edges.emplace_back(node, node - 1);
    if (node >= side) edges.emplace_back(node, node - side);
  }
  return GraphOf(side * side, edges);
}

PlainGraph Triangles(size_t count, size_t isolated) {
  Edges edges;
  for (NodeId node = 0; node < 3 * count; ++node) {
    edges.emplace_back(node, (node / 3 * 3) + ((node + 1) % 3));
  }
  return GraphOf((3 * count) + isolated, edges);
}

// Node i is in community i % communities, and one edge in ten may leave it. Low nodes are hubs.
PlainGraph Communities(size_t nodes, size_t communities, size_t edge_count) {
  RandomStream random(RandomKey(1));
  Edges edges;
  while (edges.size() < edge_count) {
    const NodeId u = random.Below(nodes);
    const NodeId v = random.Below(random.Below(nodes) + 1);
    edges.emplace_back(u, random.Below(10) == 0 ? v : v - (v % communities) + (u % communities));
  }
  return GraphOf(nodes, edges);
}

struct Outcome {
  PartitionReport report;
  std::vector<uint32_t> parts;
  std::vector<std::string> notices;
};

std::set<uint32_t> PartsUsed(const Outcome& outcome) {
  return {outcome.parts.begin(), outcome.parts.end()};
}

class Case {
 public:
  explicit Case(PlainGraph made, bool undirected = true) : graph(std::move(made)) {
    Store(graph, data(), {.undirected = undirected});
  }

  Path data() const { return folder / "data"; }

  Outcome Run(PartitionOptions options, const SandboxOptions& resources = {}) const {
    const Sandbox box(resources);
    options.assignment = box.folder / "a.part";
    Outcome outcome{Partition(box.resources, data(), options, grain)};
    std::ifstream file(options.assignment);
    for (uint32_t part = 0; file >> part;) outcome.parts.push_back(part);
    outcome.notices = box.notices;
    EXPECT_EQ(box.memory.stats().working, 0);
    return outcome;
  }

  Outcome RunAtLeastBudget(PartitionOptions options, SandboxOptions resources = {}) const {
    options.dry_run = true;
    resources.memory = Run(options, resources).report.minimum_memory;
    options.dry_run = false;
    return Run(options, resources);
  }

  double Cut(const std::vector<uint32_t>& parts) const {
    double cut = 0;
    double edges = 0;
    for (NodeId node = 0; node < graph.nodes(); ++node) {
      for (const NodeId other : graph.neighbours[node]) cut += parts[node] != parts[other] ? 1 : 0;
      edges += static_cast<double>(graph.neighbours[node].size());
    }
    return cut / std::max(edges, 1.0);
  }

  // Of the parts that Communities planted.
  double PlantedCut(uint32_t communities) const {
    std::vector<uint32_t> planted(graph.nodes());
    for (NodeId node = 0; node < planted.size(); ++node) planted[node] = node % communities;
    return Cut(planted);
  }

  // No part may have more than `percent` of the mean, or the mean rounded up.
  void ExpectValid(const Outcome& outcome, uint32_t parts, size_t percent = 103) const {
    ASSERT_EQ(outcome.parts.size(), graph.nodes());
    std::vector<size_t> sizes(parts);
    for (const uint32_t part : outcome.parts) ++sizes.at(part);
    EXPECT_GT(std::ranges::min(sizes), 0);
    const size_t most =
        std::max(CeilDiv(graph.nodes(), parts), graph.nodes() * percent / 100 / parts);
    EXPECT_LE(std::ranges::max(sizes), most);
    EXPECT_DOUBLE_EQ(outcome.report.balance, static_cast<double>(std::ranges::max(sizes) * parts) /
                                                 static_cast<double>(graph.nodes()));
    EXPECT_DOUBLE_EQ(outcome.report.cut, Cut(outcome.parts));
  }

  PlainGraph graph;
  TempFolder folder;
  partition::Grain grain;
};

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

// The reference has every array resident. The others page all of them or some, at the least budget
// and with room for wider windows.
void ExpectPagingChangesNothing(Case& test, const PartitionOptions& options) {
  const Outcome resident = test.Run(options);
  test.ExpectValid(resident, options.parts);
  const auto says_it_pages = testing::Contains(testing::HasSubstr("is paging"));
  EXPECT_THAT(resident.notices, testing::Not(says_it_pages));
  for (const uint64_t room_for_a_node : {0, 3, 7, 21}) {
    SCOPED_TRACE(room_for_a_node);
    test.grain.most_room = room_for_a_node * test.graph.nodes();
    const Outcome paged = test.RunAtLeastBudget(options, {.threads = room_for_a_node == 3 ? 1 : 3});
    if (room_for_a_node == 0) {
      EXPECT_THAT(paged.notices, says_it_pages);
    }
    EXPECT_TRUE(paged.parts == resident.parts);
    EXPECT_EQ(paged.report.digest, resident.report.digest);
    EXPECT_EQ(paged.report.cut, resident.report.cut);
    EXPECT_EQ(paged.report.replication, resident.report.replication);
    EXPECT_EQ(paged.report.edge_balance, resident.report.edge_balance);
    EXPECT_EQ(paged.report.train_balance, resident.report.train_balance);
  }
}

// Communities, a hub whose list is longer than a batch, triangles, and a run of isolated nodes that
// is longer than a batch. The nodes fill more than one page of marks.
PlainGraph Medley() {
  const PlainGraph core = Communities(20'000, 4, 40'000);
  Edges edges;
  for (NodeId node = 0; node < core.nodes(); ++node) {
    const auto spread = [](NodeId id) { return id < 10'000 ? id : id + 20'000; };
    for (const NodeId other : core.neighbours[node])
      edges.emplace_back(spread(node), spread(other));
    edges.emplace_back(5000, spread(node));
  }
  for (NodeId node = 0; node < 6000; ++node) {
    edges.emplace_back(10'000 + node, 10'000 + (node / 3 * 3) + ((node + 1) % 3));
  }
  return GraphOf(40'000, edges);
}

TEST(Partition, PagingChangesNothing) {
  Case test(Medley());
  test.grain.batch_links = 16'384;
  ExpectPagingChangesNothing(test, {.parts = 4, .chunk = 0.2});
}

TEST(Partition, PagingChangesNothingInRefiningADirectedGraphUnderEveryConstraint) {
  PlainGraph graph = Communities(5000, 4, 9000);
  for (NodeId node = 0; node < graph.nodes(); node += 2) {
    std::erase_if(graph.neighbours[node], [&](NodeId other) { return other < node; });
  }
  Case test(graph, /*undirected=*/false);
  test.grain.batch_links = 4096;
  ExpectPagingChangesNothing(
      test,
      {.parts = 3, .method = kHash, .refine = true, .balance_edges = true, .balance_train = true});
}

TEST(Partition, PagingChangesNothingWhenLeavesMustBeGrouped) {
  Case test(Star(9000));
  test.grain.batch_links = 2048;
  ExpectPagingChangesNothing(test, {.parts = 3});
}

TEST(Partition, ListsThatComeInPiecesAreReadWhole) {
  Case test(Communities(600, 3, 60'000));
  const std::vector<uint32_t> whole = test.Run({.parts = 3, .method = kDbh}).parts;
  test.grain.batch_links = 128;
  const Outcome pieces = test.RunAtLeastBudget({.parts = 3, .method = kDbh});
  EXPECT_EQ(pieces.parts, whole);
  EXPECT_DOUBLE_EQ(pieces.report.cut, test.Cut(whole));
}

TEST(Partition, MultilevelsLeastBudgetDoesNotGrowWithTheNodes) {
  const auto least = [](size_t nodes) {
    Case test(Triangles(3000, nodes - 9000));
    test.grain.batch_links = 2048;
    return test.Run({.parts = 4, .dry_run = true}).report.minimum_memory;
  };
  EXPECT_LE(least(1'500'000), least(600'000) + MiB(1));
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

TEST(Partition, AFailureOfAnyCallWhilePagingIsReported) {
  Case test(Triangles(30, 0));
  test.grain = {.batch_links = 128, .most_room = 0};
  const PartitionOptions options{.parts = 2, .method = kDbh, .balance_train = true};
  const std::string expected = test.Run(options).report.digest;
  for (int n = 0;; ++n) {
    SCOPED_TRACE(n);
    const TempFolder home;
    FaultyFileSystem disk(home.path());
    disk.FailCall(n, EIO);
    const Sandbox box({.threads = 1, .io = IoBackend::kPread, .fs = &disk});
    try {
      ASSERT_EQ(Partition(box.resources, test.data(), options, test.grain).digest, expected);
      ASSERT_FALSE(disk.fault_fired());
      break;
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), ErrorKind::kSystem) << error.what();
      ASSERT_EQ(box.memory.stats().working, 0);
    }
  }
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

// Pages in part 1, checks its rows, and returns what that read.
ScanStats PageIn(const Case& test, bool halo_rows) {
  const Sandbox box;
  const Outcome outcome = test.Run({.parts = 4, .out = box.folder / "out", .halo_rows = halo_rows});
  std::vector<NodeId> old_nodes(test.graph.nodes());
  std::iota(old_nodes.begin(), old_nodes.end(), 0);
  std::ranges::stable_sort(old_nodes, {}, [&](NodeId node) { return outcome.parts[node]; });

  const Graph dataset(box.resources, box.folder / "out");
  Scanner scanner(box.resources, ScanShape::Smallest(GiB(1), IoBackend::kAuto), Caching::kNever);
  const StoredParts parts(box.resources.memory, dataset);
  const Array<NodeId> halo = parts.ReadHalo(scanner, 1);
  std::vector<NodeId> nodes(parts.nodes(1).size());
  std::iota(nodes.begin(), nodes.end(), parts.nodes(1).begin);
  nodes.insert(nodes.end(), halo.begin(), halo.end());
  std::vector<float> expected;
  for (const NodeId node : nodes) {
    const float* row = &test.graph.features[old_nodes[node] * test.graph.dim];
    expected.insert(expected.end(), row, row + test.graph.dim);
  }
  std::vector<float> rows(expected.size());
  const ScanStats before = scanner.stats();
  auto* next = reinterpret_cast<std::byte*>(rows.data());
  parts.ScanRows(
      scanner, dataset.features().file(), 1, halo.span(),
      [&](std::span<const std::byte> bytes) { next = std::ranges::copy(bytes, next).out; });
  EXPECT_GT(halo.size(), 0);
  EXPECT_EQ(rows, expected);
  return {scanner.stats().bytes_read - before.bytes_read, scanner.stats().reads - before.reads};
}

TEST(Partition, APartPagesInWithFewReadsAndFewerStillWithCopiesOfItsHalo) {
  PlainGraph graph = Grid(100);
  graph.dim = 300;
  graph.features.resize(graph.nodes() * graph.dim);
  std::iota(graph.features.begin(), graph.features.end(), 0);
  const Case test(graph);
  const ScanStats gathered = PageIn(test, false);
  const ScanStats copied = PageIn(test, true);
  EXPECT_LT(gathered.bytes_read, graph.features.size() * sizeof(float) / 2);
  EXPECT_LE(copied.reads, 5);
  EXPECT_LT(copied.reads, gathered.reads);
}

TEST(Partition, AFailureOfAnyCallLeavesEachOutputWholeOrAbsent) {
  const Case test(Grid(4));
  const std::vector<uint32_t> expected = test.Run({.parts = 2}).parts;
  for (int n = 0;; ++n) {
    SCOPED_TRACE(n);
    const TempFolder home;
    FaultyFileSystem disk(home.path());
    disk.FailCall(n / 2, n % 2 == 0 ? ENOSPC : EIO);
    const Sandbox box({.threads = 1, .io = IoBackend::kPread, .fs = &disk});
    bool succeeded = true;
    try {
      Partition(
          box.resources, test.data(),
          {.parts = 2, .assignment = home / "a.part", .out = home / "out", .halo_rows = true});
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), ErrorKind::kSystem) << error.what();
      succeeded = false;
    }
    ASSERT_NE(succeeded, disk.fault_fired());
    for (const auto& entry : std::filesystem::recursive_directory_iterator(home.path())) {
      ASSERT_TRUE(entry.is_directory() || entry.path() == home / "a.part" ||
                  entry.path().parent_path() == home / "out")
          << entry;
    }
    disk.LosePower();
    if (succeeded || std::filesystem::exists(home / "out")) {
      VerifyDataset(Sandbox().resources, home / "out");
    }
    if (succeeded || std::filesystem::exists(home / "a.part")) {
      ASSERT_EQ(ReadBytes(home / "a.part").size(), 2 * expected.size());
    }
    if (succeeded) break;
  }
}

}  // namespace
}  // namespace sluice::test

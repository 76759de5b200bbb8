#include "engine/rows/circular_scan.h"

#include <cstring>
#include <set>

#include "sluice/loader.h"
#include "tests/engine/batches.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// Rows are a little over two blocks, so they cross the pieces of a scan.
class CircularScans : public testing::Test {
 protected:
  static constexpr int kShift = 32;

  CircularScans() {
    Store(graph, box.folder / "data");
    open = std::make_unique<OpenGraph>(box.resources, box.folder / "data");
  }

  // Each has up to `draws` nodes.
  void AddBatches(size_t count, size_t draws) {
    for (; count > 0; --count) {
      std::set<uint64_t> keys;
      for (size_t i = 0; i < draws; ++i) keys.insert(random.Below(graph.nodes()) << kShift);
      waiting.emplace_back().input().keys = box.memory.AllocateArray<uint64_t>(keys.size(), "keys");
      std::ranges::copy(keys, waiting.back().input().keys.begin());
    }
  }

  // Until the plan fails. Returns the bytes that it read.
  uint64_t Serve(const CircularScanPlan& plan) {
    Scanner scanner(box.resources, ScanShape::Smallest(GiB(1), IoBackend::kAuto), Caching::kNever);
    CircularScan scan(scanner, open->dataset, kShift, plan);
    const auto check = [&](Range keys) {
      for (size_t i = keys.begin; i < keys.end; ++i) {
        const NodeId node = waiting.front().input().keys[i] >> kShift;
        const uint32_t slot = scan.SlotOf(i);
        EXPECT_LT(slot, plan.slots);
        EXPECT_EQ(std::memcmp(scan.pool().features(slot), &graph.features[node * graph.dim],
                              graph.dim * sizeof(float)),
                  0);
        EXPECT_EQ(std::memcmp(scan.pool().labels(slot).data(), &graph.labels[node], 4), 0);
      }
    };
    for (; !waiting.empty() && scan.StartLoad(waiting); waiting.pop_front()) {
      const uint64_t keys = waiting.front().input().keys.size();
      uint64_t next = 0;
      for (const Range some : scan.unread()) check({std::exchange(next, some.end), some.begin});
      check({next, keys});
      scan.FinishLoad();
      check({0, keys});
      scan.Advance();
    }
    return scanner.stats().bytes_read;
  }

  Sandbox box;
  PlainGraph graph = RandomGraph({.nodes = 4000, .dim = 2100});
  std::unique_ptr<OpenGraph> open;
  RandomStream random{RandomKey(3)};
  Subgraphs waiting;
};

TEST_F(CircularScans, TurnsServeMoreBatchesFromAPassThanWindowsDoInTheSameRoom) {
  AddBatches(60, 800);
  const uint64_t windows = Serve({.slots = 2400, .ahead = 4, .groups = 1});
  ASSERT_TRUE(waiting.empty());
  AddBatches(60, 800);
  const uint64_t turns = Serve({.slots = 2400, .ahead = 8, .groups = 8});
  ASSERT_TRUE(waiting.empty());
  EXPECT_LT(turns, windows * 3 / 4);
}

TEST_F(CircularScans, BatchesThatOutgrowThePlanEndItAndANewOneAlwaysStarts) {
  AddBatches(10, 50);
  AddBatches(30, 1000);
  const CircularScanPlan plan{.slots = 1000, .ahead = 6, .groups = 6};
  Serve(plan);
  ASSERT_FALSE(waiting.empty());
  while (!waiting.empty()) {
    const size_t before = waiting.size();
    Serve(plan);
    ASSERT_LT(waiting.size(), before);
  }
}

TEST_F(CircularScans, ThePlanTakesTurnsForALongEpochAndOnePassForAShortOne) {
  const LoaderOptions options{.fanout = {3}, .batch_size = 100};
  const SubgraphBounds bounds(open->dataset, InputList(open->dataset, options), 2);
  const auto plan = [&](uint64_t batches) {
    return CircularScan::Plan(open->dataset, bounds, waiting, batches, MiB(17), KiB(200));
  };
  AddBatches(3, 400);
  EXPECT_EQ(plan(3).groups, 1);
  EXPECT_EQ(plan(3).ahead, 3);
  AddBatches(17, 400);
  EXPECT_GT(plan(500).groups, 8);
  EXPECT_LE(CircularScan::Footprint(open->dataset, bounds, plan(500)), MiB(17) - KiB(200));
}

// The first seeds have no neighbours, so the first plan and the first buffers are too small.
TEST(NeighbourLoader, BatchesThatGrowAreTheSameAtAnyBudget) {
  PlainGraph graph = RandomGraph({.nodes = 20000, .dim = 600});
  std::fill_n(graph.neighbours.begin(), 6000, std::vector<NodeId>());
  const TempFolder folder;
  Store(graph, folder / "data");
  const LoaderOptions options{.fanout = {4, 3}, .batch_size = 100};
  for (const uint64_t mib : {28, 32, 40, 56}) {
    NeighbourLoader roomy(folder / "data", options, {.memory = MiB(256)});
    NeighbourLoader tight(folder / "data", options, {.memory = MiB(mib)});
    for (uint64_t epoch = 0; epoch < 2; ++epoch) {
      roomy.Start(epoch);
      tight.Start(epoch);
      while (const std::optional<Subgraph> wanted = roomy.Next()) {
        const Subgraph got = tight.Next().value_or(Subgraph());
        ASSERT_TRUE(std::ranges::equal(got.features.values, wanted->features.values)) << mib;
        ASSERT_TRUE(std::ranges::equal(got.classes.values, wanted->classes.values)) << mib;
        ASSERT_TRUE(std::ranges::equal(got.edges.values, wanted->edges.values)) << mib;
      }
      EXPECT_FALSE(tight.Next());
    }
  }
}

}  // namespace
}  // namespace sluice::test

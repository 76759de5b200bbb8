#include "tests/engine/partition/case.h"
#include "tests/support/faulty_file_system.h"

namespace sluice::test::cuts {
namespace {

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

}  // namespace
}  // namespace sluice::test::cuts

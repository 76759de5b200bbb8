#include "storage/parts/stored_parts.h"

#include <numeric>

#include "storage/verify/verify.h"
#include "tests/engine/partition/case.h"
#include "tests/support/faulty_file_system.h"

namespace sluice::test::cuts {
namespace {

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
}  // namespace sluice::test::cuts

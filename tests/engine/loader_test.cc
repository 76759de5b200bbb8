#include <hwy/base.h>

#include <cstring>
#include <set>
#include <stdexcept>

#include "tests/engine/batches.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

void ExpectRows(const Graph& graph, const Hop& hop, const Batch& batch) {
  ASSERT_EQ(batch.input.rows, hop.size());
  size_t row = 0;
  for (const auto& [node, sample] : hop) {
    const std::byte* bytes = batch.input.data + (row * batch.input.row_bytes());
    const auto* sums = reinterpret_cast<const float*>(bytes);
    const auto* narrow = reinterpret_cast<const hwy::bfloat16_t*>(sums + graph.dim);
    ASSERT_EQ(batch.sample.scales[row++], MeanScale(sample.size()));
    for (size_t column = 0; column < graph.dim; ++column) {
      float sum = 0;
      for (const NodeId neighbour : sample) sum += graph.features[(neighbour * graph.dim) + column];
      ASSERT_TRUE(sample.empty() || sums[column] == sum) << "node " << node << " column " << column;
      const float root = graph.features[(node * graph.dim) + column];
      if (batch.input.roots == Accumulators::Roots::kF32) {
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

class LoaderRows : public testing::TestWithParam<LoaderCase> {};

// The files span several chunks, and no row size divides a block, so rows cross every kind of edge.
TEST_P(LoaderRows, AreTheSumsAndRootsOfTheSampledNodes) {
  const LoaderCase c = GetParam();
  Graph graph = RandomGraph({.nodes = c.nodes, .dim = c.dim, .split = 40});
  const Sandbox sandbox({.threads = c.threads});
  Store(graph, sandbox.folder.path(), {.type = c.type});
  const bool rounds = c.type == FeatureType::kF32 && c.precision == Precision::kBf16;
  RoundFeatures(graph, rounds ? FeatureType::kBf16 : c.type);
  OpenGraph open(sandbox.resources, sandbox.folder.path());
  const BatchSpec spec = open.Spec(16, {3, 6});
  const std::vector<PlainBatch> expected = open.Sample(spec, {0, spec.batches()});
  size_t next = 0;
  std::vector<size_t> distinct;
  const auto check = [&](const Batch& batch) {
    ASSERT_EQ(batch.sample.index, next);
    const PlainBatch& plain = expected.at(next++);
    ExpectRows(graph, plain.hops.back(), batch);
    for (size_t i = 0; i < plain.seeds.size(); ++i) {
      EXPECT_EQ(batch.sample.labels[batch.sample.seed_rows[i]], graph.labels[plain.seeds[i]]);
    }
    std::set<NodeId> rows;
    for (const auto& [node, sample] : plain.hops.back()) {
      rows.insert(node);
      rows.insert(sample.begin(), sample.end());
    }
    distinct.push_back(rows.size());
  };
  for (const bool resident : {true, false}) {
    next = 0;
    distinct.clear();
    const Profile profile = open.Load(spec, c.precision, resident, check);
    ASSERT_EQ(next, 3);
    EXPECT_EQ(profile.cached_windows, resident ? profile.windows : 0);
    std::ranges::sort(distinct);
    EXPECT_EQ(profile.rows_per_batch, distinct[1]);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Shapes, LoaderRows,
    testing::Values(LoaderCase{1, 300, FeatureType::kF32, Precision::kBf16, 1},
                    LoaderCase{37, 40'000, FeatureType::kF32, Precision::kFp32, 2},
                    LoaderCase{333, 9000, FeatureType::kF16, Precision::kBf16, 3},
                    LoaderCase{333, 9000, FeatureType::kBf16, Precision::kFp32, 7},
                    LoaderCase{5001, 400, FeatureType::kF32, Precision::kBf16, 2}),
    [](const auto& named) { return std::to_string(named.index); });

class LoaderTest : public testing::Test {
 protected:
  LoaderTest() { Store(RandomGraph({.nodes = 4000, .dim = 500, .split = 400}), folder.path()); }

  TempFolder folder;
  Sandbox sandbox{{.memory = MiB(16)}};
};

TEST_F(LoaderTest, AnErrorInComputeStopsTheLoadingThreadAndFreesEverything) {
  const OpenGraph open(sandbox.resources, folder.path());
  const uint64_t before = sandbox.memory.stats().working;
  const auto fail = [](const Batch&) { throw std::runtime_error("compute failed"); };
  EXPECT_THROW(open.Load(open.Spec(8, {5, 5}), Precision::kFp32, false, fail), std::runtime_error);
  EXPECT_EQ(sandbox.memory.stats().working, before);
}

TEST_F(LoaderTest, ADamagedRowNeverReachesCompute) {
  FlipBit(folder / "features.bin", 2001);  // In the hub's row.
  const OpenGraph open(sandbox.resources, folder.path());
  const auto consume = [](const Batch&) { ADD_FAILURE(); };
  EXPECT_THAT([&] { open.Load(open.Spec(400, {1}), Precision::kFp32, false, consume); },
              FailsWith(ErrorKind::kDamaged, "features.bin"));
}

}  // namespace
}  // namespace sluice::test

#include "storage/import/generate.h"
#include "storage/import/import.h"
#include "storage/verify/verify.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

TEST(RealGraphs, ImportWithThePublishedCounts) {
  const auto data = RealData();
  if (!data) GTEST_SKIP() << kNoRealData;
  struct PlainGraph {
    std::string name;
    uint64_t nodes, edges, feature_dim, classes;
  };
  for (const PlainGraph& graph : std::vector<PlainGraph>{{"cora", 2708, 5278, 1433, 7},
                                                         {"citeseer", 3327, 4552, 3703, 6},
                                                         {"pubmed", 19717, 44324, 500, 3},
                                                         {"blogcatalog", 10312, 333983, 0, 39}}) {
    SCOPED_TRACE(graph.name);
    const Sandbox box({.memory = MiB(8)});
    const Path raw = *data / graph.name;
    ImportOptions options{.edges = {raw / "edges.csv.gz"}, .undirected = true};
    if (graph.feature_dim > 0) options.features = {raw / "features.npy.gz"};
    options.labels = raw / "labels.csv";
    options.split = raw / "split.csv";
    const DatasetInfo info = Import(box.resources, box.folder / "set", options).info;
    EXPECT_EQ(info.nodes, graph.nodes);
    EXPECT_EQ(info.edges, 2 * graph.edges);
    EXPECT_EQ(info.feature_dim, graph.feature_dim);
    EXPECT_EQ(info.classes, graph.classes);
    EXPECT_EQ(info.label_kind, graph.feature_dim > 0 ? LabelKind::kClass : LabelKind::kMultiLabel);
    EXPECT_GT(info.train, 0);
    VerifyDataset(box.resources, box.folder / "set");
  }
}

TEST(Generate, GivesTheSameBytesAtAnyBudgetAndThreadCount) {
  const Sandbox small({.memory = MiB(8), .threads = 3});
  const Sandbox large({.threads = 1});
  const GenerateOptions options{.scale = 0.001, .feature_dim = 9};
  const ImportReport paged = Generate(small.resources, small.folder / "set", options);
  const ImportReport held = Generate(large.resources, large.folder / "set", options);
  EXPECT_GT(paged.scratch_bytes, 0);
  EXPECT_EQ(held.scratch_bytes, 0);
  EXPECT_EQ(paged.info.digest, held.info.digest);
  EXPECT_EQ(paged.info.edges + paged.duplicate_edges + (2 * paged.self_loops), 3'200'000);
  VerifyDataset(small.resources, small.folder / "set");
}

}  // namespace
}  // namespace sluice::test

#include "engine/infer/predict.h"

#include <cerrno>
#include <cmath>
#include <sstream>

#include "engine/run/train_run.h"
#include "engine/train/trainer.h"
#include "tests/engine/reference_model.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/plain_graph.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

using Table = std::vector<std::vector<double>>;

// The rows of a CSV file of numbers, after its header.
Table ParseCsv(const std::string& text) {
  std::istringstream lines(text.substr(text.find('\n') + 1));
  Table table;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream cells(line);
    table.emplace_back();
    for (std::string cell; std::getline(cells, cell, ',');) table.back().push_back(std::stod(cell));
  }
  return table;
}

class PredictTest : public OnHardware {
 protected:
  // The model widens, keeps its width, then narrows.
  void TrainOn(const GraphOptions& graph_options, const StoreOptions& store = {}) {
    graph = RandomGraph(graph_options);
    Store(graph, folder / "data", store);
    RoundFeatures(graph, store.type);
    const TrainOptions options{
        .model = model, .epochs = 3, .batch_size = 32, .out = run, .force = true};
    trained = Train(sandbox.resources, folder / "data", options);
  }

  Table Expected(size_t layers) {
    const Parameters weights(sandbox.memory,
                             ReadRunConfig(LocalFileSystem(), run).MakeModel().tensors());
    ReadModel(LocalFileSystem(), run, weights);
    const at::Tensor rows =
        ReferenceOutput(graph, WholeGraph(graph, 3), model, TensorsOf(weights), layers)
            .contiguous();
    Table table;
    for (const double* row = rows.data_ptr<double>(); table.size() < graph.nodes();
         row += rows.size(1)) {
      table.emplace_back(row, row + rows.size(1));
    }
    return table;
  }

  std::string Output(PredictOptions options, const SandboxOptions& resources = {}) {
    options.out = out;
    options.force = true;
    report =
        Predict(Sandbox(resources).resources, run, options, Opener({GetParam(), 1, device_budget}));
    return ReadBytes(out);
  }

  void ExpectPredictions(const Table& rows) {
    const Table logits = Expected(3);
    for (const std::vector<double>& row : rows) {
      const std::vector<double>& expected = logits.at(static_cast<size_t>(row.at(0)));
      const double chosen = expected.at(static_cast<size_t>(row.at(1)));
      ASSERT_NEAR(chosen, std::ranges::max(expected), 1e-4);
      double total = 0;
      for (const double logit : expected) total += std::exp(logit - chosen);
      ASSERT_NEAR(row.at(2), 1 / total, 1e-4);
    }
  }

  void ExpectEmbeddings(const Table& rows) {
    const Table hidden = Expected(2);
    for (const std::vector<double>& row : rows) {
      const std::vector<double>& expected = hidden.at(static_cast<size_t>(row[0]));
      ASSERT_THAT(
          std::vector(row.begin() + 1, row.end()),
          testing::Pointwise(testing::DoubleNear(1e-5 * std::max(1.0, std::ranges::max(expected))),
                             expected));
    }
  }

  TempFolder folder;
  Sandbox sandbox;
  Path run = folder / "run";
  Path out = folder / "out.csv";
  ModelOptions model{.fanout = {3, 3, 3}, .hidden = 24};
  uint64_t device_budget = 0;
  PlainGraph graph;
  TrainReport trained;
  PredictReport report;
};

using PredictOnDevice = PredictTest;

TEST_P(PredictOnDevice, EveryModelMatchesTheReferenceOnAllNodesAndOnListedOnes) {
  WriteBytes(folder / "nodes.txt", "499\n1\n0\n77\n");
  for (const ModelKind kind : {ModelKind::kSage, ModelKind::kGcn, ModelKind::kGat, ModelKind::kGin,
                               ModelKind::kSgc, ModelKind::kNone}) {
    for (const bool extras : {false, true}) {
      SCOPED_TRACE(testing::Message() << Name(kind) << extras);
      model.kind = kind;
      model.layer_norm = model.residual = extras && kind != ModelKind::kSgc;
      TrainOn({.dim = extras ? 41U : 19U, .weighted = extras},
              {.type = FeatureType::kF16, .id_bytes = 8});
      device_budget = extras ? MiB(16) : 0;
      const std::string text = Output({});
      EXPECT_THAT(text, testing::StartsWith("node,prediction,score\n"));
      const Table rows = ParseCsv(text);
      ASSERT_EQ(rows.size(), graph.nodes());
      for (size_t node = 0; node < rows.size(); ++node) ASSERT_EQ(rows[node][0], node);
      ExpectPredictions(rows);
      ExpectEmbeddings(ParseCsv(Output({.embeddings = true})));
      PredictOptions listed{.nodes = folder / "nodes.txt",
                            .fanout = std::vector(3, kAllNeighbours)};
      ExpectPredictions(ParseCsv(Output(listed)));
      listed.embeddings = true;
      ExpectEmbeddings(ParseCsv(Output(listed)));
    }
  }
}

SLUICE_ON_ALL_HARDWARE(PredictOnDevice);

TEST_P(PredictTest, WeighedSumsDoNotDependOnHowManyPassesAHubTakes) {
  for (const ModelKind kind : {ModelKind::kGcn, ModelKind::kGat}) {
    model = {.kind = kind, .fanout = {2, 2}, .hidden = 8};
    TrainOn({.nodes = 100'000, .degree = 2, .dim = 5, .weighted = true});
    const std::string roomy = Output({});
    EXPECT_TRUE(Output({}, {.memory = report.plan.minimum_memory}) == roomy);
    EXPECT_GT(report.profile.windows, 20);
  }
}

TEST_P(PredictTest, AllNodesGiveTheSameBytesAtTheLeastBudgetWhereTheHubDoesNotFit) {
  // The hub has about 190,000 neighbours, and the least budget leaves under 1 MiB for them.
  TrainOn({.nodes = 300'000, .degree = 2, .dim = 5});
  const std::string roomy = Output({});
  EXPECT_EQ(report.profile.windows, 3);
  const uint64_t least = report.plan.minimum_memory;
  EXPECT_THAT([&] { Output({}, {.memory = least - MiB(1)}); },
              FailsWith(ErrorKind::kBudget, "predicting every node"));
  EXPECT_TRUE(Output({}, {.memory = least}) == roomy);
  EXPECT_GT(report.profile.windows, 30);
  EXPECT_TRUE(Output({}, {.memory = least + MiB(70), .threads = 3, .io = IoBackend::kMmap}) ==
              roomy);
}

TEST_P(PredictTest, ListedNodesKeepTheirOrderAndRepeats) {
  TrainOn({});
  WriteBytes(folder / "nodes.txt", "499\n1\n0\n1\n77\n");
  PredictOptions options{
      .nodes = folder / "nodes.txt", .fanout = std::vector(3, kAllNeighbours), .batch_size = 4};
  const Table rows = ParseCsv(Output(options));
  std::vector<double> nodes;
  for (const std::vector<double>& row : rows) nodes.push_back(row[0]);
  EXPECT_THAT(nodes, testing::ElementsAre(499, 1, 0, 1, 77));
  ExpectPredictions(rows);
  options.embeddings = true;
  const Table embeddings = ParseCsv(Output(options));
  ASSERT_EQ(embeddings.size(), 5);
  ExpectEmbeddings(embeddings);
}

TEST_P(PredictTest, TheTestSplitReproducesTheReportedScore) {
  TrainOn({});
  double labelled = 0;
  double right = 0;
  for (const std::vector<double>& row : ParseCsv(Output({.split = Split::kTest}))) {
    const int32_t label = graph.labels[static_cast<size_t>(row[0])];
    labelled += label != kUnlabelled ? 1 : 0;
    right += label == row[1] ? 1 : 0;
  }
  EXPECT_EQ(trained.test, right / labelled);
}

TEST_P(PredictTest, RefusesDataThatIsNotTheModels) {
  TrainOn({});
  Store(RandomGraph({.dim = 20}), folder / "wider");
  EXPECT_THAT([&] { Output({.dataset = folder / "wider"}); },
              FailsWith(ErrorKind::kInput, "has 20 feature columns"));
  graph = RandomGraph({.nodes = 700, .seed = 1});
  Store(graph, folder / "data");
  EXPECT_THAT([&] { Output({}); }, FailsWith(ErrorKind::kInput, "has changed since training"));
  ExpectPredictions(ParseCsv(Output({.dataset = folder / "data"})));
  EXPECT_EQ(report.nodes, 700);
}

TEST_P(PredictTest, ThePlannedScratchSpaceIsEnoughAndLessIsRefusedBeforeWork) {
  TrainOn({});
  Output({.dry_run = true});
  const uint64_t planned = report.plan.scratch_bytes;
  EXPECT_THAT([&] { Output({}, {.scratch_limit = planned - 1}); },
              FailsWith(ErrorKind::kBudget, "--scratch-limit"));
  EXPECT_FALSE(std::filesystem::exists(out));
  EXPECT_EQ(ParseCsv(Output({}, {.scratch_limit = planned})).size(), graph.nodes());
}

TEST_P(PredictTest, AFailureOfAnyFileCallLeavesTheOldOutputOrTheWholeNewOne) {
  TrainOn({.nodes = 100, .split = 20});
  const std::string whole = Output({});
  for (int n = 0;; ++n) {
    WriteBytes(out, "old");
    FaultyFileSystem disk(folder.path());
    disk.FailCall(n, ENOSPC);
    try {
      ASSERT_EQ(Output({}, {.io = IoBackend::kPread, .fs = &disk}), whole);
    } catch (const Error&) {
      ASSERT_THAT(ReadBytes(out), testing::AnyOf("old", whole)) << n;
    }
    if (!disk.fault_fired()) break;
  }
}

INSTANTIATE_TEST_SUITE_P(, PredictTest, testing::Values(Hardware::kCpu), NameOf);

}  // namespace
}  // namespace sluice::test

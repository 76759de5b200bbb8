// What only a C++ host can do: import from its arrays, and give a layer of its own.
#include <cmath>
#include <numeric>

#include "sluice/engine.h"
#include "tests/support/plain_graph.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

using Call = ExperimentalLayer::Call;

class Host : public testing::Test {
 protected:
  Host() { Store(graph, folder / "data"); }

  TrainReport Train(const std::optional<ExperimentalLayer>& layer, bool resume = false) {
    return engine.Train(engine.Open(folder / "data"),
                        {.model = {.fanout = {4, 4}, .hidden = 24, .experimental_layer = layer},
                         .epochs = resume ? 5U : 4U,
                         .batch_size = 32,
                         .lr = 0.01,
                         .out = run,
                         .resume = resume,
                         .force = !resume});
  }

  PlainGraph graph = RandomGraph({});
  TempFolder folder;
  Path run = folder / "run";
  Engine engine{{.memory = MiB(256), .devices = {{DeviceKind::kCpu}}}};
};

// f(x) = x * scale, where `scale` is learnt or stays 1.
ExperimentalLayer Scaling(bool learns) {
  return {.name = "scaling",
          .parameters = {{.name = "scale", .initial = 1}},
          .forward =
              [](const Call& call, float* output) {
                for (size_t i = 0; i < call.rows * call.width; ++i)
                  output[i] = call.input[i] * call.parameters[0][i % call.width];
              },
          .backward =
              [learns](const Call& call, const float* of_output, float* of_input,
                       std::span<float* const> of_own) {
                for (size_t i = 0; i < call.rows * call.width; ++i) {
                  of_input[i] = of_output[i] * call.parameters[0][i % call.width];
                  if (learns) of_own[0][i % call.width] += of_output[i] * call.input[i];
                }
              }};
}

TEST_F(Host, AHookCannotStartAJobOnItsOwnEngine) {
  const Hooks hooks{.progress = [&](const Progress&) { engine.Verify(folder / "data"); }};
  EXPECT_THAT([&] { engine.Verify(folder / "data", hooks); },
              FailsWith(ErrorKind::kUsage, "a hook"));
  EXPECT_GT(engine.Verify(folder / "data").files, 0);
}

TEST_F(Host, WhatALayerThrowsIsAnErrorThatNamesIt) {
  ExperimentalLayer layer = Scaling(true);
  layer.forward = [](const Call&, float*) { throw std::logic_error("oops"); };
  EXPECT_THAT([&] { Train(layer); }, FailsWith(ErrorKind::kUsage, "scaling failed: oops"));
}

TEST_F(Host, ArraysAndACallbackImportAsTheGraphIs) {
  std::vector<GraphArrays::Edge> edges;
  for (size_t node = 0; node < graph.nodes(); ++node) {
    for (const NodeId source : graph.neighbours[node])
      edges.push_back({static_cast<int64_t>(source), static_cast<int64_t>(node)});
  }
  const std::vector<int64_t> classes(graph.labels.begin(), graph.labels.end());
  const std::vector<int64_t> train(graph.train.begin(), graph.train.end());
  size_t next = 100;
  const auto one_more = [&](std::span<GraphArrays::Edge> room) -> size_t {
    if (next == edges.size()) return 0;
    room[0] = edges[next++];
    return 1;
  };
  engine.ImportArrays(folder / "mine", {.edges = std::span(edges).first(100),
                                        .more_edges = one_more,
                                        .features = graph.features,
                                        .feature_dim = graph.dim,
                                        .classes = classes,
                                        .train = train});
  for (const char* name :
       {"offsets.bin", "neighbours.bin", "features.bin", "labels.bin", "train.bin"})
    EXPECT_TRUE(ReadBytes(folder / "mine" / name) == ReadBytes(folder / "data" / name)) << name;
}

TEST_F(Host, BadArraysAndACallbackThatThrowsLeaveNothing) {
  const std::vector<GraphArrays::Edge> edges = {{0, 1}, {-4, 2}};
  EXPECT_THAT([&] { engine.ImportArrays(folder / "mine", {.edges = edges}); },
              FailsWith(ErrorKind::kInput, "-4"));
  const auto fails = [](std::span<GraphArrays::Edge>) -> size_t { throw std::range_error("mine"); };
  EXPECT_THROW(engine.ImportArrays(folder / "mine", {.more_edges = fails}), std::range_error);
  EXPECT_THAT(LocalFileSystem().List(folder.path()), testing::ElementsAre("data"));
}

TEST_F(Host, TheIdentityLayerIsGraphSageAndAParameterLearns) {
  const ExperimentalLayer identity{
      .name = "identity",
      .forward = [](const Call& call,
                    float* output) { std::copy_n(call.input, call.rows * call.width, output); },
      .backward =
          [](const Call& call, const float* of_output, float* of_input, std::span<float* const>) {
            std::copy_n(of_output, call.rows * call.width, of_input);
          }};
  EXPECT_NEAR(Train(identity).epochs.back().loss, Train({}).epochs.back().loss, 1e-3);
  EXPECT_LT(Train(Scaling(true)).epochs.back().loss, Train(Scaling(false)).epochs.back().loss);
}

TEST_F(Host, ARunAsksForItsLayerAgain) {
  const ExperimentalLayer layer = Scaling(true);
  Train(layer);
  EXPECT_THAT([&] { Train({}, true); }, FailsWith(ErrorKind::kUsage, "layer"));
  EXPECT_THAT([&] { const Predictor predictor(run); }, FailsWith(ErrorKind::kUsage, "scaling"));
  EXPECT_THAT([&] { engine.Predict(run, {.out = folder / "out.csv"}); },
              FailsWith(ErrorKind::kUsage, "scaling"));
  EXPECT_EQ(Train(layer, true).epochs.size(), 5);
  engine.Verify(run);

  engine.Predict(run, {.out = folder / "out.csv", .experimental_layer = layer});
  const std::string all = ReadBytes(folder / "out.csv");
  const Predictor predictor(run, {.fanout = {-1, -1}, .experimental_layer = layer});
  for (const std::string id : {"0", "1", "77"}) {
    const Prediction one = predictor.Predict({&id, 1}).front();
    const std::string start = "\n" + id + "," + one.label + ",";
    ASSERT_THAT(all, testing::HasSubstr(start));
    EXPECT_NEAR(std::stod(all.substr(all.find(start) + start.size())), one.score, 1e-4);
  }
}

TEST_F(Host, ALoaderThatHasThrownGivesNothingMore) {
  FlipBit(folder / "data" / "features.bin", 100);
  NeighbourLoader loader(folder / "data", {.fanout = {3}, .batch_size = 10});
  EXPECT_THAT([&] { loader.Next(); }, FailsWith(ErrorKind::kDamaged, "features.bin"));
  EXPECT_FALSE(loader.Next());
}

TEST_F(Host, ALoaderThatIsStoppedStartsAgain) {
  NeighbourLoader loader(folder / "data", {.fanout = {3}, .batch_size = 10});
  const std::stop_source stop;
  stop.request_stop();
  EXPECT_THAT([&] { loader.Next(stop.get_token()); }, FailsWith(ErrorKind::kInterrupted, ""));
  EXPECT_FALSE(loader.Next());
  loader.Start(1);
  uint64_t batches = 0;
  while (loader.Next()) ++batches;
  EXPECT_EQ(batches, 50);
}

}  // namespace
}  // namespace sluice::test

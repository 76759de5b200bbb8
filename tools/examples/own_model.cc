// A program with its own graph and its own LibTorch model. Sluice stores the one and feeds the
// other. Then Sluice trains a model itself, from a layer of the program's.
//
//   sluice_own_model_example FOLDER
#include <iostream>
#include <numeric>
#include <random>

#include "sluice/engine.h"
#include "sluice/torch.h"

namespace {

constexpr int64_t kNodes = 4000;
constexpr int64_t kClasses = 4;
constexpr int64_t kDim = 8;

// Neighbours share a class, and a node's own features only hint at it.
void ImportGraph(sluice::Engine& engine, const std::filesystem::path& dataset) {
  std::mt19937 random(0);
  std::normal_distribution<float> noise;
  std::vector<float> features(kNodes * kDim);
  std::vector<int64_t> classes(kNodes);
  for (float& value : features) value = noise(random);
  for (int64_t node = 0; node < kNodes; ++node) {
    classes[node] = node % kClasses;
    features[(node * kDim) + classes[node]] += 1.5F;
  }
  std::vector<int64_t> nodes(kNodes);
  std::iota(nodes.begin(), nodes.end(), 0);

  int64_t made = 0;
  const auto more_edges = [&](std::span<sluice::GraphArrays::Edge> room) {
    room = room.first(std::min<size_t>(room.size(), (8 * kNodes) - made));
    for (auto& edge : room) {
      edge.src = made++ % kNodes;
      edge.dst = (edge.src + (kClasses * static_cast<int64_t>(random()))) % kNodes;
    }
    return room.size();
  };
  engine.ImportArrays(dataset,
                      {.more_edges = more_edges,
                       .features = features,
                       .feature_dim = kDim,
                       .classes = classes,
                       .train = std::span(nodes).first(kNodes / 2),
                       .test = std::span(nodes).last(kNodes / 2)},
                      {.undirected = true});
}

// Softmax regression on each node's features and the largest of its neighbours'.
at::Tensor Logits(const at::Tensor& weights, const sluice::TorchBatch& batch) {
  const at::Tensor pooled = at::zeros_like(batch.x).index_reduce(
      0, batch.edge_index[1], batch.x.index_select(0, batch.edge_index[0]), "amax", false);
  return at::cat({batch.x, pooled}, 1).slice(0, 0, batch.batch_size).mm(weights);
}

double TrainOwnModel(const std::filesystem::path& dataset) {
  const at::Tensor weights = at::zeros({2 * kDim, kClasses}).set_requires_grad(true);
  sluice::NeighbourLoader train(
      dataset, {.fanout = {10}, .batch_size = 100, .split = sluice::Split::kTrain, .shuffle = true},
      {.memory = sluice::MiB(64)});
  for (int epoch = 0; epoch < 5; ++epoch) {
    train.Start(epoch);
    while (const auto next = train.Next()) {
      const sluice::TorchBatch batch = sluice::ToTorch(*next);
      const at::Tensor loss =
          at::cross_entropy_loss(Logits(weights, batch), batch.y.slice(0, 0, batch.batch_size));
      weights.detach().sub_(torch::autograd::grad({loss}, {weights})[0], /*alpha=*/0.2);
    }
  }
  sluice::NeighbourLoader test(dataset, {.fanout = {10}, .split = sluice::Split::kTest},
                               {.memory = sluice::MiB(64)});
  double right = 0;
  while (const auto next = test.Next()) {
    const sluice::TorchBatch batch = sluice::ToTorch(*next);
    right += Logits(weights, batch)
                 .argmax(1)
                 .eq(batch.y.slice(0, 0, batch.batch_size))
                 .sum()
                 .item<double>();
  }
  return right / static_cast<double>(test.info().test);
}

double TrainOwnLayer(sluice::Engine& engine, const std::filesystem::path& dataset) {
  const sluice::ExperimentalLayer gated = sluice::ExperimentalTorchLayer(
      {.name = "gated", .parameters = {{"gate", /*matrix=*/true}}},
      [](const at::Tensor& x, at::TensorList own) { return x * x.mm(own[0]).sigmoid(); });
  const sluice::ModelOptions model{.fanout = {10, 5}, .hidden = 16, .experimental_layer = gated};
  return engine
      .Train(engine.Open(dataset), {.model = model, .epochs = 5, .batch_size = 100, .lr = 0.01})
      .test.value_or(0);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: sluice_own_model_example FOLDER\n";
    return 2;
  }
  const std::filesystem::path dataset = std::filesystem::path(argv[1]) / "graph";
  sluice::Engine engine({.memory = sluice::MiB(256)});
  ImportGraph(engine, dataset);
  std::cout << "own model " << TrainOwnModel(dataset) << '\n';
  std::cout << "own layer " << TrainOwnLayer(engine, dataset) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}

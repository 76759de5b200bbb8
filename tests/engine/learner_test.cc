// The fused kernels against the same model in plain LibTorch operations, in double precision, on
// every vector unit that this processor has.
#include "engine/nn/learner.h"

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/optim/adam.h>

#include <array>
#include <set>

#include "engine/kernels/targets.h"
#include "engine/nn/forward.h"
#include "tests/engine/batches.h"
#include "tests/support/sandbox.h"

// After targets.h, which it depends on.
#include <hwy/targets.h>

namespace sluice::test {
namespace {

at::Tensor AsDoubles(const float* values, at::IntArrayRef shape) {
  return at::from_blob(const_cast<float*>(values), shape, at::kFloat).to(at::kDouble);
}

std::vector<at::Tensor> TensorsOf(const Parameters& parameters) {
  std::vector<at::Tensor> tensors;
  for (const TensorSpec& spec : parameters.tensors()) {
    tensors.push_back(AsDoubles(&parameters.values()[spec.floats.begin], spec.shape));
  }
  return tensors;
}

double RelativeError(const at::Tensor& actual, const at::Tensor& expected) {
  return ((actual - expected).norm() / expected.norm()).item<double>();
}

// What dropout multiplies each value by, found by passing ones through the kernel.
at::Tensor DropoutFactors(const Compute& compute, const Dropout& dropout, int64_t rows,
                          int64_t columns) {
  const std::vector<float> ones(std::max(rows, columns), 1);
  const auto column_of = [&](size_t height) {
    return Matrix{height, {Columns::Of(ones.data(), 1)}};
  };
  const auto weights =
      PackedWeights::ForForward(compute.memory, column_of(columns), compute.precision);
  std::vector<float> factors(rows * columns);
  ParallelDense(compute,
                {.input = column_of(rows), .weights = &weights, .relu = true, .dropout = dropout},
                {0, static_cast<uint64_t>(rows)}, factors.data());
  return AsDoubles(factors.data(), {rows, columns});
}

// Holds a row for every node of the graph, and fills those of each hop's destinations.
at::Tensor ReferenceLogits(const Compute& compute, const Graph& graph, const PlainBatch& batch,
                           const std::vector<at::Tensor>& weights, const Dropout& dropout) {
  const auto nodes = static_cast<int64_t>(graph.nodes());
  at::Tensor x = AsDoubles(graph.features.data(), {nodes, graph.dim});
  for (size_t layer = 0;; ++layer) {
    const Hop& hop = batch.hops[batch.hops.size() - 1 - layer];
    const at::Tensor mean = at::zeros({std::ssize(hop), nodes}, at::kDouble);
    std::vector<int64_t> roots;
    for (const auto& [node, sample] : hop) {
      double* row = mean.data_ptr<double>() + (roots.size() * nodes);
      for (const NodeId neighbour : sample) row[neighbour] = 1 / static_cast<double>(sample.size());
      roots.push_back(static_cast<int64_t>(node));
    }
    const at::Tensor index = at::tensor(roots);
    at::Tensor out = at::linear(mean.mm(x), weights[3 * layer], weights[(3 * layer) + 2]) +
                     at::linear(x.index_select(0, index), weights[(3 * layer) + 1]);
    if (layer + 1 == batch.hops.size()) return out;
    out = out.relu() * DropoutFactors(compute, {dropout.rate, dropout.key.With(layer)}, out.size(0),
                                      out.size(1));
    x = at::zeros({nodes, out.size(1)}, at::kDouble).index_copy(0, index, out);
  }
}

struct ModelCase {
  uint32_t dim;
  uint32_t hidden;
  uint32_t classes;
  std::vector<int> fanout;
  double dropout;
  Precision precision;
};

class LearnerMatches : public testing::TestWithParam<ModelCase> {
 protected:
  ~LearnerMatches() override { hwy::SetSupportedTargetsForTest(0); }
};

TEST_P(LearnerMatches, PlainLibTorchInLogitsLossAndEveryGradient) {
  const ModelCase& c = GetParam();
  const Graph graph =
      RandomGraph({.nodes = 1500, .dim = c.dim, .classes = c.classes, .split = 201});
  Sandbox sandbox({.threads = 3});
  Store(graph, sandbox.folder.path());
  OpenGraph open(sandbox.resources, sandbox.folder.path());
  const BatchSpec spec = open.Spec(201, c.fanout);
  const PlainBatch plain = open.Sample(spec, {0, 1}).front();
  const Compute compute{sandbox.pool, sandbox.memory, c.precision};
  const ModelShape shape{c.dim, c.hidden, c.classes, static_cast<uint32_t>(c.fanout.size())};
  const Parameters weights(sandbox.memory, shape);
  weights.Initialise(RandomKey(7));
  const Dropout dropout{c.dropout, RandomKey(8)};

  const std::vector<at::Tensor> leaves = TensorsOf(weights);
  for (const at::Tensor& leaf : leaves) leaf.set_requires_grad(true);
  std::vector<int64_t> labels;
  labels.reserve(graph.train.size());
  for (const NodeId node : graph.train) labels.push_back(graph.labels[node]);
  const at::Tensor logits = ReferenceLogits(compute, graph, plain, leaves, {});
  const at::Tensor loss =
      at::cross_entropy_loss(ReferenceLogits(compute, graph, plain, leaves, dropout),
                             at::tensor(labels), {}, at::Reduction::Mean, kUnlabelled);
  const std::vector<at::Tensor> expected = torch::autograd::grad({loss}, leaves);

  // In bf16 a few values near zero land on the other side of a ReLU, which gradients feel most.
  const bool narrow = c.precision == Precision::kBf16;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    SCOPED_TRACE(VectorUnit());
    ASSERT_EQ(VectorUnit(), hwy::TargetName(target));
    const Parameters gradient(sandbox.memory, shape);
    std::set<std::string> digests;
    const auto check = [&](const Batch& batch) {
      const double error =
          RelativeError(AsDoubles(Logits(compute, weights, batch).first, logits.sizes()), logits);
      EXPECT_LT(error, narrow ? 1e-2 : 1e-5);
      EXPECT_TRUE(!narrow || error > 1e-5) << "bf16 did not round";
      EXPECT_NEAR(ComputeGradient(compute, weights, batch, dropout, gradient).mean,
                  loss.item<double>(), narrow ? 1e-3 : 1e-5);
      digests.insert(gradient.Digest());
    };
    for (const bool resident : {true, false}) open.Load(spec, c.precision, resident, check);
    EXPECT_EQ(digests.size(), 1);
    const std::vector<at::Tensor> actual = TensorsOf(gradient);
    for (size_t i = 0; i < actual.size(); ++i) {
      EXPECT_LT(RelativeError(actual[i], expected[i]), narrow ? 0.08 : 1e-5)
          << weights.tensors()[i].name;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    Shapes, LearnerMatches,
    testing::Values(ModelCase{1, 9, 2, {3}, 0.5, Precision::kFp32},
                    ModelCase{19, 21, 5, {4, 4, 4}, 0.3, Precision::kFp32},
                    ModelCase{128, 256, 64, {5, 5}, 0.5, Precision::kFp32},
                    ModelCase{301, 100, 35, {kAllNeighbours, kAllNeighbours}, 0, Precision::kFp32},
                    ModelCase{19, 21, 5, {4, 4, 4}, 0.3, Precision::kBf16},
                    ModelCase{301, 272, 35, {5, 5}, 0.5, Precision::kBf16}),
    [](const auto& named) { return std::to_string(named.index); });

TEST(Dropout, DropsAtItsRateIndependentlyAcrossRowsColumnsAndKeys) {
  Sandbox sandbox;
  const Compute compute{sandbox.pool, sandbox.memory};
  const auto kept = [&](uint64_t key) {
    const at::Tensor factors = DropoutFactors(compute, {0.25, RandomKey(key)}, 4000, 100);
    EXPECT_TRUE((factors.eq(0) | (factors - (1 / 0.75)).abs().lt(1e-6)).all().item<bool>());
    return factors.gt(0).to(at::kDouble);
  };
  const at::Tensor first = kept(1);
  EXPECT_NEAR(first.mean().item<double>(), 0.75, 0.003);
  EXPECT_NEAR((first * kept(2)).mean().item<double>(), 0.75 * 0.75, 0.003);
  EXPECT_NEAR((first * first.roll(1, 0)).mean().item<double>(), 0.75 * 0.75, 0.003);
  // No two columns correlate by more than five standard deviations.
  EXPECT_LT((at::corrcoef(first.t()) - at::eye(100)).abs().max().item<double>(),
            5 / std::sqrt(4000));
}

TEST(Adam, FollowsLibTorchsOptimiserWithWeightDecay) {
  Sandbox sandbox;
  const ModelShape shape{.feature_dim = 7, .hidden = 5, .classes = 3, .layers = 2};
  const auto flat = [](const Parameters& parameters) {
    return AsDoubles(parameters.values().data(), {std::ssize(parameters.values())});
  };
  LearnerState state(sandbox.memory, shape);
  state.weights.Initialise(RandomKey(0));
  const at::Tensor expected = flat(state.weights).set_requires_grad(true);
  torch::optim::Adam adam({expected}, torch::optim::AdamOptions(0.01).weight_decay(0.1));
  const Parameters gradient(sandbox.memory, shape);
  for (uint64_t step = 1; step <= 20; ++step) {
    gradient.Initialise(RandomKey(step));
    expected.mutable_grad() = flat(gradient);
    adam.step();
    AdamStep(state, gradient, 0.01, 0.1);
  }
  EXPECT_LT(RelativeError(flat(state.weights), expected), 1e-6);
}

}  // namespace
}  // namespace sluice::test

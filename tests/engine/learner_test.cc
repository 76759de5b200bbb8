// Each model against its definition, on each kind of device and each vector unit.
#include "engine/nn/learner.h"

#include <torch/csrc/autograd/autograd.h>

#include <set>
#include <thread>

#include "engine/kernels/dense.h"
#include "engine/kernels/targets.h"
#include "engine/nn/batch_input.h"
#include "engine/nn/node_loss.h"
#include "engine/sample/norms.h"
#include "tests/engine/reference_model.h"
#include "tests/support/sandbox.h"

// After targets.h, which it depends on.
#include <hwy/targets.h>

namespace sluice::test {
namespace {

// The floor is for gradients that are zero but for rounding.
double RelativeError(const at::Tensor& actual, const at::Tensor& expected, double floor = 0) {
  return ((actual - expected).norm() / (expected.norm() + floor)).item<double>();
}

struct ModelCase {
  ModelOptions options;
  uint32_t dim = 19;
  uint32_t classes = 5;
  Precision precision = Precision::kFp32;
  bool weighted = false;
};

// One batch, and a model whose biases and norms are not as they start.
struct Problem {
  explicit Problem(const ModelCase& c)
      : graph(RandomGraph({.nodes = 700,
                           .dim = c.dim,
                           .classes = c.classes,
                           .split = 101,
                           .weighted = c.weighted})),
        model(c.options, c.dim, c.classes, c.weighted),
        weights(sandbox.memory, model.tensors()) {
    Store(graph, sandbox.folder.path());
    open = std::make_unique<OpenGraph>(sandbox.resources, sandbox.folder.path());
    spec = open->Spec(101, c.options.fanout);
    plain = open->Sample(spec, {0, 1}).front();
    spec.hops = model.Hops(c.options.fanout);
    weights.Initialise(RandomKey(7));
    RandomStream random(RandomKey(1));
    for (float& weight : weights.values()) weight += static_cast<float>((random.Unit() - 0.5) / 16);
  }

  Sandbox sandbox{{.threads = 3}};
  PlainGraph graph;
  Model model;
  Parameters weights;
  std::unique_ptr<OpenGraph> open;
  BatchSpec spec;
  PlainBatch plain;
};

class LearnerMatches : public OnHardware {
 protected:
  ~LearnerMatches() override { hwy::SetSupportedTargetsForTest(0); }

  static void Check(const ModelCase& c) {
    SCOPED_TRACE(testing::Message() << Name(c.options.kind) << ", hidden " << c.options.hidden
                                    << ", " << Name(c.precision));
    Problem p(c);
    const size_t layers = p.model.layers();
    const Dropout dropout{c.options.dropout, RandomKey(8)};
    const NamedTensors leaves = TensorsOf(p.weights);
    std::vector<at::Tensor> list;
    for (const auto& [name, leaf] : leaves) list.push_back(leaf.set_requires_grad(true));
    std::vector<int64_t> labels(p.graph.train.size());
    std::ranges::transform(p.graph.train, labels.begin(),
                           [&](NodeId node) { return p.graph.labels[node]; });
    const bool narrow = c.precision == Precision::kBf16;
    Rounding rounding{narrow};
    for (size_t layer = 0; layer < layers && p.model.attends(); ++layer)
      rounding.projects_first.push_back(p.model.AttendsToProjectedRows(layer));
    const at::Tensor logits =
        ReferenceOutput(p.graph, p.plain, c.options, leaves, layers, {}, rounding);
    const at::Tensor loss = at::cross_entropy_loss(
        ReferenceOutput(p.graph, p.plain, c.options, leaves, layers, dropout, rounding),
        at::tensor(labels), {}, at::Reduction::Mean, kUnlabelled);
    const std::vector<at::Tensor> expected =
        torch::autograd::grad({loss}, list, {}, {}, false, /*allow_unused=*/true);

    // The reference rounds to bf16 too. What is left is the odd value so near the middle of two
    // that floats and doubles round it apart. Outputs that were never rounded are off by over 1e-3.
    const Objective objective{.classes = c.classes};
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      SCOPED_TRACE(VectorUnit());
      ASSERT_EQ(VectorUnit(), hwy::TargetName(target));
      const Devices devices = Opener({GetParam(), 1, MiB(96)})(p.sandbox.resources);
      Learner learner(devices.first(), p.model, c.precision);
      learner.SetWeights(p.weights);
      const Parameters gradient(p.sandbox.memory, p.model.tensors());
      std::set<std::string> digests;
      const auto check = [&](const Batch& batch) {
        const Array<float> outputs =
            learner.Compute(p.sandbox.memory, ModelInputOf(batch), Output::kLogits);
        const double error = RelativeError(AsDoubles(outputs.data(), logits.sizes()), logits);
        EXPECT_LT(error, narrow ? 5e-4 : 1e-5);
        const Labels known = objective.Read(batch.seeds.labels.span());
        const double weight = objective.Weight(known);
        LossLog log(devices.first());
        learner.ComputeGradient(
            ModelInputOf(batch), dropout, [&](const Scope& scope, const Value& out) {
              BackpropagateLabels(scope.tape(), out, objective, known, weight, log);
            });
        const double sum = log.Take().at(0);
        EXPECT_NEAR(sum / weight / loss.item<double>(), 1, narrow ? 1e-4 : 1e-5);
        devices.first().Read(gradient.bytes(), learner.gradient());
        digests.insert(gradient.Digest());
      };
      for (const double kept : {1.0, 0.5, 0.0})
        p.open->Load(p.spec, p.model.InputLayout(c.precision), devices, kept, check);
      EXPECT_EQ(digests.size(), 1);
      auto next = expected.begin();
      for (const auto& [name, actual] : TensorsOf(gradient)) {
        const at::Tensor wanted = next->defined() ? *next : at::zeros_like(actual);
        EXPECT_LT(RelativeError(actual, wanted, 1e-3), narrow ? 2e-3 : 1e-4) << name;
        ++next;
      }
      if (GetParam() != Hardware::kCpu) break;
    }
  }

  // With and without the options, on shapes that fit the vectors and on shapes that do not.
  static void CheckAllForms(ModelKind kind) {
    const bool plain = kind == ModelKind::kSgc;
    Check({{.kind = kind, .fanout = {3}, .hidden = 12}, 1, 2});
    Check({.options = {.kind = kind, .fanout = {4, 4, 4}, .hidden = 21, .dropout = 0.3, .heads = 3},
           .weighted = true});
    Check({{.kind = kind, .fanout = {5, 5}, .hidden = 256}, 128, 64});
    Check({{.kind = kind,
            .fanout = {kAllNeighbours, kAllNeighbours},
            .hidden = 100,
            .dropout = 0,
            .residual = !plain},
           301,
           35});
    Check({{.kind = kind,
            .fanout = {3, 4, 5},
            .hidden = 72,
            .layer_norm = !plain,
            .residual = !plain}});
    // Plain sums of bf16 features often fall exactly between two bf16 values. Scaling up a sample
    // would let the last bit of a float decide which way they round.
    const bool gin = kind == ModelKind::kGin;
    Check({{.kind = kind,
            .fanout = {4, 4, gin ? kAllNeighbours : 4},
            .hidden = 24,
            .residual = !plain},
           19,
           5,
           Precision::kBf16});
    Check({{.kind = kind,
            .fanout = {5, gin ? kAllNeighbours : 5},
            .hidden = 272,
            .layer_norm = !plain},
           301,
           35,
           Precision::kBf16});
  }
};

TEST_P(LearnerMatches, Sage) { CheckAllForms(ModelKind::kSage); }
TEST_P(LearnerMatches, Gcn) { CheckAllForms(ModelKind::kGcn); }
TEST_P(LearnerMatches, Gat) { CheckAllForms(ModelKind::kGat); }
TEST_P(LearnerMatches, Gin) { CheckAllForms(ModelKind::kGin); }
TEST_P(LearnerMatches, Sgc) { CheckAllForms(ModelKind::kSgc); }
TEST_P(LearnerMatches, Mlp) { CheckAllForms(ModelKind::kNone); }

SLUICE_ON_ALL_HARDWARE(LearnerMatches);

// Two shares of the feature columns meet only to add up their logits and their partial results.
std::vector<float> OutputsFromColumnShares(Problem& p, const ModelInput& whole) {
  const Devices devices = OpenCpu(p.sandbox.resources);
  Tape tape(devices.first(), Precision::kFp32);
  const Scope scope(tape, p.model.tensors(), p.weights.values().data());
  std::array<std::vector<float>, 2> values;
  std::array<ModelInput, 2> inputs = {whole, whole};
  const auto split = [&](size_t rank) {
    return scope.SplitBy(ShareOf(whole.gathered.dim, 2, rank));
  };
  for (size_t rank = 0; rank < 2; ++rank) {
    const Range columns = ShareOf(whole.gathered.dim, 2, rank);
    const auto* all = reinterpret_cast<const float*>(whole.gathered.data);
    for (size_t half = 0; half < whole.gathered.rows * (whole.gathered.roots ? 2 : 1); ++half) {
      const float* row = all + (half * whole.gathered.dim);
      values[rank].insert(values[rank].end(), row + columns.begin, row + columns.end);
    }
    inputs[rank].gathered.data = reinterpret_cast<std::byte*>(values[rank].data());
    inputs[rank].gathered.dim = columns.size();
  }
  Value logits;
  if (p.model.attends()) {
    logits = tape.Evaluate({.input = p.model.PartialLogits(split(0), inputs[0]),
                            .addend = p.model.PartialLogits(split(1), inputs[1])});
  }
  std::vector<Value> sums = p.model.Partials(split(0), inputs[0], logits);
  const std::vector<Value> more = p.model.Partials(split(1), inputs[1], logits);
  for (size_t i = 0; i < sums.size(); ++i)
    sums[i] = tape.Evaluate({.input = sums[i], .addend = more[i]});
  const Value out = p.model.RunFrom(scope, sums, whole, {});
  return {out.floats().data, out.floats()[out.rows]};
}

TEST(Conv, GivesTheSameOutputsWhenTheFirstLayerIsSplitByColumn) {
  for (const ModelKind kind : {ModelKind::kSage, ModelKind::kGcn, ModelKind::kGat, ModelKind::kGin,
                               ModelKind::kSgc, ModelKind::kNone}) {
    for (const uint32_t hidden : {8, 128}) {
      const ModelOptions options{
          .kind = kind, .fanout = {4, 4}, .hidden = hidden, .residual = kind != ModelKind::kSgc};
      Problem p({options});
      const at::Tensor expected =
          ReferenceOutput(p.graph, p.plain, options, TensorsOf(p.weights), 2);
      p.open->Load(
          p.spec, p.model.InputLayout(Precision::kFp32), OpenCpu(p.sandbox.resources), 1,
          [&](const Batch& batch) {
            const std::vector<float> outputs = OutputsFromColumnShares(p, ModelInputOf(batch));
            EXPECT_LT(RelativeError(AsDoubles(outputs.data(), expected.sizes()), expected), 1e-5)
                << Name(kind);
          });
    }
  }
}

TEST(Dropout, DropsAtItsRateIndependentlyAcrossRowsColumnsAndKeys) {
  const auto kept = [](uint64_t key) {
    return DropoutFactors({0.25, RandomKey(key)}, 4000, 100).gt(0).to(at::kDouble);
  };
  const at::Tensor first = kept(1);
  EXPECT_NEAR(first.mean().item<double>(), 0.75, 0.003);
  EXPECT_NEAR((first * kept(2)).mean().item<double>(), 0.75 * 0.75, 0.003);
  EXPECT_NEAR((first * first.roll(1, 0)).mean().item<double>(), 0.75 * 0.75, 0.003);
  // No two columns correlate by more than five standard deviations.
  EXPECT_LT((at::corrcoef(first.t()) - at::eye(100)).abs().max().item<double>(),
            5 / std::sqrt(4000));
}

}  // namespace
}  // namespace sluice::test

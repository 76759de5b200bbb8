// The node losses and Adam against LibTorch, on each kind of device and each vector unit.
#include <torch/csrc/autograd/autograd.h>
#include <torch/optim/adam.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/kernels/targets.h"
#include "engine/nn/learner.h"
#include "engine/nn/node_loss.h"
#include "tests/engine/reference_model.h"
#include "tests/support/sandbox.h"

// After targets.h, which it depends on.
#include <hwy/targets.h>

namespace sluice::test {
namespace {

constexpr std::array kLabelKinds = {LabelKind::kClass, LabelKind::kMultiLabel, LabelKind::kReal};

bool HasSubnormal(std::span<const float> values) {
  return std::ranges::any_of(values, [](float x) { return std::fpclassify(x) == FP_SUBNORMAL; });
}

// A batch's outputs and labels. One class in seven, and one real label in seven, is unknown.
struct LossCase {
  // Outputs are within `spread` of 0. With `adjusted`, the loss has class weights or label scales.
  LossCase(LabelKind kind, int64_t rows, uint32_t columns, double spread, bool adjusted)
      : objective{kind, columns},
        outputs(rows * columns),
        targets(at::zeros({rows, columns}, at::kDouble)) {
    RandomStream random(RandomKey(columns).With(rows));
    const auto within = [&](double size) {
      return static_cast<float>(size * ((2 * random.Unit()) - 1));
    };
    for (float& output : outputs) output = within(spread);
    for (uint32_t c = 0; adjusted && c < columns; ++c) {
      if (kind == LabelKind::kReal) {
        objective.scale.push_back({within(50), std::exp2(std::round(within(4)))});
      } else {
        objective.class_weights.push_back(c == 2 ? 0 : 2 + within(1.9));
      }
    }
    const size_t row_bytes = LabelBytes({.label_kind = kind, .classes = columns});
    stored.resize(rows * row_bytes);
    double* target = targets.data_ptr<double>();
    for (int64_t row = 0; row < rows; ++row, target += columns) {
      std::byte* const label = &stored[row * row_bytes];
      if (kind == LabelKind::kClass) {
        const auto of_row =
            row % 7 == 3 ? kUnlabelled : static_cast<int32_t>(random.Below(columns));
        std::memcpy(label, &of_row, sizeof(of_row));
        target[0] = of_row;
      }
      for (size_t c = 0; kind == LabelKind::kMultiLabel && c < columns; ++c) {
        target[c] = static_cast<double>(random.Below(2));
        if (target[c] == 1) label[c / 8] |= std::byte{1} << (c % 8);
      }
      for (size_t c = 0; kind == LabelKind::kReal && c < columns; ++c) {
        const float value = (row + c) % 7 == 3 ? NAN : within(100);
        std::memcpy(label + (c * sizeof(float)), &value, sizeof(value));
        const auto [mean, unit] = adjusted ? objective.scale[c] : portable::ColumnScale();
        target[c] = (double{value} - mean) / unit;
      }
    }
  }

  // LibTorch's mean loss.
  at::Tensor Reference(const at::Tensor& leaf) const {
    std::optional<at::Tensor> weights;
    if (!objective.class_weights.empty())
      weights = AsDoubles(objective.class_weights.data(), {objective.classes});
    if (objective.kind == LabelKind::kClass) {
      return at::cross_entropy_loss(leaf, targets.select(1, 0).to(at::kLong), weights,
                                    at::Reduction::Mean, kUnlabelled);
    }
    if (objective.kind == LabelKind::kMultiLabel)
      return at::binary_cross_entropy_with_logits(leaf, targets, {}, weights);
    const at::Tensor known = ~targets.isnan();
    return at::mse_loss(leaf.masked_select(known), targets.masked_select(known));
  }

  Objective objective;
  std::vector<float> outputs;
  std::vector<std::byte> stored;  // The labels, as a data set has them.
  at::Tensor targets;             // The labels, for LibTorch. A class is in the first column.
};

class LossAndAdam : public OnHardware {
 protected:
  struct Result {
    double mean = 0;
    std::vector<float> gradient;
    uint64_t device_bytes = 0;  // At the peak, beside the outputs.
  };

  ~LossAndAdam() override { hwy::SetSupportedTargetsForTest(0); }

  template <typename Check>
  static void OnEachVectorUnit(const Check& check) {
    for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      SCOPED_TRACE(hwy::TargetName(target));
      check();
      if (GetParam() != Hardware::kCpu) break;
    }
    hwy::SetSupportedTargetsForTest(0);
  }

  static Result LossOf(const LossCase& c, int threads = 2) {
    Sandbox sandbox({.threads = threads});
    const Devices devices = Opener({GetParam(), 1, MiB(32)})(sandbox.resources);
    Device& device = devices.first();
    const Labels labels = c.objective.Read(c.stored);
    const auto bytes = std::as_bytes(std::span(c.outputs));
    const Value out = Value::Leaf(labels.rows(), c.objective.classes,
                                  device.Allocate(bytes.size(), "outputs"), false);
    device.Write(out.storage.data, bytes);
    Tape tape(device, Precision::kFp32);
    const double weight = c.objective.Weight(labels);
    LossLog log(device);
    BackpropagateLabels(tape, out, c.objective, labels, weight, log);
    const double sum = log.Take().at(0);
    const Array<float> gradient = Download(device, sandbox.memory, out);
    return {sum / weight,
            {gradient.begin(), gradient.end()},
            device.memory().stats().peak - BufferManager::Charge(bytes.size())};
  }

  // Each value of the gradient is held to its own size, since Adam makes small ones count.
  static void ExpectLibTorchs(const LossCase& c) {
    const at::Tensor leaf = AsDoubles(c.outputs.data(), c.targets.sizes()).set_requires_grad(true);
    const at::Tensor loss = c.Reference(leaf);
    const at::Tensor expected = torch::autograd::grad({loss}, {leaf})[0];
    // An error that is a difference of floats has their rounding.
    const double floor =
        c.objective.kind == LabelKind::kReal ? 1e-6 * expected.abs().max().item<double>() : 1e-15;
    OnEachVectorUnit([&] {
      const Result result = LossOf(c);
      EXPECT_NEAR(result.mean, loss.item<double>(), 2e-6 * loss.item<double>());
      EXPECT_TRUE(AsDoubles(result.gradient.data(), leaf.sizes()).allclose(expected, 1e-5, floor));
      EXPECT_FALSE(HasSubnormal(result.gradient));
    });
  }
};

TEST_P(LossAndAdam, EachLossIsLibTorchsAtAnyWidthAndSizeOfLogits) {
  for (const LabelKind kind : kLabelKinds) {
    for (const uint32_t columns : {1, 2, 9, 64, 173}) {
      for (const double spread : {1.0, 60.0, 1e15}) {
        for (const bool adjusted : {false, true}) {
          SCOPED_TRACE(testing::Message() << Name(kind) << ", " << columns << " columns within "
                                          << spread << ", adjusted " << adjusted);
          ExpectLibTorchs({kind, 23, columns, spread, adjusted});
        }
      }
    }
  }
}

TEST_P(LossAndAdam, AConfidentAnswerKeepsItsSmallLossAndGradient) {
  for (const LabelKind kind : {LabelKind::kClass, LabelKind::kMultiLabel}) {
    LossCase c(kind, 1, 5, 1, false);
    const Labels labels = c.objective.Read(c.stored);
    for (int32_t i = 0; i < 5; ++i) {
      const bool right = kind == LabelKind::kClass ? labels.ClassOf(0) == i : labels.Has(0, i);
      c.outputs[i] += (right ? 1.0F : -1.0F) * (kind == LabelKind::kClass ? 9.0F : 18.0F);
    }
    ExpectLibTorchs(c);
    EXPECT_THAT(LossOf(c).mean, testing::AllOf(testing::Gt(0), testing::Lt(1e-6)));
  }
}

TEST_P(LossAndAdam, AnOutputThatIsNotFiniteReachesTheLossFromAnyColumn) {
  for (const LabelKind kind : kLabelKinds) {
    LossCase c(kind, 1, 70, 1, false);
    const Labels labels = c.objective.Read(c.stored);
    OnEachVectorUnit([&] {
      for (const int32_t i : {0, 16, 69, kind == LabelKind::kClass ? labels.ClassOf(0) : 1}) {
        const bool is_true = kind == LabelKind::kClass
                                 ? labels.ClassOf(0) == i
                                 : kind == LabelKind::kMultiLabel && labels.Has(0, i);
        for (const float bad : {NAN, is_true ? -INFINITY : INFINITY}) {
          const float good = std::exchange(c.outputs[i], bad);
          EXPECT_FALSE(std::isfinite(LossOf(c).mean)) << Name(kind) << ", " << bad << " at " << i;
          c.outputs[i] = good;
        }
      }
    });
  }
}

TEST_P(LossAndAdam, ALossTakesItsFootprintAndIsTheSameOnAnyNumberOfThreads) {
  for (const LabelKind kind : kLabelKinds) {
    const LossCase c(kind, 3001, 75, 5, true);
    const Result one = LossOf(c, 1);
    const Result many = LossOf(c, 32);
    EXPECT_EQ(one.mean, many.mean);
    EXPECT_TRUE(one.gradient == many.gradient);
    EXPECT_EQ(one.device_bytes, NodeLossFootprint({kind, 75}, 3001));
  }
}

// A learner with a fresh optimiser, whose gradients the test supplies.
struct AdamCase {
  AdamCase(Hardware hardware, uint32_t inputs)
      : devices(Opener({hardware})(sandbox.resources)),
        model({.fanout = {1, 1}, .hidden = 5}, inputs, 3, false),
        values(sandbox.memory, model.tensors()),
        learner(devices.first(), model, Precision::kFp32) {
    values.Initialise(RandomKey(0));
    learner.SetWeights(values);
    learner.SetOptimiser({sandbox.memory, model.tensors()});
  }

  // Takes `values` as the gradient.
  void Step(double weight_decay) {
    devices.first().Write(learner.gradient(), values.bytes());
    learner.Step(0.01, weight_decay);
  }

  at::Tensor Flat() const {
    return AsDoubles(values.values().data(), {std::ssize(values.values())});
  }

  Sandbox sandbox;
  Devices devices;
  Model model;
  Parameters values;
  Learner learner;
};

TEST_P(LossAndAdam, AdamIsLibTorchsForGradientsOfAnySize) {
  for (const double weight_decay : {0.0, 0.1}) {
    OnEachVectorUnit([&] {
      AdamCase c(GetParam(), 333);  // Three whole tasks, and part of a fourth.
      const at::Tensor expected = c.Flat().set_requires_grad(true);
      torch::optim::Adam adam({expected},
                              torch::optim::AdamOptions(0.01).weight_decay(weight_decay));
      for (uint64_t step = 1; step <= 20; ++step) {
        c.values.Initialise(RandomKey(step));
        int place = 0;
        for (float& value : c.values.values()) value = std::ldexp(value, 30 - (place++ % 120));
        expected.mutable_grad() = c.Flat();
        adam.step();
        c.Step(weight_decay);
      }
      c.learner.GetWeights(c.values);
      EXPECT_LT(((c.Flat() - expected).norm() / expected.norm()).item<double>(), 1e-6);
      EXPECT_LT((c.Flat() - expected).abs().max().item<double>(), 1e-6);
    });
  }
}

TEST_P(LossAndAdam, AdamLeavesNothingSubnormalWhereTheGradientHasDied) {
  for (const double weight_decay : {0.0, 1e-4}) {
    AdamCase c(GetParam(), 7);
    int place = 0;
    for (float& value : c.values.values()) value = std::ldexp(value, -(place++ % 130));
    OptimiserState state(c.sandbox.memory, c.model.tensors());
    for (int step = 0; step < 3000; ++step) {
      c.Step(weight_decay);
      c.learner.GetWeights(c.values);
      c.learner.GetOptimiser(state);
      for (const Parameters* all : {&c.values, &state.first_moment, &state.second_moment})
        ASSERT_FALSE(HasSubnormal(all->values())) << "after step " << step;
      std::ranges::fill(c.values.values(), 0.0F);
    }
  }
}

TEST_P(LossAndAdam, AGradientThatIsNotFiniteReachesItsWeight) {
  OnEachVectorUnit([&] {
    AdamCase c(GetParam(), 7);
    c.values.values()[3] = NAN;
    c.values.values()[40] = INFINITY;
    c.Step(0);
    c.learner.GetWeights(c.values);
    EXPECT_TRUE(c.Flat().isfinite().logical_not().nonzero().flatten().equal(at::tensor({3L, 40L})));
  });
}

SLUICE_ON_ALL_HARDWARE(LossAndAdam);

}  // namespace
}  // namespace sluice::test

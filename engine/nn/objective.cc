#include "engine/nn/objective.h"

#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/mse_loss.h>
#include <c10/core/GradMode.h>
#include <torch/csrc/autograd/autograd.h>

#include <cmath>
#include <optional>

#include "engine/device/serial_torch.h"
#include "storage/dataset/graph.h"

namespace sluice {
namespace {

// The most that are alive at once, forward and backward, each as large as the outputs.
uint64_t TemporariesOf(LabelKind kind) { return kind == LabelKind::kMultiLabel ? 6 : 3; }

uint64_t TargetBytes(const Objective& objective, uint64_t rows) {
  return rows * (objective.kind == LabelKind::kClass ? sizeof(int64_t)
                                                     : objective.classes * sizeof(float));
}

at::Tensor SumOfLoss(const Objective& objective, const Labels& labels, const at::Tensor& outputs,
                     const Buffer& space) {
  std::optional<at::Tensor> weights;
  if (!objective.class_weights.empty()) {
    weights = at::from_blob(const_cast<float*>(objective.class_weights.data()), {objective.classes},
                            at::kFloat);
  }
  if (objective.kind == LabelKind::kClass) {
    auto* const classes = reinterpret_cast<int64_t*>(space.data());
    for (size_t row = 0; row < labels.rows(); ++row) classes[row] = labels.ClassOf(row);
    return at::cross_entropy_loss(outputs, at::from_blob(classes, {outputs.size(0)}, at::kLong),
                                  weights, at::Reduction::Sum, kUnlabelled);
  }
  auto* next = reinterpret_cast<float*>(space.data());
  const float* output = outputs.data_ptr<float>();
  const bool real = objective.kind == LabelKind::kReal;
  for (size_t row = 0; row < labels.rows(); ++row) {
    for (size_t i = 0; i < objective.classes; ++i, ++next, ++output) {
      *next = real ? labels.RealsOf(row)[i] : static_cast<float>(labels.Has(row, i));
      if (!objective.scale.empty())
        *next = (*next - objective.scale[i].mean) / objective.scale[i].unit;
      if (std::isnan(*next)) *next = *output;  // So an unknown value has no loss and no gradient.
    }
  }
  const at::Tensor targets = at::from_blob(space.data(), outputs.sizes(), at::kFloat);
  return real ? at::mse_loss(outputs, targets, at::Reduction::Sum)
              : at::binary_cross_entropy_with_logits(outputs, targets, {}, weights,
                                                     at::Reduction::Sum);
}

}  // namespace

Labels::Labels(LabelKind kind, uint32_t classes, std::span<const std::byte> bytes)
    : data_(bytes.data()),
      row_bytes_(LabelBytes({.label_kind = kind, .classes = classes})),
      rows_(bytes.size() / row_bytes_) {}

double Objective::Weight(const Labels& labels) const {
  if (kind == LabelKind::kMultiLabel) return static_cast<double>(labels.rows() * classes);
  double weight = 0;
  for (size_t row = 0; row < labels.rows(); ++row) {
    if (kind == LabelKind::kReal) {
      for (const float value : std::span(labels.RealsOf(row), classes))
        weight += std::isnan(value) ? 0 : 1;
    } else if (labels.ClassOf(row) != kUnlabelled) {
      weight += class_weights.empty() ? 1 : class_weights[labels.ClassOf(row)];
    }
  }
  return weight;
}

double Objective::Differentiate(BufferManager& memory, const Labels& labels, double divisor,
                                std::span<float> outputs) const {
  const SerialTorch serial;
  const c10::AutoGradMode grad_mode(true);
  const Reservation temporaries =
      memory.Reserve(TemporariesOf(kind) * outputs.size_bytes(), "the loss");
  const Buffer targets = memory.Allocate(TargetBytes(*this, labels.rows()), "labels");
  const at::Tensor leaf =
      at::from_blob(outputs.data(), {static_cast<int64_t>(labels.rows()), classes}, at::kFloat)
          .set_requires_grad(true);
  const at::Tensor loss = SumOfLoss(*this, labels, leaf, targets);
  const at::Tensor gradient =
      torch::autograd::grad({loss.div(divisor)}, {leaf}).front().contiguous();
  std::copy_n(gradient.data_ptr<float>(), outputs.size(), outputs.begin());
  return loss.item<double>();
}

uint64_t Objective::Footprint(uint64_t rows) const {
  return (TemporariesOf(kind) * rows * classes * sizeof(float)) +
         BufferManager::Charge(TargetBytes(*this, rows));
}

}  // namespace sluice

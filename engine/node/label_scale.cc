#include "engine/node/label_scale.h"

#include <algorithm>
#include <cmath>

namespace sluice {
namespace {

// Beyond this power of two, a scaled weight could leave the range of a float.
constexpr double kMostScaleExponent = 100;

// Makes the model give `factor` times what it gave in that output, plus `shift`.
void Rescale(const Head& head, const Parameters& weights, size_t outputs, size_t output,
             double factor, double shift) {
  const auto row_of = [&](TensorId id) {
    const Range floats = weights.tensors()[id].floats;
    const size_t width = floats.size() / outputs;
    return weights.values().subspan(floats.begin + (output * width), width);
  };
  for (const TensorId id : head.weights)
    for (float& weight : row_of(id)) weight = static_cast<float>(weight * factor);
  for (const TensorId id : head.readers)
    for (float& weight : row_of(id)) weight = static_cast<float>(weight / factor);
  float& bias = row_of(head.bias).front();
  bias = static_cast<float>((bias * factor) + shift);
}

}  // namespace

LabelScale ScaleOf(const LabelSummary& summary) {
  LabelScale scale;
  for (const auto& [nodes, mean, squares] : summary.columns) {
    const double deviation = squares > 0 ? std::sqrt(squares / static_cast<double>(nodes)) : 1;
    const double exponent =
        std::clamp(std::round(std::log2(deviation)), -kMostScaleExponent, kMostScaleExponent);
    scale.push_back({static_cast<float>(mean), static_cast<float>(std::exp2(exponent))});
  }
  return scale;
}

void ToUserUnits(const Network& model, const LabelScale& scale, const Parameters& weights) {
  const Head head = model.head();
  for (size_t i = 0; i < scale.size(); ++i)
    Rescale(head, weights, scale.size(), i, scale[i].unit, scale[i].mean);
}

void FromUserUnits(const Network& model, const LabelScale& scale, const Parameters& weights) {
  const Head head = model.head();
  for (size_t i = 0; i < scale.size(); ++i) {
    const double unit = scale[i].unit;
    Rescale(head, weights, scale.size(), i, 1 / unit, -scale[i].mean / unit);
  }
}

}  // namespace sluice

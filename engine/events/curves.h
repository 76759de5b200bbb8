// Evaluates the curves of nn/history_weights.h, and gathers their gradient.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "engine/nn/history_weights.h"

namespace sluice {

static_assert(kActivityCurves == kPairCurves);

// Where a node is on each activity curve, or a pair on each pair curve.
using Positions = std::array<float, kActivityCurves>;

// The position that stands for a value, which is from 0 to just under kCurveSlopes.
inline float OnCurve(double value) {
  constexpr float kLastPosition = kCurveSlopes - (1.0F / 64);
  return std::clamp(static_cast<float>(value), 0.0F, kLastPosition);
}

// The logarithm to base 2 at powers of two, and a straight line between them. Requires value > 0.
inline float RoughLog2(float value) {
  return (static_cast<float>(std::bit_cast<uint32_t>(value)) * 0x1p-23F) - 127;
}

// The activity curves, or the pair curves.
class CurveSum {
 public:
  static constexpr size_t kSlopes = kActivityCurves * kCurveSlopes;

  CurveSum() = default;  // Zero everywhere.
  explicit CurveSum(std::span<const float> slopes) {
    for (size_t c = 0; c < kActivityCurves; ++c) {
      for (size_t k = 0; k < kCurveSlopes; ++k)
        knots_[c][k + 1] = knots_[c][k] + slopes[(c * kCurveSlopes) + k];
    }
  }

  // The sum of the curves.
  float At(const Positions& positions) const {
    float sum = 0;
    for (size_t c = 0; c < kActivityCurves; ++c) {
      const auto k = static_cast<uint32_t>(positions[c]);
      const float past = positions[c] - static_cast<float>(k);
      sum += knots_[c][k] + (past * (knots_[c][k + 1] - knots_[c][k]));
    }
    return sum;
  }

  // For curves that hold a gradient: adds that of `scale` times At(positions).
  void AddGradient(const Positions& positions, float scale) {
    for (size_t c = 0; c < kActivityCurves; ++c) {
      const auto k = static_cast<uint32_t>(positions[c]);
      const float past = positions[c] - static_cast<float>(k);
      knots_[c][k] += scale * (1 - past);
      knots_[c][k + 1] += scale * past;
    }
  }

  // Adds such a gradient to that of the slopes. A slope moves every knot after it.
  void AddToSlopes(std::span<float> gradient) const {
    for (size_t c = 0; c < kActivityCurves; ++c) {
      float after = 0;
      for (size_t k = kCurveSlopes; k-- > 0;)
        gradient[(c * kCurveSlopes) + k] += after += knots_[c][k + 1];
    }
  }

 private:
  std::array<std::array<float, kCurveSlopes + 1>, kActivityCurves> knots_{};
};

struct HistoryCurves {
  HistoryCurves() = default;
  explicit HistoryCurves(std::span<const float> slopes)
      : activity(slopes.first(CurveSum::kSlopes)), pair(slopes.last(CurveSum::kSlopes)) {}

  CurveSum activity;
  CurveSum pair;
};

}  // namespace sluice

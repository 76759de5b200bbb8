// The weights of ModelKind::kHistory, which scores a link from s to d at a time as
//
//   (a weighted sum of the partner vectors of s's partners) . (d's target vector)
//   + the activity curves, at how lately and how often d has had any link
//   + if d is among those partners, the pair curves, at how lately and how often the two have met
//
// A *curve* is a piecewise linear function of one logarithm, with a knot at each whole number. Its
// weights are its slopes, so it stays level beyond the values that training has seen.
#pragma once

#include <cstdint>
#include <span>

#include "engine/nn/parameters.h"

namespace sluice {

inline constexpr size_t kActivityCurves = 8;
inline constexpr size_t kPairCurves = 8;
inline constexpr size_t kCurveSlopes = 32;
inline constexpr size_t kAllSlopes = (kActivityCurves + kPairCurves) * kCurveSlopes;

struct HistoryShape {
  // The slopes, the target vectors and the partner vectors, in that order. All start at zero.
  TensorList tensors() const {
    TensorList list;
    list.Add("slopes", {kActivityCurves + kPairCurves, kCurveSlopes}, {});
    for (const char* name : {"targets.weight", "partners.weight"})
      list.Add(name, {static_cast<int64_t>(nodes), dim}, {});
    return list;
  }

  uint64_t nodes = 0;  // The nodes of the destinations' type that have vectors.
  uint32_t dim = 0;
};

// A view of the weights, or of anything that has their shape.
class HistoryWeights {
 public:
  explicit HistoryWeights(const Parameters& parameters)
      : values_(parameters.values()),
        shape_{static_cast<uint64_t>(parameters.tensors().back().shape[0]),
               static_cast<uint32_t>(parameters.tensors().back().shape[1])} {}

  const HistoryShape& shape() const { return shape_; }
  std::span<float> slopes() const { return values_.first(kAllSlopes); }
  // Both require node < shape().nodes.
  std::span<float> target(uint64_t node) const { return Row(node); }
  std::span<float> partner(uint64_t node) const { return Row(shape_.nodes + node); }

 private:
  std::span<float> Row(uint64_t row) const {
    return values_.subspan(kAllSlopes + (row * shape_.dim), shape_.dim);
  }

  std::span<float> values_;
  HistoryShape shape_;
};

}  // namespace sluice

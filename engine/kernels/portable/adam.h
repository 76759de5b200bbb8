// One step of Adam (Kingma and Ba 2015), as torch.optim.Adam with its default betas and epsilon:
//
//   g = gradient + weight_decay * w
//   m = beta1 * m + (1 - beta1) * g
//   v = beta2 * v + (1 - beta2) * g^2
//   w -= lr * (m / (1 - beta1^step)) / (sqrt(v / (1 - beta2^step)) + epsilon)
//
// Where a weight gets no gradient, as behind a dead ReLU, m and v decay until they are subnormal
// and then stay so, as does w under weight decay. Processors are slow at such numbers, so g, m and
// v become 0 before then. That changes a step by a few billionths of `lr` at most.
#pragma once

#include <cmath>

#include "engine/kernels/portable/team.h"
#include "storage/base/arithmetic.h"

namespace sluice::portable {

struct Adam {
  static constexpr double kBeta1 = 0.9;
  static constexpr double kBeta2 = 0.999;
  static constexpr float kEpsilon = 1e-8F;
  static constexpr size_t kTaskWeights = 1024;

  // The coefficients of one step, which the host works out.
  struct Rates {
    // `step` counts from 1.
    static Rates At(uint64_t step, double lr, double weight_decay) {
      const auto reached = [&](double beta) {
        return 1 - std::pow(beta, static_cast<double>(step));
      };
      return {static_cast<float>(lr / reached(kBeta1)),
              static_cast<float>(1 / std::sqrt(reached(kBeta2))), static_cast<float>(weight_decay)};
    }

    float step_size = 0;        // `lr`, with the first moment's bias correction.
    float root_correction = 1;  // The bias correction of the second moment's root.
    float weight_decay = 0;
  };

  // Returns 0 for a value smaller in size than `least`. NaN stays NaN.
  SLUICE_PORTABLE static float ZeroBelow(float least, float value) {
    return fabsf(value) < least ? 0 : value;
  }

  constexpr size_t tasks() const { return CeilDiv(count, kTaskWeights); }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t task, const Team& team) const {
    const size_t first = task * kTaskWeights;
    team.For(count - first < kTaskWeights ? count - first : kTaskWeights,
             [w = weights + first, dw = gradient + first, m = first_moment + first,
              v = second_moment + first, at = rates](size_t i) {
               const float g = ZeroBelow(1e-17F, dw[i] + (at.weight_decay * w[i]));
               const float mean = m[i] + (static_cast<float>(1 - kBeta1) * (g - m[i]));
               const float square =
                   (static_cast<float>(kBeta2) * v[i]) + (static_cast<float>(1 - kBeta2) * g * g);
               m[i] = ZeroBelow(1e-20F, mean);
               v[i] = ZeroBelow(1e-37F, square);
               w[i] -= at.step_size * mean / ((sqrtf(square) * at.root_correction) + kEpsilon);
             });
  }

  size_t count = 0;
  float* weights = nullptr;
  const float* gradient = nullptr;
  float* first_moment = nullptr;
  float* second_moment = nullptr;
  Rates rates;
};

}  // namespace sluice::portable

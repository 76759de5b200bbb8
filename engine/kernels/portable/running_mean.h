#pragma once

#include "engine/kernels/portable/team.h"
#include "storage/base/arithmetic.h"

namespace sluice::portable {

// Moves each value of `mean` towards that of `sample`, by `share` of the way.
struct MoveMean {
  static constexpr size_t kTaskValues = 1024;

  constexpr void Move(size_t i) const { mean[i] += share * (sample[i] - mean[i]); }

  constexpr size_t tasks() const { return CeilDiv(count, kTaskValues); }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t task, const Team& team) const {
    const size_t first = task * kTaskValues;
    team.For(Least(count - first, kTaskValues), [&](size_t i) { Move(first + i); });
  }

  size_t count = 0;
  const float* sample = nullptr;
  float* mean = nullptr;
  float share = 0;
};

}  // namespace sluice::portable

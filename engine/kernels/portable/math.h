// Elementary functions for portable kernels. Unlike calls to the library, loops over them are
// vectorised, and they round alike on every device. Each gives NaN for NaN.
#pragma once

#include <bit>

#include "engine/kernels/portable/team.h"

namespace sluice::portable {

// e^x for x <= 0, to a few parts in 10^7. Below x = -40 it is 0, so that a product of the result
// is not subnormal: processors take a hundred times as long over those.
SLUICE_PORTABLE inline float ExpOfNegative(float x) {
  constexpr float kRounder = 0x1.8p23F;
  const float rounded = (x * 1.44269504F) + kRounder;
  const float power = rounded - kRounder;
  const float r = (x - (power * 0.693359375F)) + (power * 2.12194440e-4F);
  float series = (r * (1.0F / 720)) + (1.0F / 120);
  series = (series * r) + (1.0F / 24);
  series = (series * r) + (1.0F / 6);
  series = (series * r) + 0.5F;
  series = (((series * r) + 1) * r) + 1;
  const auto scale = std::bit_cast<float>((std::bit_cast<uint32_t>(rounded) + 127) << 23);
  return x < -40 ? 0 : series * scale;
}

// log(1 + x) for x from 0 to 1, to a few parts in 10^7, by the series of 2 atanh(x / (2 + x)).
SLUICE_PORTABLE inline float LogOfOnePlus(float x) {
  const float s = x / (2 + x);
  const float square = s * s;
  float series = (square * (1.0F / 13)) + (1.0F / 11);
  series = (series * square) + (1.0F / 9);
  series = (series * square) + (1.0F / 7);
  series = (series * square) + (1.0F / 5);
  series = (series * square) + (1.0F / 3);
  return 2 * s * ((series * square) + 1);
}

}  // namespace sluice::portable

#pragma once

#include <limits>

#include "storage/dataset/time.h"

namespace sluice {

// The age at `now` of what became known `then`. What has always been known is infinitely old, and
// so is everything to an example that has no time.
constexpr float AgeInDays(Time now, Time then) {
  if (then == kAlways || now == kEndOfTime) return std::numeric_limits<float>::infinity();
  return static_cast<float>((static_cast<double>(now) - static_cast<double>(then)) / kOneDay);
}

}  // namespace sluice

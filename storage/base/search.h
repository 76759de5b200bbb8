// Searches of a range of indices, for sequences that are not in memory.
#pragma once

#include <algorithm>
#include <cstdint>

#include "storage/base/arithmetic.h"

namespace sluice {

// The first index for which `is_less` is false, or the end. It is true for all those before.
template <typename IsLess>
uint64_t Bisect(Range range, const IsLess& is_less) {
  while (range.size() > 0) {
    const uint64_t middle = range.begin + (range.size() / 2);
    range = is_less(middle) ? Range{middle + 1, range.end} : Range{range.begin, middle};
  }
  return range.begin;
}

// As Bisect, in a time that grows with the logarithm of the answer's distance from the start.
template <typename IsLess>
uint64_t Gallop(Range range, const IsLess& is_less) {
  uint64_t step = 1;
  for (; step <= range.size() && is_less(range.begin + step - 1); step *= 2) range.begin += step;
  return Bisect({range.begin, std::min(range.begin + step - 1, range.end)}, is_less);
}

}  // namespace sluice

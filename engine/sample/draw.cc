// Floyd's algorithm (Bentley and Floyd 1987) takes k of n with k draws: for each j in [n - k, n),
// draw from [0, j], and take j itself if the draw was taken before.
#include "engine/sample/draw.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace sluice {

void DrawDistinct(RandomKey key, Range range, std::span<uint64_t> out) {
  const uint64_t n = range.size();
  if (out.size() == n) {
    std::iota(out.begin(), out.end(), range.begin);
    return;
  }
  RandomStream random(key);
  if (n <= 64) {
    // Most lists are short enough for the set to be one word.
    uint64_t taken = 0;
    for (uint64_t j = n - out.size(); j < n; ++j) {
      const uint64_t drawn = uint64_t{1} << random.Below(j + 1);
      taken |= (taken & drawn) != 0 ? uint64_t{1} << j : drawn;
    }
    for (uint64_t& value : out) {
      value = range.begin + std::countr_zero(taken);
      taken &= taken - 1;
    }
    return;
  }
  auto end = out.begin();
  for (uint64_t j = n - out.size(); j < n; ++j, ++end) {
    const uint64_t drawn = range.begin + random.Below(j + 1);
    const auto place = std::lower_bound(out.begin(), end, drawn);
    if (place != end && *place == drawn) {
      *end = range.begin + j;
    } else {
      std::move_backward(place, end, end + 1);
      *place = drawn;
    }
  }
}

}  // namespace sluice

#include "engine/sample/draw.h"

#include <bit>

#include "engine/kernels/portable/draw.h"

namespace sluice {

// Most lists are short enough for the set that Floyd's algorithm builds to be one word.
void DrawDistinct(RandomKey key, Range range, std::span<uint64_t> out) {
  const uint64_t n = range.size();
  if (out.size() == n || n > 64) return portable::DrawAscending(key, range, out.data(), out.size());
  RandomStream random(key);
  uint64_t taken = 0;
  for (uint64_t j = n - out.size(); j < n; ++j) {
    const uint64_t drawn = uint64_t{1} << random.Below(j + 1);
    taken |= (taken & drawn) != 0 ? uint64_t{1} << j : drawn;
  }
  for (uint64_t& value : out) {
    value = range.begin + std::countr_zero(taken);
    taken &= taken - 1;
  }
}

}  // namespace sluice

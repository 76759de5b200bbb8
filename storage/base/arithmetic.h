#pragma once

#include <cstdint>

namespace sluice {

constexpr uint64_t CeilDiv(uint64_t value, uint64_t step) { return (value + step - 1) / step; }
constexpr uint64_t RoundUp(uint64_t value, uint64_t step) { return CeilDiv(value, step) * step; }
constexpr uint64_t RoundDown(uint64_t value, uint64_t step) { return value / step * step; }

// The largest count up to `most` whose cost is within `limit`, or 0. Costs never fall.
template <typename Cost>
constexpr uint64_t MostWithin(uint64_t most, uint64_t limit, const Cost& cost) {
  uint64_t low = 0;
  while (low < most) {
    const uint64_t middle = most - ((most - low) / 2);
    if (cost(middle) <= limit) {
      low = middle;
    } else {
      most = middle - 1;
    }
  }
  return low;
}

struct Range {
  uint64_t begin = 0;
  uint64_t end = 0;

  constexpr uint64_t size() const { return end - begin; }
};

// Share `index` of [0, count), cut into `parts` nearly equal shares.
constexpr Range ShareOf(uint64_t count, uint64_t parts, uint64_t index) {
  const auto cut = [&](uint64_t i) { return (count / parts * i) + (count % parts * i / parts); };
  return {cut(index), cut(index + 1)};
}

}  // namespace sluice

// Floats as unsigned integers in the same order, to be packed into sort keys.
#pragma once

#include <bit>
#include <cstdint>

namespace sluice {

constexpr uint32_t OrderedBits(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return (bits >> 31) != 0 ? ~bits : bits | 0x8000'0000;
}

constexpr float FloatOfOrdered(uint32_t ordered) {
  return std::bit_cast<float>((ordered >> 31) != 0 ? ordered & 0x7FFF'FFFF : ~ordered);
}

}  // namespace sluice

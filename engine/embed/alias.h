// Draws in proportion to weights, in constant time (Walker 1977).
#pragma once

#include <cstdint>
#include <span>

namespace sluice {

// A draw picks an entry uniformly, and takes it with the chance `keep`, or else its `other`.
struct Alias {
  float keep;
  uint32_t other;
};

// Builds the table in place, from a weight in each `keep`. Returns false if they are all 0, and
// draws are then uniform.
bool BuildAliases(std::span<Alias> table);

// The entry that the random `bits` draw.
inline uint32_t DrawAlias(std::span<const Alias> table, uint64_t bits) {
  const auto index = static_cast<uint32_t>((static_cast<__uint128_t>(bits) * table.size()) >> 64);
  const Alias entry = table[index];
  return static_cast<float>(bits & 0xFFFFFF) * 0x1p-24F < entry.keep ? index : entry.other;
}

}  // namespace sluice

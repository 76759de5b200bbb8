#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "engine/kernels/edges.h"

namespace sluice {

// Packs an edge into one word, source node above target, so that sorting words orders edges by
// where their source's row is on disk.
class EdgeKeys {
 public:
  constexpr explicit EdgeKeys(uint64_t nodes) : shift_(std::min(32, std::countl_zero(nodes - 1))) {}

  constexpr int shift() const { return shift_; }
  // The most destinations that one layer of one batch can have.
  uint64_t max_destinations() const { return uint64_t{1} << (shift_ - Target::kFlagBits); }

  constexpr uint64_t Pack(uint64_t source, Target target) const {
    return (source << shift_) | target.bits();
  }
  constexpr uint64_t SourceOf(uint64_t key) const { return key >> shift_; }
  constexpr Target TargetOf(uint64_t key) const {
    return Target(key & ((uint64_t{1} << shift_) - 1));
  }

  // The number of distinct sources in `keys`, which are sorted.
  uint64_t CountSources(std::span<const uint64_t> keys) const {
    uint64_t sources = keys.empty() ? 0 : 1;
    for (size_t i = 1; i < keys.size(); ++i) {
      sources += static_cast<uint64_t>(SourceOf(keys[i]) != SourceOf(keys[i - 1]));
    }
    return sources;
  }

 private:
  int shift_;
};

}  // namespace sluice

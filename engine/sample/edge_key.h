#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "engine/kernels/block.h"
#include "storage/format/manifest.h"

namespace sluice {

// Packs an edge into one word, source node above target, so that sorting words orders edges by
// where their source's row is on disk.
class EdgeKeys {
 public:
  explicit EdgeKeys(uint64_t nodes) : shift_(std::min(32, std::countl_zero(nodes - 1))) {}

  // The most destinations that one layer of one batch can have.
  uint64_t max_destinations() const { return uint64_t{1} << (shift_ - Target::kFlagBits); }

  uint64_t Pack(NodeId source, Target target) const { return (source << shift_) | target.bits(); }
  NodeId SourceOf(uint64_t key) const { return key >> shift_; }
  Target TargetOf(uint64_t key) const { return Target(key & ((uint64_t{1} << shift_) - 1)); }

 private:
  int shift_;
};

}  // namespace sluice

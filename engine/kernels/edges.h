// The edges of one layer of a batch, and the rows that they are added into.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/kernels/matrix.h"
#include "storage/base/arithmetic.h"

namespace sluice {

// Where a source row goes: into a destination's neighbour sum, or into its root, the node's own
// row. The first row to arrive overwrites, so that accumulators are never cleared.
class Target {
 public:
  static constexpr int kFlagBits = 2;

  // The first sorts before another from the same source.
  static constexpr Target Neighbour(uint32_t destination, bool first) {
    return Target((destination << kFlagBits) | static_cast<uint32_t>(!first));
  }
  static constexpr Target Root(uint32_t destination) {
    return Target((destination << kFlagBits) | 2U);
  }

  Target() = default;
  constexpr explicit Target(uint32_t bits) : bits_(bits) {}

  constexpr uint32_t bits() const { return bits_; }
  constexpr uint32_t destination() const { return bits_ >> kFlagBits; }
  constexpr bool root() const { return (bits_ & 2U) != 0; }
  constexpr bool first() const { return (bits_ & 1U) == 0; }

 private:
  uint32_t bits_;
};

// One hop, both ways. Every source has a target. An edge's *place* is its index by destination.
struct Edges {
  constexpr Range Into(size_t destination) const {
    return {indptr[destination], indptr[destination + 1]};
  }
  constexpr Range OutOf(size_t source) const { return {offsets[source], offsets[source + 1]}; }
  constexpr float WeightAt(size_t place) const {
    return edge_weights == nullptr ? 1 : edge_weights[place];
  }

  size_t sources = 0;
  size_t destinations = 0;
  size_t count = 0;  // Without those into roots.

  // By destination, then by source.
  const uint32_t* indptr = nullptr;
  const uint32_t* indices = nullptr;
  const float* edge_weights = nullptr;  // Of each row as it is added. Null if all are 1.
  const float* normalisers = nullptr;   // Of each destination's sum.
  const uint32_t* own_rows = nullptr;   // Each destination among the sources.

  // By source, with those into roots.
  const uint32_t* offsets = nullptr;
  const Target* targets = nullptr;
  const uint32_t* places = nullptr;
};

// A layer's input: for each destination, `dim` f32 sums and then perhaps `dim` roots. The sums of a
// destination with no edges may be left unwritten, and are never read.
struct Accumulators {
  constexpr FeatureType root_type() const {
    return narrow ? FeatureType::kBf16 : FeatureType::kF32;
  }
  constexpr size_t row_bytes() const {
    return (dim * sizeof(float)) + (roots ? RoundUp(dim * (narrow ? 2 : 4), 4) : 0);
  }
  // The type in which rows that are stored as `type` can be kept with no change in the result.
  constexpr FeatureType KeptType(FeatureType type) const {
    return narrow && type == FeatureType::kF32 ? FeatureType::kBf16 : type;
  }

  std::byte* data = nullptr;
  size_t rows = 0;
  uint32_t dim = 0;
  bool roots = false;
  bool narrow = false;  // f32 rows are rounded to bf16 before they are added, and roots are bf16.
};

}  // namespace sluice

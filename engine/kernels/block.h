// The edges of one layer of a batch, and the rows that they are added into.
#pragma once

#include <cstddef>
#include <cstdint>

#include "sluice/dataset.h"
#include "storage/base/arithmetic.h"
#include "storage/format/manifest.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

// Where a source row goes: into a destination's neighbour sum, or into its root, the node's own
// row. The first row to arrive overwrites, so that accumulators are never cleared.
class Target {
 public:
  static constexpr int kFlagBits = 2;

  static constexpr Target Neighbour(uint32_t destination, bool first) {
    return Target((destination << kFlagBits) | static_cast<uint32_t>(first));
  }
  static constexpr Target Root(uint32_t destination) {
    return Target((destination << kFlagBits) | 3U);
  }

  Target() = default;
  constexpr explicit Target(uint32_t bits) : bits_(bits) {}

  constexpr uint32_t bits() const { return bits_; }
  constexpr uint32_t destination() const { return bits_ >> kFlagBits; }
  constexpr bool root() const { return (bits_ & 2U) != 0; }
  constexpr bool first() const { return (bits_ & 1U) != 0; }
  // Its row when [destinations, 2 * dim] is seen as [2 * destinations, dim].
  constexpr uint32_t half_row() const { return bits_ >> 1; }

 private:
  uint32_t bits_;
};

// What turns a sum over `neighbours` into their mean.
constexpr float MeanScale(uint64_t neighbours) {
  return neighbours == 0 ? 0 : 1 / static_cast<float>(neighbours);
}

// Edges grouped by source, which suits both passes: forward adds each source row to its targets as
// soon as the row exists, and backward sums those targets' gradients.
struct Block {
  size_t sources() const { return offsets.size() - 1; }
  size_t destinations() const { return scales.size(); }

  Array<uint32_t> offsets;  // Into `targets`.
  Array<Target> targets;
  Array<float> scales;  // The MeanScale of each destination.
};

// A layer's input: for each destination, `dim` f32 sums and then `dim` roots. The sums of a
// destination with no neighbours are never written, and never read.
struct Accumulators {
  enum class Roots { kNone, kF32, kBf16 };

  static constexpr size_t RowBytes(uint32_t dim, Roots roots) {
    const size_t root_bytes = roots == Roots::kF32 ? 4 : 2;
    return (dim * sizeof(float)) + (roots == Roots::kNone ? 0 : RoundUp(dim * root_bytes, 4));
  }

  size_t row_bytes() const { return RowBytes(dim, roots); }

  std::byte* data = nullptr;
  size_t rows = 0;
  uint32_t dim = 0;
  Roots roots = Roots::kF32;
};

}  // namespace sluice

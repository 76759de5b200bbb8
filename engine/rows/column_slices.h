#pragma once

#include <cstring>

#include "engine/pipeline/plan.h"

namespace sluice {

// A copy of the features in scratch files, each with a few columns of every row.
struct ColumnSlices {
  // Holds a few rows of the features, or of a batch's input.
  static uint64_t TileBytes(uint32_t dim) { return std::max(KiB(64), 2 * dim * sizeof(float)); }
  // The memory that making them takes.
  static uint64_t Footprint(const DatasetInfo& info, const SlicingPlan& plan);

  ColumnSlices(const Resources& resources, const Graph& dataset, const LoaderPlan& plan,
               const SlicingPlan& slicing);

  FeatureType type;
  std::vector<Range> columns;
  std::vector<std::unique_ptr<BlockFile>> files;
};

inline void CopyStrided(const std::byte* from, size_t from_step, std::byte* to, size_t to_step,
                        size_t bytes, size_t rows) {
  constexpr size_t kPiece = 32;  // A copy of a known size is not a call.
  constexpr size_t kAhead = 16;
  const size_t whole = RoundDown(bytes, kPiece);
  for (; rows > 0; --rows, from += from_step, to += to_step) {
    const std::byte* const later = to + (std::min(kAhead, rows - 1) * to_step);
    for (size_t at = 0; at < whole; at += kPiece) {
      __builtin_prefetch(later + at, 1);
      std::memcpy(to + at, from + at, kPiece);
    }
    if (whole < bytes) std::memcpy(to + whole, from + whole, bytes - whole);
  }
}

}  // namespace sluice

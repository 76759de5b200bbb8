#pragma once

#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "storage/dataset/column.h"
#include "storage/resources.h"

namespace sluice {

// The size of a buffer that holds a few rows of that many floats.
inline uint64_t TileBytes(uint32_t dim) { return std::max(KiB(64), 2 * dim * sizeof(float)); }

// The memory that CutSlices takes.
uint64_t CutSlicesFootprint(uint32_t dim, uint64_t slices, uint64_t buffer_bytes);

// Copies each of `slices`, a range of the elements of a row, from every row of `column` into a
// scratch column of its own. `type` is the column's, or bf16 for f32. `progress` gets rows done.
std::vector<Column> CutSlices(const Resources& resources, const Column& column,
                              std::span<const Range> slices, FeatureType type,
                              uint64_t buffer_bytes,
                              const std::function<void(uint64_t)>& progress = {});

// Copies `bytes` from each of `rows` rows.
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

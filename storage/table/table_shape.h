#pragma once

#include <cstdint>
#include <span>

#include "sluice/table.h"
#include "storage/base/arithmetic.h"

namespace sluice {

inline constexpr uint32_t kMaxTableDim = 4096;

// A learned table's layout. A row is its values, padded with zeros to whole cache lines, and then
// its optimiser's state.
struct TableShape {
  static constexpr size_t kLineFloats = 16;

  bool operator==(const TableShape&) const = default;

  size_t width() const { return RoundUp(dim, kLineFloats); }
  size_t stride() const {
    if (optimiser == Optimiser::kSgd) return width();
    return width() + (optimiser == Optimiser::kMomentum ? width() : kLineFloats);
  }
  // The floats at the start of a row whose changes add up over several trainers. Velocities do not:
  // each trainer would take the old one away again.
  size_t summed() const { return optimiser == Optimiser::kMomentum ? width() : stride(); }
  uint64_t row_bytes() const { return stride() * sizeof(float); }
  uint64_t bytes() const { return rows * row_bytes(); }

  // The table of the rows whose remainder by `count` is `index`.
  TableShape Shard(uint32_t index, uint32_t count) const;

  // Fills `floats` with those that the table starts with, from its float `first` on.
  void Initial(uint64_t first, std::span<float> floats) const;

  // Whether `values`, the first `dim` floats of `row`, are still those that it started with.
  bool IsInitial(uint64_t row, const float* values) const;

  uint64_t rows = 0;
  uint32_t dim = 0;
  Optimiser optimiser = Optimiser::kSgd;
  // The first `random_rows` start uniform within `bound` of 0, by `key`. All else starts at 0.
  uint64_t random_rows = 0;
  float bound = 0;
  uint64_t key = 0;
  uint32_t shard = 0;
  uint32_t shards = 1;
};

}  // namespace sluice

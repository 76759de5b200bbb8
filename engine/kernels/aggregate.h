#pragma once

#include <array>
#include <cstddef>

#include "engine/kernels/block.h"

namespace sluice {

// Accumulators with bf16 roots take f32 rows rounded to bf16, neighbours too. That is what lets
// the features be kept in memory at half their size with no change in the result.
constexpr bool RoundsRows(FeatureType type, Accumulators::Roots roots) {
  return type == FeatureType::kF32 && roots == Accumulators::Roots::kBf16;
}

// Adds rows into accumulators, in the order given. It queues them, so that it can prefetch the
// scattered destinations, and keeps only those of its own range, so that threads which see the
// same rows can share the work with no change in rounding.
class RowAdder {
 public:
  struct Move {
    const std::byte* row;
    Target target;
  };

  RowAdder(FeatureType type, const Accumulators& into, Range destinations)
      : type_(type), into_(into), destinations_(destinations) {}

  // `row` must stay valid until Flush.
  void Add(const std::byte* row, Target target) {
    queue_[queued_] = {row, target};
    queued_ += static_cast<size_t>(Owns(target));
    if (queued_ == queue_.size()) Flush();
  }

  // Adds some columns of a row. `values` points at the first of them.
  void AddColumns(const std::byte* values, Range columns, Target target);

  void Flush();

 private:
  bool Owns(Target target) const {
    return target.destination() - destinations_.begin < destinations_.size();
  }

  FeatureType type_;
  Accumulators into_;
  Range destinations_;
  size_t queued_ = 0;
  std::array<Move, 1024> queue_;
};

}  // namespace sluice

#pragma once

#include <array>
#include <cstddef>

#include "engine/kernels/edges.h"

namespace sluice {

// Adds rows into accumulators, in the order given. It queues them, so that it can prefetch the
// scattered destinations, and keeps only those of its own range, so that threads which see the
// same rows can share the work with no change in rounding.
class RowAdder {
 public:
  struct Move {
    const std::byte* row;
    Target target;
    const float* edge_weights;
  };

  // A row's columns are `groups` equal groups, each multiplied by its own edge weight. If `groups`
  // is 0, rows are added as they are.
  RowAdder(FeatureType type, const Accumulators& into, Range destinations, uint32_t groups)
      : type_(type), into_(into), destinations_(destinations), groups_(groups) {}

  // From now on, a row that is given to Add has only these columns.
  void KeepTo(Range columns) {
    Flush();
    columns_ = columns;
  }

  // Queues `row` for `target`. `row` and `edge_weights` must stay valid until Flush. A root ignores
  // its edge weights.
  void Add(const std::byte* row, Target target, const float* edge_weights) {
    queue_[queued_] = {row, target, edge_weights};
    queued_ += static_cast<size_t>(Owns(target));
    if (queued_ == queue_.size()) Flush();
  }

  // Adds some columns of a row. `values` points at the first of them.
  void AddColumns(const std::byte* values, Range columns, Target target, const float* edge_weights);

  void Flush();

 private:
  bool Owns(Target target) const {
    return target.destination() - destinations_.begin < destinations_.size();
  }

  FeatureType type_;
  Accumulators into_;
  Range destinations_;
  uint32_t groups_;
  Range columns_{0, into_.dim};
  size_t queued_ = 0;
  std::array<Move, 1024> queue_;
};

}  // namespace sluice

#pragma once

#include <array>
#include <cstddef>
#include <span>

#include "engine/kernels/edge_key.h"

namespace sluice {

// Adds rows into accumulators, in the order given. It queues them, so that it can prefetch the
// scattered destinations, and keeps only those of its own range, so that threads which see the
// same rows can share the work with no change in rounding.
class RowAdder {
 public:
  static constexpr size_t kAheadBytes = 8192;  // How far ahead the sums are prefetched.

  struct Move {
    float* sums() const { return reinterpret_cast<float*>(to); }
    // 0 for the first row to reach the sums, which overwrites them, and otherwise 1.
    uint32_t continues() const { return target.first() ? 0 : 1; }
    bool root() const { return target.root(); }

    const std::byte* row;
    std::byte* to;
    const float* edge_weights;
    Target target;
  };

  // What Flush asks of the vector unit.
  struct Job {
    const Move* moves;  // `ahead` more follow the last.
    size_t count;
    size_t ahead;
    Range columns;
    uint32_t groups;
    size_t group_width;
    bool narrow_roots;
  };

  // A row's columns are `groups` equal groups, each multiplied by its own edge weight. If `groups`
  // is 0, rows are added as they are.
  RowAdder(FeatureType type, const Accumulators& into, Range destinations, uint32_t groups)
      : type_(type), into_(into), destinations_(destinations), groups_(groups) {}

  // From now on, a row that is given to Add has only these columns.
  void KeepTo(Range columns);

  // Queues `row` for `target`. `row` and `edge_weights` must stay valid until Flush. A root ignores
  // its edge weights.
  void Add(const std::byte* row, Target target, const float* edge_weights) {
    std::byte* const to = into_.data + (target.destination() * row_bytes_);
    queue_[queued_] = {row, to + starts_[target.root()], edge_weights, target};
    queued_ += static_cast<size_t>(Owns(target));
    if (queued_ == kQueued) Flush();
  }

  // Calls Add for the leading `keys`, which ascend, whose sources are among `rows`. `table` has
  // those rows, `row_bytes` apart, and `edge_weights` those of the keys. Returns how many there
  // are.
  size_t AddSorted(std::span<const uint64_t> keys, EdgeKeys edge_keys, const std::byte* table,
                   size_t row_bytes, Range rows, const float* edge_weights);

  // Adds some columns of a row. `values` points at the first of them.
  void AddColumns(const std::byte* values, Range columns, Target target, const float* edge_weights);

  void Flush();

 private:
  static constexpr size_t kQueued = 1024;
  static constexpr size_t kMostAhead = 96;

  bool Owns(Target target) const {
    return target.destination() - destinations_.begin < destinations_.size();
  }

  FeatureType type_;
  Accumulators into_;
  Range destinations_;
  uint32_t groups_;
  Range columns_{0, into_.dim};
  size_t row_bytes_ = into_.row_bytes();
  // Where those columns start in a destination's row: for its sum, and for its root.
  std::array<size_t, 2> starts_ = {0, into_.dim * sizeof(float)};
  size_t queued_ = 0;
  std::array<Move, kQueued + kMostAhead> queue_;
};

}  // namespace sluice

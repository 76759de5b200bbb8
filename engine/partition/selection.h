#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "engine/partition/job.h"

namespace sluice::partition {

// A set of scattered nodes, numbered in ascending order. Add them all, and then Seal.
class Selection {
 public:
  static uint64_t Footprint(uint64_t most);

  // There is room for `most` calls of Add. Repeats are allowed.
  Selection(const Job& job, uint64_t most);

  void Add(Node node) { nodes_[size_++] = node; }
  void Seal();

  std::span<const uint64_t> nodes() const { return nodes_.span().first(size_); }

  // The place in nodes() of `node`, which is a member. Thread-safe.
  size_t IndexOf(Node node) const {
    const uint64_t bucket = uint64_t{node} >> shift_;
    const uint64_t* const all = nodes_.data();
    return std::lower_bound(all + starts_[bucket], all + starts_[bucket + 1], node) - all;
  }

 private:
  ThreadPool& pool_;
  Array<uint64_t> nodes_;
  size_t size_ = 0;
  Array<uint32_t> starts_;  // Where each bucket starts in nodes_. A node's is its high bits.
  int shift_ = 0;
};

}  // namespace sluice::partition

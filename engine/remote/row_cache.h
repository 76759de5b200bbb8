#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>

#include "storage/base/keyed_random.h"
#include "storage/dataset/graph.h"

namespace sluice {

// A trainer's copies of the feature rows that most edges want. It fills over the first requests and
// never evicts: sampling draws from the same distribution all through a run. Thread-safe.
class RowCache {
 public:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  static uint64_t Footprint(uint64_t rows, uint64_t row_bytes);
  static uint64_t MostRowsWithin(uint64_t bytes, uint64_t row_bytes, uint64_t nodes);

  RowCache(BufferManager& memory, uint64_t rows, uint64_t row_bytes, uint64_t nodes);

  uint32_t Find(NodeId node) const {
    for (size_t at = Home(node);; at = at + 1 == table_.size() ? 0 : at + 1) {
      const uint32_t slot = std::atomic_ref(table_[at]).load(std::memory_order_acquire);
      if (slot == kAbsent || nodes_[slot] == node) return slot;
    }
  }
  void Prefetch(NodeId node) const { __builtin_prefetch(&table_[Home(node)]); }
  const std::byte* row(uint32_t slot) const { return rows_.data() + (slot * row_bytes_); }

  // How many of a request's `absent` rows to add. A small share, so that each is one of its best.
  uint64_t Quota(uint64_t absent) const;
  // Does nothing if the cache is full, or has the node.
  void Add(NodeId node, const std::byte* row);

 private:
  size_t Home(NodeId node) const {
    return static_cast<size_t>((static_cast<__uint128_t>(Mix64(node)) * table_.size()) >> 64);
  }

  uint64_t row_bytes_;
  bool holds_all_;
  Buffer rows_;
  Array<NodeId> nodes_;
  Array<uint32_t> table_;  // A hash table of slots, at most half full.
  std::mutex adding_;
  std::atomic<uint32_t> size_ = 0;
};

}  // namespace sluice

#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "storage/parts/stored_parts.h"

namespace sluice {

// The nodes that one part trains with. Its rows are its own nodes and then its halo.
class PartIndex {
 public:
  static constexpr uint64_t kAbsent = UINT64_MAX;

  // The most that building one takes.
  static uint64_t Footprint(uint64_t halo_size, uint64_t halo_limit);

  // Of a halo above `halo_limit` it keeps the nodes that have most edges into the part.
  PartIndex(Scanner& scanner, const Graph& dataset, const StoredParts& parts, uint32_t part,
            uint64_t halo_limit);

  Range own() const { return own_; }
  std::span<const NodeId> halo() const { return halo_; }
  bool trimmed() const { return halo_.size() < storage_.size(); }

  uint64_t RowOf(NodeId node) const {
    if (node - own_.begin < own_.size()) return node - own_.begin;
    const NodeId* const end = halo_.data() + buckets_[(node >> shift_) + 1];
    const NodeId* const at = std::lower_bound(halo_.data() + buckets_[node >> shift_], end, node);
    return at == end || *at != node ? kAbsent : own_.size() + (at - halo_.data());
  }

 private:
  void FillBuckets();
  void Trim(Scanner& scanner, const Graph& dataset, uint64_t limit);

  Range own_;
  Array<NodeId> storage_;
  std::span<const NodeId> halo_;
  int shift_ = 0;
  Array<uint32_t> buckets_;  // Where each range of 2^shift_ ids starts in the halo.
};

}  // namespace sluice

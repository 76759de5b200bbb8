#pragma once

#include "storage/dataset/graph.h"
#include "storage/scan/gather.h"

namespace sluice {

// Slots that each hold a node's features and labels, as they are stored.
class RowPool {
 public:
  static uint64_t Footprint(const Graph& graph, uint64_t slots);

  RowPool(BufferManager& memory, const Graph& graph, uint64_t slots);

  // Reads every node into the slot of its number.
  void ReadAll(Scanner& scanner);
  // Reads some nodes. `keys` ascend, and each has a node above `shift` bits of its slot.
  void Read(Scanner& scanner, std::span<const uint64_t> keys, int shift);

  const std::byte* features(size_t slot) const {
    return features_.data() + (slot * feature_bytes_);
  }
  std::span<const std::byte> labels(size_t slot) const {
    return labels_.span().subspan(slot * label_bytes_, label_bytes_);
  }

  void Prefetch(size_t slot) const {
    PrefetchRow(features(slot), feature_bytes_);
    PrefetchRow(labels(slot).data(), label_bytes_);
  }

 private:
  const Graph& graph_;
  uint64_t feature_bytes_;
  uint64_t label_bytes_;
  Buffer features_;
  Buffer labels_;
};

}  // namespace sluice

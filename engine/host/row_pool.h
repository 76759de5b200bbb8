#pragma once

#include <deque>

#include "engine/sample/subgraphs.h"

namespace sluice {

// The features and labels of some nodes, as they are stored. The features are in slabs of one size,
// which the next pool can take over whatever its own size, since fresh pages are slow.
class RowPool {
 public:
  // For all the nodes, and for a choice of that many.
  static uint64_t WholeFootprint(const DatasetInfo& info);
  static uint64_t Footprint(const DatasetInfo& info, uint64_t rows);

  // Of all the nodes.
  RowPool(Scanner& scanner, const StoredDataset& dataset);

  // Of as many of the first `graphs` as have at most `rows` nodes together, in one pass.
  RowPool(Scanner& scanner, const StoredDataset& dataset, const std::deque<SampledSubgraph>& graphs,
          int shift, uint64_t rows);

  size_t graphs() const { return graphs_; }

  // The row of `node`, which it has, at or after the row `from`.
  size_t Find(NodeId node, size_t from) const;

  const std::byte* features(size_t row) const {
    const size_t slab = row >> slab_bits_;
    return slabs_[slab].data() + ((row - (slab << slab_bits_)) * feature_bytes_);
  }
  std::span<const std::byte> labels(size_t row) const {
    return labels_.span().subspan(row * label_bytes_, label_bytes_);
  }

 private:
  RowPool(BufferManager& memory, const DatasetInfo& info, uint64_t rows);

  uint64_t feature_bytes_;
  uint64_t label_bytes_;
  int slab_bits_;
  std::vector<Buffer> slabs_;
  Buffer labels_;
  Array<NodeId> storage_;
  std::span<const NodeId> nodes_;  // Empty if it has them all.
  size_t graphs_ = 0;
};

}  // namespace sluice

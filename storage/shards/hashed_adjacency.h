#pragma once

#include <cstdint>
#include <memory>

#include "storage/base/keyed_random.h"
#include "storage/dataset/graph.h"

namespace sluice {

// The adjacency of the nodes that hash to some of a number of buckets, in scratch files.
//
// Each run of `buckets` consecutive nodes is dealt to the buckets in a rotation that its hash
// chooses. So a node's index among those that are held needs no table.
class HashedAdjacency {
 public:
  // About the bytes that `held` of the buckets take.
  static uint64_t Bytes(const Graph& dataset, bool weights, uint32_t buckets, uint32_t held);

  // Holds `held` buckets from `first`, going round. It reads the whole topology once, in less
  // memory than any scanner.
  HashedAdjacency(const Resources& resources, const Graph& dataset, bool weights, uint32_t buckets,
                  uint32_t first, uint32_t held);

  uint32_t BucketOf(NodeId node) const {
    return ((node % buckets_) + (Mix64(node / buckets_) % buckets_)) % buckets_;
  }
  bool Holds(uint32_t bucket) const { return (bucket + buckets_ - first_) % buckets_ < held_; }
  // Where a node that is held is in `offsets`. Places ascend as nodes do.
  uint64_t PlaceOf(NodeId node) const;

  // The held adjacency, laid out as a data set's columns of those names.
  const BlockFile& offsets() const { return *offsets_; }
  const BlockFile& neighbours() const { return *neighbours_; }
  const BlockFile* weights() const { return weights_.get(); }

 private:
  uint32_t buckets_;
  uint32_t first_;
  uint32_t held_;
  std::unique_ptr<BlockFile> offsets_;
  std::unique_ptr<BlockFile> neighbours_;
  std::unique_ptr<BlockFile> weights_;
};

}  // namespace sluice

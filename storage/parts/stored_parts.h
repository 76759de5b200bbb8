// Paging in one part of a partitioned data set.
#pragma once

#include <cstdint>
#include <span>

#include "storage/dataset/graph.h"
#include "storage/scan/gather.h"

namespace sluice {

// A part owns a range of nodes, and so a range of the adjacency and of the rows. Its *halo* is the
// other parts' nodes that have an edge into it.
class StoredParts {
 public:
  // `dataset` has parts, and outlives this.
  StoredParts(BufferManager& memory, const Graph& dataset);

  uint32_t size() const { return dataset_.info().parts; }
  Range nodes(uint32_t part) const { return {starts_[part], starts_[part + 1]}; }
  uint64_t halo_size(uint32_t part) const { return halo_starts_[part + 1] - halo_starts_[part]; }
  // Where the part's nodes are in the list of training nodes.
  Range training(uint32_t part) const {
    return {training_starts_[part], training_starts_[part + 1]};
  }

  // The part's halo, in ascending order.
  Array<NodeId> ReadHalo(Scanner& scanner, uint32_t part) const;
  // Calls visit(node) for those nodes as they are stored, unchecked.
  template <typename Visit>
  void ScanHalo(Scanner& scanner, uint32_t part, const Visit& visit) const {
    if (halo_size(part) == 0) return;
    ScanIds(scanner, dataset_.nodes().parts.halo.file(), dataset_.id_bytes(),
            {halo_starts_[part], halo_starts_[part + 1]}, visit);
  }

  // Hands over the rows, in a `table` that has one for each node, of the part's nodes and then of
  // `halo`, which is some or all of its halo. Its own are one sequential read. So are the features
  // of a whole halo if the data set has copies of them; otherwise only the blocks that hold the
  // rows are read.
  void ScanRows(Scanner& scanner, const BlockFile& table, uint32_t part,
                std::span<const NodeId> halo, const ByteSink& sink) const;
  // Hands over the features of some of a part's `rows`, which count its own nodes and then its
  // whole `halo`. They ascend, and are overwritten.
  void ScanSomeFeatures(Scanner& scanner, uint32_t part, std::span<const NodeId> halo,
                        std::span<uint64_t> rows, const ByteSink& sink) const;

 private:
  Array<uint64_t> ReadStarts(BufferManager& memory, const BlockFile& file, uint64_t end) const;
  Array<uint64_t> CountTraining(BufferManager& memory) const;

  const Graph& dataset_;
  Array<uint64_t> starts_;
  Array<uint64_t> halo_starts_;
  Array<uint64_t> training_starts_;
};

}  // namespace sluice

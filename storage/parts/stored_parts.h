// Paging in one part of a partitioned data set.
#pragma once

#include <cstdint>
#include <span>

#include "storage/format/stored_dataset.h"
#include "storage/scan/scanner.h"

namespace sluice {

// A part owns a range of nodes, and so a range of lists and of rows. Its *halo* is the other parts'
// nodes that have an edge into it.
class StoredParts {
 public:
  // `dataset` has parts. Both outlive it.
  StoredParts(Scanner& scanner, const StoredDataset& dataset);

  Range nodes(uint32_t part) const { return {starts_[part], starts_[part + 1]}; }
  uint64_t halo_size(uint32_t part) const { return halo_starts_[part + 1] - halo_starts_[part]; }

  // In ascending order.
  Array<NodeId> ReadHalo(uint32_t part) const;

  // Fills `out` with the stored features of the part's nodes and then of its `halo`. Its own are
  // one sequential read. So are the halo's if the data set has copies of them; otherwise only the
  // blocks that hold them are read.
  void ReadRows(uint32_t part, std::span<const NodeId> halo, std::span<std::byte> out) const;

 private:
  Array<uint64_t> ReadStarts(std::string_view name, uint64_t end) const;

  Scanner& scanner_;
  const StoredDataset& dataset_;
  Array<uint64_t> starts_;
  Array<uint64_t> halo_starts_;
};

}  // namespace sluice

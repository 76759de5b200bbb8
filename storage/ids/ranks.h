// A node's *rank* is the place of its id among all ids, in IdLess order. The map of ids is kept by
// rank. As imported, node i has rank i; a partitioned data set has a file for each direction.
#pragma once

#include <cstdint>
#include <memory>

#include "storage/format/block_stream.h"
#include "storage/format/stored_dataset.h"
#include "storage/scan/scanner.h"

namespace sluice {

// Walks the nodes from rank 0 up.
class RankedNodes {
 public:
  static uint64_t Footprint() { return ByteStream::Footprint(kLeastStreamBuffer); }

  RankedNodes(BufferManager& memory, const StoredDataset& dataset);

  // Call it once for each node, at most.
  NodeId Next();

 private:
  const StoredDataset& dataset_;
  std::unique_ptr<ByteStream> stream_;
  uint64_t next_rank_ = 0;
};

// Enough to scan either file.
ScanShape RankScanShape(const StoredDataset& dataset, IoBackend io);

// From a scratch file of uint64 ranks, in any order, to one of their nodes. `dataset` has parts.
std::unique_ptr<BlockFile> NodesOfRanks(const Resources& resources, const StoredDataset& dataset,
                                        const BlockFile& ranks);

}  // namespace sluice

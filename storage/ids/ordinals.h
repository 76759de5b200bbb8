// A node's *rank* is the place of its id among all ids, in IdLess order. The map of ids is kept by
// rank. As imported, node i has rank i; a partitioned data set has a file for each direction.
#pragma once

#include <cstdint>
#include <memory>

#include "storage/dataset/graph.h"
#include "storage/format/block_stream.h"
#include "storage/scan/scanner.h"

namespace sluice {

// Walks the nodes from rank 0 up.
class NodesInIdOrder {
 public:
  static uint64_t Footprint() { return ByteStream::Footprint(kLeastStreamBuffer); }

  NodesInIdOrder(BufferManager& memory, const Graph& dataset);

  // Call it once for each node, at most.
  NodeId Next();

 private:
  const Graph& dataset_;
  std::unique_ptr<ByteStream> stream_;
  uint64_t next_rank_ = 0;
};

// Enough to scan either file.
ScanShape OrdinalScanShape(const Graph& dataset, IoBackend io);

// From a scratch file of uint64 ranks, in any order, to one of their nodes. `dataset` has parts.
std::unique_ptr<BlockFile> NodesOfOrdinals(const Resources& resources, const Graph& dataset,
                                           const BlockFile& ranks);

}  // namespace sluice

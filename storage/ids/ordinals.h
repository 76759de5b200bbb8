// Conversions between nodes and the ordinals of their ids, which differ in a partitioned graph and
// may after an append: see IdMap.
#pragma once

#include <cstdint>
#include <memory>

#include "storage/dataset/graph.h"
#include "storage/format/block_stream.h"
#include "storage/scan/scanner.h"

namespace sluice {

// Whether the nodes of a graph of one type may differ from their ordinals. The ids of a link view
// are found segment by segment, and have no one order.
inline bool HasRanks(const Graph& dataset) {
  return dataset.link_view() == nullptr && dataset.ids().nodes.width > 0;
}

// Walks the nodes from ordinal 0 up.
class NodesInIdOrder {
 public:
  static uint64_t Footprint() { return ByteStream::Footprint(kLeastStreamBuffer); }

  NodesInIdOrder(BufferManager& memory, const Graph& dataset);

  // The next node. Call it at most once for each node.
  NodeId Next();

 private:
  const Graph& dataset_;
  std::unique_ptr<ByteStream> stream_;
  uint64_t next_ordinal_ = 0;
};

// A scan shape that suits either IdMap::ordinals or IdMap::nodes.
ScanShape OrdinalScanShape(const Graph& dataset, IoBackend io);

// Turns a scratch file of uint64 ordinals, in any order, into one of their nodes. `dataset` has
// ranks.
std::unique_ptr<BlockFile> NodesOfOrdinals(const Resources& resources, const Graph& dataset,
                                           const BlockFile& ordinals);

}  // namespace sluice

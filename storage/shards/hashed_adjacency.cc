#include "storage/shards/hashed_adjacency.h"

#include <algorithm>
#include <optional>

#include "storage/dataset/list_scan.h"
#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

// One file of values by edge, on its way to being some of them.
struct Filter {
  Filter(const Resources& resources, const BlockFile& file, uint32_t value_bytes, uint64_t buffer)
      : from(StreamOf(resources.memory, file, buffer)), to(resources, buffer), width(value_bytes) {}

  void Pass(uint64_t edges, bool keep) {
    keep ? CopyBytes(*from, edges * width, to) : static_cast<void>(from->Skip(edges * width));
  }

  std::unique_ptr<ByteStream> from;
  BlockFileWriter to;
  uint32_t width;
};

}  // namespace

uint64_t HashedAdjacency::Bytes(const Graph& dataset, bool weights, uint32_t buckets,
                                uint32_t held) {
  const uint64_t edge_bytes = dataset.id_bytes() + (weights ? sizeof(float) : 0);
  return CeilDiv((dataset.info().nodes * sizeof(uint64_t)) + (dataset.info().edges * edge_bytes),
                 buckets) *
         held;
}

HashedAdjacency::HashedAdjacency(const Resources& resources, const Graph& dataset, bool weights,
                                 uint32_t buckets, uint32_t first, uint32_t held)
    : buckets_(buckets), first_(first), held_(held) {
  const uint64_t buffer = StreamBufferBytes(resources.memory);
  BlockFileWriter offsets(resources, buffer);
  Filter neighbours(resources, dataset.adjacency().neighbours.file(), dataset.id_bytes(), buffer);
  std::optional<Filter> by_edge;
  if (weights) by_edge.emplace(resources, dataset.weights().file(), sizeof(float), buffer);

  uint64_t kept = 0;
  offsets.AppendValue(kept);
  ForEachList(resources, dataset.edges(), buffer, "cutting lists", [&](NodeId node, Range list) {
    const bool keep = Holds(BucketOf(node));
    neighbours.Pass(list.size(), keep);
    if (by_edge) by_edge->Pass(list.size(), keep);
    if (keep) offsets.AppendValue(kept += list.size());
  });
  offsets_ = offsets.FinishAndOpen();
  neighbours_ = neighbours.to.FinishAndOpen();
  if (by_edge) weights_ = by_edge->to.FinishAndOpen();
}

// Within its run, the nodes before it have the buckets just before its own, going round.
uint64_t HashedAdjacency::PlaceOf(NodeId node) const {
  const uint64_t before = node % buckets_;
  const uint64_t own = (BucketOf(node) + buckets_ - first_) % buckets_;
  const uint64_t wrapped = before - std::min(before, own);
  const uint64_t unheld = buckets_ - held_;
  return (node / buckets_ * held_) + std::min(before, own) + (wrapped - std::min(wrapped, unheld));
}

}  // namespace sluice

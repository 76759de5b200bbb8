#include "storage/shards/hashed_adjacency.h"

#include <algorithm>
#include <optional>

#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

constexpr uint64_t kNodesBetweenReports = 1 << 20;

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

uint64_t HashedAdjacency::Bytes(const Manifest& manifest, bool weights, uint32_t buckets,
                                uint32_t held) {
  const uint64_t edge_bytes = manifest.id_bytes + (weights ? sizeof(float) : 0);
  return CeilDiv((manifest.info.nodes * sizeof(uint64_t)) + (manifest.info.edges * edge_bytes),
                 buckets) *
         held;
}

HashedAdjacency::HashedAdjacency(const Resources& resources, const Graph& dataset, bool weights,
                                 uint32_t buckets, uint32_t first, uint32_t held)
    : buckets_(buckets), first_(first), held_(held) {
  const DatasetInfo& info = dataset.info();
  const uint64_t buffer = StreamBufferBytes(resources.memory);
  Filter offsets(resources, dataset.file(kOffsetsFile), sizeof(uint64_t), buffer);
  Filter neighbours(resources, dataset.file(kNeighboursFile), dataset.manifest().id_bytes, buffer);
  std::optional<Filter> by_edge;
  if (weights) by_edge.emplace(resources, dataset.file(kWeightsFile), sizeof(float), buffer);

  Range list;
  offsets.from->ReadValue(list.end);
  uint64_t kept = 0;
  offsets.to.AppendValue(kept);
  for (NodeId node = 0; node < info.nodes; ++node) {
    if (node % kNodesBetweenReports == 0) {
      resources.monitor.CheckStop();
      resources.monitor.Report({"cutting lists", "nodes", node, info.nodes});
    }
    list.begin = list.end;
    offsets.from->ReadValue(list.end);
    if (list.end < list.begin || list.end > info.edges) FailOutOfRange(dataset.file(kOffsetsFile));
    const bool keep = Holds(BucketOf(node));
    neighbours.Pass(list.size(), keep);
    if (by_edge) by_edge->Pass(list.size(), keep);
    if (keep) offsets.to.AppendValue(kept += list.size());
  }
  offsets_ = offsets.to.FinishAndOpen();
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

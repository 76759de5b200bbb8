#include "engine/sample/reverses.h"

#include <array>
#include <bit>

#include "storage/import/topology.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

constexpr uint64_t kBothWaysSortBytes = MiB(8);

// An edge as a key that sorts as edges are stored: by destination, source and relation.
WideKey StoredOrderKey(NodeId src, NodeId dst, uint32_t relation) {
  return (WideKey{dst} << 80) | (WideKey{src} << 32) | relation;
}

Edge EdgeOfStoredOrderKey(WideKey key) {
  return {static_cast<NodeId>(key >> 32) & ((NodeId{1} << 48) - 1), static_cast<NodeId>(key >> 80),
          static_cast<uint32_t>(key)};
}

}  // namespace

Graph WithReverses(const Resources& resources, const Graph& graph, uint64_t spare) {
  const DatasetInfo& info = graph.info();
  if (info.undirected || info.edges == 0) return graph;
  ExternalSorter<WideKey> sorter(resources, kBothWaysSortBytes + spare, 2 * info.edges);
  uint64_t done = 0;
  ScanEdges(resources, graph, EdgeValue::kRelation, [&](std::span<const Edge> edges) {
    resources.monitor.Report({"reversing edges", "edges", done += edges.size(), info.edges});
    for (const Edge& edge : edges) {
      sorter.Add(StoredOrderKey(edge.src, edge.dst, edge.value));
      sorter.Add(StoredOrderKey(edge.dst, edge.src, info.relations + edge.value));
    }
  });
  const auto produce = [&](const TopologyJob::Sink& sink) {
    sorter.Finish([&](std::span<const WideKey> keys) {
      for (const WideKey key : keys) sink(std::array{EdgeOfStoredOrderKey(key)});
    });
  };
  return WithOtherEdges(resources, graph, {.value = EdgeValue::kRelation, .produce = produce},
                        /*in_order=*/true);
}

// A data set does not record out-degrees, so any node may have all the reverses.
ReversesBound::ReversesBound(const Graph& graph) : degrees(graph.edges().degrees) {
  const DatasetInfo& info = graph.info();
  if (!info.undirected) {
    degrees.max += degrees.edges;
    degrees.edges *= 2;
    degrees.histogram.assign(std::bit_width(degrees.max) + 1, 0);
    degrees.histogram.back() = degrees.nodes;
  }
  bytes = ((info.nodes + 1) * sizeof(uint64_t)) +
          (degrees.edges * (graph.id_bytes() + sizeof(uint32_t)));
  if (info.undirected) return;
  scratch_bytes = BlockFile::BytesOnDisk(bytes) +
                  SortScratchBytes(degrees.edges * sizeof(WideKey), kBothWaysSortBytes);
}

}  // namespace sluice

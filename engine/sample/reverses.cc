#include "engine/sample/reverses.h"

#include <array>
#include <bit>

#include "storage/import/edge_key.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

constexpr uint64_t kBothWaysSortBytes = MiB(8);
constexpr size_t kEdgesAtOnce = 1024;

}  // namespace

Graph WithReverses(const Resources& resources, const Graph& graph, uint64_t spare) {
  const DatasetInfo& info = graph.info();
  if (info.undirected || info.edges == 0) return graph;
  ExternalSorter<WideKey> sorter(resources, kBothWaysSortBytes + spare, 2 * info.edges);
  uint64_t done = 0;
  ScanEdges(resources, graph, EdgeValue::kRelation, [&](std::span<const Edge> edges) {
    resources.monitor.Report({"reversing edges", "edges", done += edges.size(), info.edges});
    for (const Edge& edge : edges) {
      for (const Edge& one : {edge, {edge.dst, edge.src, info.relations + edge.value}})
        sorter.Add(PackEdge<WideKey>(one, EdgeValue::kRelation));
    }
  });
  const auto produce = [&](const TopologyJob::Sink& sink) {
    sorter.Finish([&](std::span<const WideKey> keys) {
      std::array<Edge, kEdgesAtOnce> edges;
      for (size_t first = 0; first < keys.size(); first += edges.size()) {
        const size_t count = std::min(keys.size() - first, edges.size());
        for (size_t i = 0; i < count; ++i)
          edges[i] = UnpackEdge(keys[first + i], EdgeValue::kRelation);
        sink(std::span(edges).first(count));
      }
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

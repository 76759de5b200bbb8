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

Graph WithSortedEdges(const Resources& resources, const Graph& graph, const TopologyJob& job,
                      uint64_t spare) {
  ExternalSorter<WideKey> sorter(resources, kBothWaysSortBytes + spare,
                                 (job.rows * (job.add_reverse ? 2 : 1)) + 1);
  job.produce([&](std::span<const Edge> edges) {
    for (const Edge& edge : edges) {
      if (edge.src == edge.dst && job.value != EdgeValue::kRelation) continue;
      sorter.Add(PackEdge<WideKey>(edge, job.value));
      const Edge reverse{edge.dst, edge.src, graph.info().relations + edge.value};
      if (job.add_reverse) sorter.Add(PackEdge<WideKey>(reverse, job.value));
    }
  });
  const auto produce = [&](const TopologyJob::Sink& sink) {
    sorter.Finish([&](std::span<const WideKey> keys) {
      std::array<Edge, kEdgesAtOnce> edges;
      for (size_t first = 0; first < keys.size(); first += edges.size()) {
        const size_t count = std::min(keys.size() - first, edges.size());
        for (size_t i = 0; i < count; ++i) edges[i] = UnpackEdge(keys[first + i], job.value);
        sink(std::span(edges).first(count));
      }
    });
  };
  return WithOtherEdges(resources, graph, {.value = job.value, .produce = produce},
                        /*in_order=*/true);
}

Graph WithReverses(const Resources& resources, const Graph& graph, uint64_t spare) {
  const DatasetInfo& info = graph.info();
  if (info.undirected || info.edges == 0) return graph;
  const EdgeValue value = info.relations > 0 ? EdgeValue::kRelation : EdgeValue::kNone;
  const auto produce = [&](const TopologyJob::Sink& sink) {
    uint64_t done = 0;
    ScanEdges(resources, graph, value, [&](std::span<const Edge> edges) {
      resources.monitor.Report({"reversing edges", "edges", done += edges.size(), info.edges});
      sink(edges);
    });
  };
  return WithSortedEdges(resources, graph, {info.edges, /*add_reverse=*/true, value, produce},
                         spare);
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

#include "engine/sample/whole_graph.h"

#include <algorithm>
#include <numeric>

#include "engine/sample/norms.h"
#include "storage/format/block_stream.h"
#include "storage/import/topology.h"

namespace sluice {

WholeBatchBytes::WholeBatchBytes(const Degrees& degrees, const Device& on) {
  const uint64_t block = ChargeFor<uint32_t>(degrees.nodes + 1) +
                         ChargeFor<uint32_t>(degrees.edges) + ChargeFor<float>(degrees.nodes);
  host = block + ChargeFor<NodeId>(degrees.nodes) + kScanEdgesBytes + Uploader::Footprint(on);
  device = on.on_host() ? 0 : BufferManager::Charge(block + KiB(1));
}

Batch BatchOfGraph(const Resources& resources, const Graph& graph, Device& device) {
  BufferManager& memory = resources.memory;
  const DatasetInfo& info = graph.info();
  Block block{.indptr = memory.AllocateArray<uint32_t>(info.nodes + 1, "the graph"),
              .indices = memory.AllocateArray<uint32_t>(info.edges, "the graph"),
              .normalisers = memory.AllocateArray<float>(info.nodes, "the graph")};
  std::ranges::fill(block.indptr, 0);
  size_t place = 0;
  ScanEdges(resources, graph, EdgeValue::kNone, [&](std::span<const Edge> edges) {
    for (const Edge& edge : edges) {
      ++block.indptr[edge.dst + 1];
      block.indices[place++] = edge.src;
    }
  });
  std::partial_sum(block.indptr.begin(), block.indptr.end(), block.indptr.begin());
  StreamOf(memory, graph.node_column(kNormsColumn).file(), kLeastStreamBuffer)
      ->Read(std::as_writable_bytes(block.normalisers.span()));
  Batch batch;
  batch.hops.emplace_back().push_back(std::move(block));
  batch.frontier = memory.AllocateArray<NodeId>(info.nodes, "the graph");
  std::iota(batch.frontier.begin(), batch.frontier.end(), 0);
  Uploader uploader(memory, device);
  batch.Place(device, uploader);
  return batch;
}

}  // namespace sluice

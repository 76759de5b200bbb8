#include "engine/rows/part_lists.h"

#include <algorithm>

#include "engine/sample/draw.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

// Fills `out` with the bytes of `file` from `offset` on.
void ReadUncached(Scanner& scanner, const BlockFile& file, uint64_t offset,
                  std::span<std::byte> out) {
  if (out.empty()) return;
  ScanBytes(scanner, file, {offset, offset + out.size()},
            [to = out.data()](std::span<const std::byte> bytes) mutable {
              to = std::ranges::copy(bytes, to).out;
            });
}

}  // namespace

uint64_t PartLists::Footprint(const Graph& graph, uint64_t nodes, uint64_t edges, bool weights) {
  return ChargeFor<uint64_t>(nodes + 1) + BufferManager::Charge(edges * graph.id_bytes()) +
         ChargeFor<float>(weights ? edges : 0);
}

PartLists::PartLists(Scanner& scanner, const Graph& graph, Range nodes, bool weights)
    : pool_(scanner.resources().pool), nodes_(nodes), id_bytes_(graph.id_bytes()) {
  BufferManager& memory = scanner.resources().memory;
  const BlockFile& offsets = graph.adjacency().offsets.file();
  offsets_ = memory.AllocateArray<uint64_t>(nodes.size() + 1, "a part's lists");
  ReadUncached(scanner, offsets, nodes.begin * sizeof(uint64_t),
               std::as_writable_bytes(offsets_.span()));
  const Range edges{offsets_[0], offsets_[nodes.size()]};
  if (!std::ranges::is_sorted(offsets_) || edges.end > graph.info().edges) FailOutOfRange(offsets);

  const BlockFile& neighbours = graph.adjacency().neighbours.file();
  neighbours_ = memory.Allocate(edges.size() * id_bytes_, "a part's lists");
  ReadUncached(scanner, neighbours, edges.begin * id_bytes_, neighbours_.span());
  NodeId largest = 0;
  for (uint64_t i = 0; i < edges.size(); ++i) largest = std::max(largest, NeighbourAt(i));
  if (largest >= graph.info().nodes) FailOutOfRange(neighbours);

  if (!weights) return;
  weights_ = memory.AllocateArray<float>(edges.size(), "a part's lists");
  ReadUncached(scanner, graph.weights().file(), edges.begin * sizeof(float),
               std::as_writable_bytes(weights_.span()));
}

NodeId PartLists::NeighbourAt(uint64_t index) const {
  return id_bytes_ == sizeof(uint32_t)
             ? reinterpret_cast<const uint32_t*>(neighbours_.data())[index]
             : reinterpret_cast<const uint64_t*>(neighbours_.data())[index];
}

void PartLists::Draw(std::span<SampleRequest> requests, const HopSpec& hop,
                     const MakeRoom& make_room) {
  pool_.ParallelFor(requests.size(), [&](size_t i, int) {
    const SampleRequest& request = requests[i];
    // Both ends of the list of a node in the halo are the same.
    for (size_t at = 0; at < request.bounds.size(); ++at) {
      const NodeId node = std::clamp(request.nodes[at / 2] + (at % 2), nodes_.begin, nodes_.end);
      request.bounds[at] = offsets_[node - nodes_.begin];
    }
    make_room(i);
    if (request.sources.empty()) return;
    NodeRuns(pool_, request, hop.fanout, pool_.PiecesFor(requests.size()))
        .ForEach([&](Range nodes, uint64_t first) { DrawFor(request, hop, nodes, first); });
  });
}

// Draws for some of a request's nodes, whose samples start at request.sources[first].
void PartLists::DrawFor(const SampleRequest& request, const HopSpec& hop, Range nodes,
                        uint64_t first) const {
  uint64_t end = first;
  for (size_t node = nodes.begin; node < nodes.end; ++node) {
    const uint64_t size = request.SampleSize(node, hop.fanout);
    DrawDistinct(request.key.With(request.nodes[node]),
                 {request.bounds[2 * node], request.bounds[(2 * node) + 1]},
                 request.sources.subspan(end, size));
    end += size;
  }
  for (uint64_t at = first; at < end; ++at) {
    const uint64_t index = request.sources[at] - offsets_[0];
    if (hop.aggregation.weights) request.weights[at] = weights_[index];
    request.sources[at] = NeighbourAt(index);
  }
}

}  // namespace sluice

#include "engine/rows/part_lists.h"

#include <algorithm>
#include <array>

#include "engine/sample/draw.h"
#include "storage/scan/gather.h"

namespace sluice {
namespace {

// Sends some rows of a column to a device. `check` sees them on their way.
PartLists::Rows SendRowsOf(Scanner& scanner, Uploader& uploader, const Column& column, Range rows,
                           const ByteSink& check = nullptr) {
  const uint64_t row_bytes = column.row_bytes();
  DeviceBuffer buffer = uploader.Allocate(rows.size() * row_bytes, "a part's lists");
  std::byte* to = buffer.data;
  if (rows.size() > 0) {
    ScanBytes(scanner, column.file(), {rows.begin * row_bytes, rows.end * row_bytes},
              [&](std::span<const std::byte> bytes) {
                if (check) check(bytes);
                uploader.Copy(std::exchange(to, to + bytes.size()), bytes);
              });
  }
  return {{buffer.data, row_bytes, rows}, std::move(buffer)};
}

}  // namespace

std::vector<uint64_t> FirstEdges(Scanner& scanner, const Graph& graph, const StoredParts& parts) {
  std::vector<uint64_t> firsts = {0};
  for (uint32_t part = 0; part < parts.size(); ++part) firsts.push_back(parts.nodes(part).end);
  const BlockFile& offsets = graph.adjacency().offsets.file();
  GatherInPlace(scanner, offsets, sizeof(uint64_t), graph.info().edges + 1,
                std::array{std::span(firsts)});
  if (!std::ranges::is_sorted(firsts)) FailOutOfRange(offsets);
  return firsts;
}

uint64_t PartLists::Footprint(const Graph& graph, uint64_t nodes, uint64_t edges, bool weights) {
  return ChargeFor<uint64_t>(nodes + 1) + BufferManager::Charge(edges * graph.id_bytes()) +
         ChargeFor<float>(weights ? edges : 0);
}

PartLists::PartLists(Scanner& scanner, Uploader& uploader, const Graph& graph, Range nodes,
                     Range edges, bool weighted) {
  const Column& column = graph.adjacency().offsets;
  // Offsets that ascend from the part's first edge to its last name no edge that it lacks.
  uint64_t last = edges.begin;
  const auto check = [&](std::span<const std::byte> bytes) {
    for (const uint64_t offset : std::span(reinterpret_cast<const uint64_t*>(bytes.data()),
                                           bytes.size() / sizeof(uint64_t))) {
      if (offset < std::exchange(last, offset) || offset > edges.end) FailOutOfRange(column.file());
    }
  };
  offsets = SendRowsOf(scanner, uploader, column, {nodes.begin, nodes.end + 1}, check);
  neighbours = SendRowsOf(scanner, uploader, graph.adjacency().neighbours, edges);
  if (weighted) weights = SendRowsOf(scanner, uploader, graph.weights(), edges);
  uploader.Drain();
}

size_t PartAdjacency::PartOf(NodeId node, size_t from) const {
  while (from + 1 < parts_.size() && parts_[from + 1]->offsets.rows.begin <= node) ++from;
  return from;
}

void PartAdjacency::FindBounds(const SampleRequest& request) const {
  ListedNodes listed(request.listed);
  size_t part = 0;
  for (size_t i = 0; i < request.bounds.size() / 2; ++i) {
    const NodeId node = request.nodes[i];
    const bool has_list = listed.Has(node);
    part = PartOf(node, part);
    for (const uint64_t end : {0, 1})
      request.bounds[(2 * i) + end] = has_list ? parts_[part]->offsets.At<uint64_t>(node + end) : 0;
  }
}

void PartAdjacency::Draw(std::span<SampleRequest> requests, const HopSpec& hop,
                         const MakeRoom& make_room) {
  pool_.ParallelFor(requests.size(), [&](size_t i, int) {
    const SampleRequest& request = requests[i];
    FindBounds(request);
    make_room(i);
    if (request.sources.empty()) return;
    NodeRuns(pool_, request, hop.fanout, pool_.PiecesFor(requests.size()))
        .ForEach([&](Range nodes, uint64_t first) { DrawFor(request, hop, nodes, first); });
  });
}

// Draws for some of a request's nodes, whose samples start at request.sources[first].
void PartAdjacency::DrawFor(const SampleRequest& request, const HopSpec& hop, Range nodes,
                            uint64_t first) const {
  size_t part = 0;
  for (size_t i = nodes.begin; i < nodes.end; ++i) {
    const uint64_t size = request.SampleSize(i, hop.fanout);
    if (size == 0) continue;
    part = PartOf(request.nodes[i], part);
    const PartLists& lists = *parts_[part];
    DrawDistinct(request.key.With(request.nodes[i]),
                 {request.bounds[2 * i], request.bounds[(2 * i) + 1]},
                 request.sources.subspan(first, size));
    for (const uint64_t end = first + size; first < end; ++first) {
      uint64_t& source = request.sources[first];
      if (hop.aggregation.weights) request.weights[first] = lists.weights.At<float>(source);
      source = lists.neighbours.Word(source);
      if (source >= graph_.info().nodes) FailOutOfRange(graph_.adjacency().neighbours.file());
    }
  }
}

}  // namespace sluice

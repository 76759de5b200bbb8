#include "storage/ids/pair_lookup.h"

#include <algorithm>
#include <numeric>

#include "storage/dataset/edge_cursor.h"
#include "storage/format/random_reader.h"
#include "storage/scan/gather.h"

namespace sluice {

uint64_t PairLookup::Footprint(const Graph& graph, NodeSetId pairs, IoBackend io, size_t batch) {
  uint64_t bytes = ChargeFor<uint32_t>(batch) +
                   RandomReader::Footprint(graph.nodes(pairs).count * sizeof(NodeId));
  for (const EdgeSetId end : graph.EndsOfPairs(pairs)) {
    bytes += ChargeFor<NodeId>(batch) + ChargeFor<bool>(batch) +
             ChargeFor<std::string_view>(batch) +
             IdLookup::Footprint(graph.nodes(graph.edges(end).src), io, batch);
  }
  return bytes;
}

PairLookup::PairLookup(const Resources& resources, const Graph& graph, NodeSetId pairs,
                       size_t batch)
    : ascending_(resources.memory.AllocateArray<uint32_t>(batch, "ids")),
      sources_(resources, graph, graph.EndsOfPairs(pairs)[0], batch),
      destinations_(resources, graph, graph.EndsOfPairs(pairs)[1], batch) {}

void PairLookup::Lookup(std::span<const NodeId> nodes, const Visitor& visit) {
  const std::span<uint32_t> ascending = ascending_.span().first(nodes.size());
  std::iota(ascending.begin(), ascending.end(), 0);
  std::ranges::sort(ascending, {}, [&](uint32_t place) { return nodes[place]; });
  sources_.Find(nodes, ascending);
  destinations_.Find(nodes, ascending);
  sources_.Lookup({0, nodes.size()}, [&](size_t first, std::span<const std::string_view> sources) {
    destinations_.Lookup({first, first + sources.size()},
                         [&](size_t place, std::span<const std::string_view> ids) {
                           visit(place, sources.subspan(place - first, ids.size()), ids);
                         });
  });
}

PairLookup::End::End(const Resources& resources, const Graph& graph, EdgeSetId set, size_t batch)
    : memory_(resources.memory),
      set_(graph.edges(set)),
      count_(graph.nodes(set_.src).count),
      ends_(memory_.AllocateArray<NodeId>(batch, "ids")),
      absent_(memory_.AllocateArray<bool>(batch, "ids")),
      ids_(memory_.AllocateArray<std::string_view>(batch, "ids")),
      lookup_(resources, graph.nodes(set_.src), batch) {}

void PairLookup::End::Find(std::span<const NodeId> nodes, std::span<const uint32_t> ascending) {
  std::ranges::fill(ends_.span().first(nodes.size()), 0);
  std::ranges::fill(absent_.span().first(nodes.size()), true);
  for (const EdgeSegment& segment : set_.segments) {
    RandomReader neighbours(memory_, segment.neighbours.file());
    for (const uint32_t place : ascending) {
      if (nodes[place] < segment.covers.begin || nodes[place] >= segment.covers.end) continue;
      const NodeId end =
          neighbours.IdAt(nodes[place] - segment.covers.begin, segment.neighbours.element_bytes());
      if (end == NoNeighbour(segment.neighbours)) continue;
      if (end >= count_) FailOutOfRange(segment.neighbours.file());
      ends_[place] = end;
      absent_[place] = false;
    }
  }
}

void PairLookup::End::Lookup(Range places, const IdLookup::Visitor& visit) {
  lookup_.Lookup(ends_.span().subspan(places.begin, places.size()),
                 [&](size_t first, std::span<const std::string_view> ids) {
                   first += places.begin;
                   for (size_t i = 0; i < ids.size(); ++i)
                     ids_[i] = absent_[first + i] ? std::string_view() : ids[i];
                   visit(first, ids_.span().first(ids.size()));
                 });
}

}  // namespace sluice

#include "engine/sample/device_hops.h"

#include <utility>

#include "engine/sample/norms.h"

namespace sluice {

std::vector<const Column*> DeviceHops::ColumnsFor(const Graph& graph,
                                                  const Aggregation& aggregation) {
  std::vector<const Column*> columns;
  if (aggregation.rule == Aggregation::Rule::kSelf) return columns;
  columns = {&graph.adjacency().offsets, &graph.adjacency().neighbours};
  if (aggregation.weights && aggregation.has_edge_weights()) columns.push_back(&graph.weights());
  if (aggregation.relations > 0) columns.push_back(&graph.relations());
  if (aggregation.has_norms()) columns.push_back(&graph.node_column(kNormsColumn));
  return columns;
}

template <typename Word>
DeviceLists<Word> DeviceHops::LookUp(const Column& column, const uint32_t* counts,
                                     portable::PerBatch<const uint64_t> rows, size_t most,
                                     uint64_t limit) const {
  auto out = queue_.Allocate<Word>(most);
  if (most == 0) return out;
  slabs_(column, [&](const portable::Slab& slab) {
    queue_.ForEach(most,
                   portable::LookUp<Word>{counts, rows, 0, out, limit, queue_.damage(), slab});
  });
  return out;
}

DeviceEdges DeviceHops::Sample(const HopBound& hop, const HopRequest& request,
                               uint32_t* edge_counts) const {
  const Aggregation& aggregation = hop.aggregation;
  const Degrees& degrees = graph_.edges().degrees;
  const size_t nodes = hop.destinations;
  const portable::DamageFlag damage = queue_.damage();

  const auto begins = queue_.Allocate<uint64_t>(hop.drawn > 0 ? nodes : 0);
  const auto ends = queue_.Allocate<uint64_t>(begins.stride);
  if (hop.drawn > 0) {
    slabs_(graph_.adjacency().offsets, [&](const portable::Slab& slab) {
      for (const uint64_t end : {0, 1}) {
        queue_.ForEach(nodes, portable::LookUp<uint64_t>{request.counts, request.nodes, end,
                                                         end == 0 ? begins : ends,
                                                         graph_.info().edges + 1, damage, slab});
      }
    });
    if (request.listed) {
      queue_.ForEach(
          nodes, portable::CloseLists{request.counts, request.nodes, request.listed, begins, ends});
    }
  }
  const portable::Destinations to{request.counts, request.nodes, begins, ends};

  const auto starts = queue_.Allocate<uint32_t>(nodes + 1);
  const auto drawn = queue_.Allocate<uint32_t>(1);
  queue_.ForEach(nodes, portable::CountDraws{to, degrees.max, static_cast<uint32_t>(hop.most_drawn),
                                             starts, damage});
  queue_.RunningSum(request.counts, starts, hop.drawn, drawn.data);
  const auto positions = queue_.Allocate<uint64_t>(hop.drawn);
  if (hop.drawn > 0)
    queue_.ForEach(nodes, portable::DrawPositions{to, request.keys, starts, positions});

  const bool weighted = aggregation.weights && aggregation.has_edge_weights();
  const auto sources = LookUp<uint64_t>(graph_.adjacency().neighbours, drawn.data, positions,
                                        hop.drawn, graph_.info().nodes);
  const auto weights = LookUp<uint32_t>(graph_.weights(), drawn.data, positions,
                                        weighted ? hop.drawn : 0, UINT64_MAX);
  const auto relations =
      LookUp<uint32_t>(graph_.relations(), drawn.data, positions,
                       aggregation.relations > 0 ? hop.drawn : 0, aggregation.relations);
  const Column& norms = graph_.node_column(kNormsColumn);
  const auto own_norms = LookUp<uint32_t>(norms, request.counts, request.nodes,
                                          aggregation.has_norms() ? nodes : 0, UINT64_MAX);
  const portable::Draws draws{starts, positions, sources, weights, relations, request.hidden};

  DeviceEdges edges{
      .key_counts = queue_.Allocate<uint32_t>(1),
      .indptr = queue_.Allocate<uint32_t>(nodes + 1),
      .keys = queue_.Allocate<uint64_t>(hop.keys()),
      .normalisers = queue_.Allocate<float>(nodes),
      .weights = queue_.Allocate<float>(aggregation.has_edge_weights() ? hop.edges() : 0),
      .positions = queue_.Allocate<uint64_t>(aggregation.positions ? hop.edges() : 0),
      .relations = queue_.Allocate<uint32_t>(relations.stride)};
  queue_.ForEach(nodes, portable::CountEdges{to, draws, aggregation.own_edge(), edges.indptr});
  queue_.RunningSum(request.counts, edges.indptr, hop.edges(), edge_counts);
  queue_.ForEach(nodes, portable::MakeKeys{to, draws, own_norms, aggregation, edge_keys_,
                                           edges.View(), damage});
  if (!aggregation.has_norms()) return edges;
  slabs_(norms, [&](const portable::Slab& slab) {
    queue_.ForEach(hop.edges(),
                   portable::ApplySourceNorms{edge_counts, edge_keys_, edges.View(), slab});
  });
  return edges;
}

DeviceLists<uint32_t> DeviceHops::RankSources(const portable::SortedKeys& sorted,
                                              size_t most_sources, uint32_t* source_counts) const {
  auto ranks = queue_.Allocate<uint32_t>(sorted.keys.stride + 1);
  queue_.ForEach(sorted.keys.stride, portable::MarkSources{sorted, ranks});
  queue_.RunningSum(sorted.counts, ranks, most_sources, source_counts);
  return ranks;
}

void DeviceHops::CountSources(const uint32_t* key_counts, portable::PerBatch<const uint64_t> keys,
                              uint32_t* source_counts) const {
  const auto sorted = queue_.Sort(key_counts, keys);
  RankSources({key_counts, edge_keys_, sorted}, keys.stride, source_counts);
}

DeviceBlock DeviceHops::MakeBlock(const HopBound& hop, const HopRequest& request, DeviceEdges edges,
                                  const uint32_t* edge_counts, portable::PerBatch<uint64_t> sources,
                                  uint32_t* source_counts) const {
  DeviceBlock block{.edges = std::move(edges),
                    .indices = queue_.Allocate<uint32_t>(hop.edges()),
                    .own_rows = queue_.Allocate<uint32_t>(hop.destinations),
                    .offsets = queue_.Allocate<uint32_t>(sources.stride + 1),
                    .targets = queue_.Allocate<Target>(hop.keys()),
                    .places = queue_.Allocate<uint32_t>(hop.keys())};
  {
    const auto keys = queue_.Sort(block.edges.key_counts.data, block.edges.keys);
    const portable::SortedKeys sorted{block.edges.key_counts.data, edge_keys_, keys};
    const auto ranks = RankSources(sorted, sources.stride, source_counts);
    queue_.ForEach(hop.keys(),
                   portable::ListBySource{block.edges.View(), sorted, ranks, sources, block.offsets,
                                          block.targets, block.places, block.indices});
  }
  block.edges.keys = {};
  queue_.ForEach(hop.destinations, portable::FindOwnRows{request.counts, request.nodes,
                                                         source_counts, sources, block.own_rows});
  if (hop.aggregation.relations > 0) ListRelations(hop, request, edge_counts, block);
  return block;
}

void DeviceHops::ListRelations(const HopBound& hop, const HopRequest& request,
                               const uint32_t* edge_counts, DeviceBlock& block) const {
  const uint32_t relations = hop.aggregation.relations;
  const auto keys = queue_.Allocate<uint64_t>(hop.edges());
  queue_.ForEach(hop.edges(), portable::KeyByRelation{edge_counts, block.edges.relations, keys});
  const auto sorted = queue_.Sort(edge_counts, keys);
  block.relation_offsets = queue_.Allocate<uint32_t>(size_t{relations} + 1);
  block.relation_edges = queue_.Allocate<EdgeRows>(hop.edges());
  queue_.ForEach(
      std::max<size_t>(hop.edges(), block.relation_offsets.stride),
      portable::ListRelations{relations, request.counts, edge_counts, sorted, block.edges.indptr,
                              block.indices, block.relation_offsets, block.relation_edges});
}

}  // namespace sluice

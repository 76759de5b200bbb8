#include "storage/dataset/link_view.h"

#include <algorithm>
#include <bit>

#include "storage/dataset/manifest.h"

namespace sluice {
namespace {

NodeSet BothEnds(const LinkView& view) {
  NodeSet both{.name = "node"};
  const auto add = [&](const NodeSet& set) {
    for (const NodeSegment& segment : set.segments) {
      both.segments.push_back(
          {.nodes = {both.count + segment.nodes.begin, both.count + segment.nodes.end},
           .ids = segment.ids});
    }
    both.count += set.count;
  };
  add(view.src);
  if (view.two_types()) add(view.dst);
  return both;
}

// A task does not record its degrees, so any node may be linked to all of the other type.
Degrees BoundOfDegrees(const LinkView& view, uint64_t nodes, uint64_t edges) {
  Degrees degrees{nodes, edges, std::min(edges, std::max(view.src.count, view.dst.count))};
  degrees.histogram.assign(std::bit_width(degrees.max) + 1, 0);
  degrees.histogram.back() = nodes;
  return degrees;
}

bool HasMoreThanLinks(const Graph& graph, const LinkView& view) {
  const auto is_other = [&](const EdgeSet& set) {
    return set.name != view.edges.name && set.name != "rev_" + view.edges.name &&
           graph.nodes(set.dst).pairs_of.empty();
  };
  return !view.src.fields.empty() || !view.dst.fields.empty() || !view.edges.fields.empty() ||
         view.edges.weighted || std::ranges::any_of(graph.edge_sets(), is_other);
}

}  // namespace

Graph Graph::ViewOfLinks(const TaskTable& task) const {
  const EdgeSet& set = edges(task.set);
  LinkView view{*this, task, set, nodes(set.src), nodes(set.dst)};
  view.first_dst = view.two_types() ? view.src.count : 0;
  view.is_partial = HasMoreThanLinks(*this, view);
  NodeSet both = BothEnds(view);
  const bool undirected = view.two_types() || set.undirected;
  Degrees degrees = BoundOfDegrees(view, both.count, task.info.train * (undirected ? 2 : 1));
  const auto is_text = [](const NodeSegment& one) { return one.ids.kind == IdKind::kText; };
  const Manifest manifest{
      .info = {.nodes = both.count,
               .edges = degrees.edges,
               .undirected = undirected,
               .max_degree = degrees.max,
               .id_kind =
                   std::ranges::any_of(both.segments, is_text) ? IdKind::kText : IdKind::kInteger,
               .valid_triples = task.info.valid,
               .test_triples = task.info.test,
               .bytes = info_.bytes,
               .format_version = info_.format_version,
               .digest = info_.digest},
      .id_bytes = IdBytesFor(both.count)};
  const EdgeSegment lists{.covers = {0, both.count},
                          .offsets = {ElementType::kUint64, both.count + 1, 1},
                          .neighbours = {UnsignedOf(manifest.id_bytes), degrees.edges, 1}};

  Graph graph = *this;
  graph.manifest_ = std::make_shared<Manifest>(manifest);
  graph.info_ = manifest.info;
  graph.node_sets_ = {std::move(both)};
  graph.edge_sets_ = {{.name = "edge", .degrees = std::move(degrees), .segments = {lists}}};
  graph.tasks_.clear();
  graph.link_view_ = std::make_shared<LinkView>(std::move(view));
  return graph;
}

}  // namespace sluice

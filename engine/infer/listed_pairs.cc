#include "engine/infer/listed_pairs.h"

#include <algorithm>

#include "engine/infer/chosen_seeds.h"
#include "engine/infer/pair_list.h"
#include "engine/link/link_splits.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"
#include "storage/schema/times.h"

namespace sluice {
namespace {

// A link view of the edges that `pairs` has a node for.
Graph ViewOfPairs(const Graph& graph, NodeSetId pairs) {
  const std::string& name = graph.nodes(pairs).pairs_of;
  const auto edges = std::ranges::find(graph.edge_sets(), name, &EdgeSet::name);
  if (edges == graph.edge_sets().end()) {
    Fail(ErrorKind::kDamaged, "{}: is damaged: it lacks the edges {}; import it again",
         graph.folder().string(), name);
  }
  return graph.ViewOfLinks({.set = static_cast<uint32_t>(edges - graph.edge_sets().begin())});
}

Column TimesOfPairs(const Resources& resources, const Graph& graph, const NodeSet& set,
                    const PredictOptions& options, PairList& list) {
  if (!list.times) {
    if (options.at.empty()) {
      resources.monitor.Notice(fmt::format(
          "predicting just after {}, the latest time in the data set; --at gives another",
          FormatTime(graph.latest_time(), set.time_style)));
    }
    const Time time =
        options.at.empty() ? graph.latest_time() + 1 : ParseAt(options.at, set.time_style, "--at");
    BlockFileWriter writer(resources, kLeastStreamBuffer);
    for (uint64_t row = 0; row < list.count; ++row) writer.AppendValue(time);
    list.times = writer.FinishAndOpen();
  }
  return {ElementType::kInt64, list.count, 1, std::move(list.times)};
}

// Gives `edges`, which lead from one end of the pairs, the listed ones' in place of their own.
void ListEnds(const Resources& resources, const Graph& view, const PairList& list, size_t end,
              EdgeSet& edges) {
  const LinkView& links = *view.link_view();
  const NodeSet& type = end == 0 ? links.src : links.dst;
  const uint32_t width = IdBytesFor(type.count + 1);
  BlockFileWriter neighbours(resources, kLeastStreamBuffer);
  BlockFileWriter seeds(resources, kLeastStreamBuffer);
  ScanLinks(resources.memory, view, *list.links, [&](std::span<const Edge> some) {
    for (const Edge& link : some) {
      const NodeId node = end == 0 ? link.src : link.dst - links.first_dst;
      AppendIds(neighbours, width, {&node, 1});
      if (edges.timed) seeds.AppendValue(TimedNode{.node = node});
    }
  });
  EdgeSegment segment{.covers = {0, list.count},
                      .neighbours = {UnsignedOf(width), list.count, 1, neighbours.FinishAndOpen()}};
  if (edges.timed) {
    const auto timed = AtOwnTimes(resources, type, *seeds.FinishAndOpen());
    const auto stream = StreamOf(resources.memory, *timed, kLeastStreamBuffer);
    BlockFileWriter times(resources, kLeastStreamBuffer);
    for (TimedNode one; stream->ReadValue(one);) {
      times.AppendValue(one.time);
      segment.span = {std::min(segment.span.first, one.time),
                      std::max(segment.span.last, one.time)};
    }
    segment.columns.emplace(column::kTimes,
                            Column{ElementType::kInt64, list.count, 1, times.FinishAndOpen()});
  }
  edges.segments = {std::move(segment)};
  edges.degrees = {list.count, list.count, 1};
}

}  // namespace

uint64_t ListedPairsFootprint(const Graph& graph, NodeSetId pairs, IoBackend io) {
  return LeastPairListMemory(ViewOfPairs(graph, pairs), io);
}

Graph WithListedPairs(const Resources& resources, const Graph& graph, NodeSetId pairs,
                      const PredictOptions& options) {
  const Graph view = ViewOfPairs(graph, pairs);
  const std::array<EdgeSetId, 2> ends = graph.EndsOfPairs(pairs);
  std::vector<NodeSet> nodes(graph.node_sets().begin(), graph.node_sets().end());
  std::vector<EdgeSet> edges(graph.edge_sets().begin(), graph.edge_sets().end());
  NodeSet& set = nodes[pairs];
  PairList list = ReadPairList(resources, view, options, set.fields);
  NodeSegment rows{.nodes = {0, list.count}, .ids = {.count = list.count}};
  if (const uint32_t cells = CellsOf(set.fields); cells > 0) {
    rows.columns.emplace(column::kCells,
                         Column{ElementType::kUint32, list.count, cells, std::move(list.cells)});
  }
  if (!set.time_column.empty())
    rows.columns.emplace(column::kTimes, TimesOfPairs(resources, graph, set, options, list));
  set.count = list.count;
  set.segments = {std::move(rows)};
  for (size_t end = 0; end < ends.size(); ++end)
    ListEnds(resources, view, list, end, edges[ends.at(end)]);
  return {graph.folder(),   graph.info(), std::move(nodes),
          std::move(edges), {},           graph.latest_time()};
}

}  // namespace sluice

#include "engine/sample/typed_subgraph_bounds.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "engine/sample/past_edges.h"
#include "engine/sample/typed_subgraphs.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

std::vector<std::vector<int>> LoaderFanouts(const Graph& graph, const LoaderOptions& options) {
  const size_t hops = options.fanout.size();
  if (hops == 0 || hops > kMaxLayers)
    Fail(ErrorKind::kUsage, "a loader's fan-out lists {} hops; give 1 to {}", hops, kMaxLayers);
  const auto check = [&](std::string_view owner, const std::vector<int>& fanout) {
    if (fanout.size() == hops && std::ranges::min(fanout) >= kAllNeighbours) return;
    Fail(ErrorKind::kUsage, "the fan-out of {} is [{}]; give {} hops, each -1 or at least 0", owner,
         fmt::join(fanout, ", "), hops);
  };
  check("the loader", options.fanout);
  const auto names = graph.edge_sets() | std::views::transform(&EdgeSet::name);
  for (const auto& [name, fanout] : options.edge_fanouts) {
    if (std::ranges::find(names, name) == names.end()) {
      Fail(ErrorKind::kUsage, "a fan-out names the edge type \"{}\", but those of {} are: {}", name,
           graph.folder().string(), fmt::join(names, ", "));
    }
    check(name, fanout);
  }
  std::vector<std::vector<int>> fanouts(hops);
  for (const std::string& name : names) {
    const auto own = options.edge_fanouts.find(name);
    for (size_t hop = 0; hop < hops; ++hop)
      fanouts[hop].push_back(
          (own == options.edge_fanouts.end() ? options.fanout : own->second)[hop]);
  }
  return fanouts;
}

// What a draw's edges keep until their batch has been handed out.
uint64_t DrawnEdgesCharge(const EdgeSet& set, uint64_t edges) {
  return (2 * ChargeFor<uint32_t>(edges)) + ChargeFor<uint64_t>(edges) +
         ChargeFor<Time>(set.time_column.empty() ? 0 : edges) +
         ChargeFor<float>(set.weighted ? edges : 0) +
         ChargeFor<uint32_t>(edges * CellsOf(set.fields));
}

// What a draw takes beside that, until its sources have their places.
uint64_t DrawScratchCharge(const EdgeSet& set, uint64_t frontier, uint64_t edges) {
  return (3 * ChargeFor<uint32_t>(frontier + 1)) + ChargeFor<uint64_t>(frontier) +
         (set.segments.size() * ChargeFor<PastEdges::Run>(frontier)) + ChargeFor<float>(edges) +
         ChargeFor<uint64_t>(edges) + ChargeFor<WideKey>(edges);
}

}  // namespace

TypedSubgraphBounds::TypedSubgraphBounds(const Graph& graph, const InputList& list)
    : fanouts(LoaderFanouts(graph, list.options)),
      nodes(graph.node_sets().size()),
      edges(graph.edge_sets().size()) {
  const uint64_t seeds = list.most_seeds();
  const uint64_t trees = list.disjoint() ? seeds : 1;
  const uint64_t limit = (uint64_t{1} << IndexBits(graph)) - 1;
  const auto within_limit = [&](uint64_t count) {
    if (count < limit) return count;
    Fail(ErrorKind::kUsage,
         "a batch could have {} nodes or edges of one type, and the limit is {}; lower the batch "
         "size or the fan-out",
         count, limit);
  };
  std::vector<uint64_t> frontiers(nodes.size());
  frontiers[list.src] += list.Sources(list.batch_size());
  frontiers[list.dst] += list.Destinations(list.batch_size());
  within_limit(seeds);
  nodes = frontiers;
  // Each tree can repeat a node, as each time does in the batch of a training job.
  const TypedBounds no_edges(graph, {.fanouts = {std::vector<int>(edges.size())}}, trees, true);
  uint64_t kept = TypedSample::BookkeepingBytes(graph, fanouts.size()) +
                  InputSeeds::Footprint(list) + ChargeFor<Time>(trees) +
                  (2 * ChargeFor<uint32_t>(seeds)) + (2 * ChargeFor<WideKey>(seeds));
  uint64_t scratch = 2 * ChargeFor<WideKey>(seeds);
  for (const std::vector<int>& fanout : fanouts) {
    const TypedBounds hop = no_edges.WithLastFrontiers(graph, {.fanouts = {fanout}}, frontiers);
    std::vector<uint64_t> added(nodes.size());
    uint64_t drawing = 0;
    for (EdgeSetId id = 0; id < edges.size(); ++id) {
      const EdgeSet& set = graph.edges(id);
      const uint64_t drawn = hop.blocks[0][id].edges;
      const uint64_t room = IsSingle(set) && fanout[id] != 0 ? frontiers[set.dst] : drawn;
      edges[id] = within_limit(edges[id] + drawn);
      added[set.src] += drawn;
      kept += DrawnEdgesCharge(set, room);
      drawing = std::max(drawing, DrawScratchCharge(set, frontiers[set.dst], room));
    }
    for (NodeSetId set = 0; set < nodes.size(); ++set) {
      drawing += ChargeFor<WideKey>(frontiers[set]) + ChargeFor<TimedNode>(frontiers[set]);
      const auto all = static_cast<uint64_t>(
          std::min<WideKey>(WideKey{trees} * graph.nodes(set).count, UINT64_MAX));
      frontiers[set] = std::min(added[set], all);
      nodes[set] = within_limit(std::max(nodes[set], std::min(nodes[set] + added[set], all)));
    }
    scratch = std::max(scratch, drawing + ChargeFor<WideKey>(std::ranges::max(nodes)));
  }
  for (NodeSetId id = 0; id < nodes.size(); ++id) {
    const NodeSet& set = graph.nodes(id);
    const uint64_t count = nodes[id];
    const uint64_t rows = std::min(count, set.count + ChangeCount(set));
    kept += ChargeFor<WideKey>(count) + ChargeFor<TimedNode>(count) + ChargeFor<Time>(count) +
            ChargeFor<uint32_t>(count) + (2 * ChargeFor<uint64_t>(rows)) +
            ChargeFor<uint32_t>(rows * CellsOf(set.fields));
    scratch = std::max(scratch, ChargeFor<TimedNode>(count) + (2 * ChargeFor<uint64_t>(count)) +
                                    ChargeFor<uint32_t>(count));
  }
  footprint = kept + scratch;
}

}  // namespace sluice

#include "engine/batch/typed_spec.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <ranges>
#include <utility>

#include "storage/base/fail.h"

namespace sluice {
namespace {

void CheckEdgeFanouts(const Graph& graph, const ModelOptions& options) {
  const auto names = graph.edge_sets() | std::views::transform(&EdgeSet::name);
  for (const auto& [name, fanout] : options.edge_fanouts) {
    if (std::ranges::find(names, name) == names.end()) {
      Fail(ErrorKind::kUsage, "--fanout names the edge type \"{}\", but those of {} are: {}", name,
           graph.folder().string(), fmt::join(names, ", "));
    }
    if (fanout.size() != options.fanout.size()) {
      Fail(ErrorKind::kUsage, "--fanout lists {} hops for {}, but {} for the other edge types",
           fanout.size(), name, options.fanout.size());
    }
    if (std::ranges::any_of(fanout, [](int size) { return size < kAllNeighbours; }))
      Fail(ErrorKind::kUsage, "each hop of --fanout for {} must be 0, positive or \"all\"", name);
  }
}

uint64_t SaturatedProduct(uint64_t a, uint64_t b) {
  constexpr uint64_t kCeiling = uint64_t{1} << 48;  // Above any limit, and safe to add up.
  return static_cast<uint64_t>(std::min<__uint128_t>(static_cast<__uint128_t>(a) * b, kCeiling));
}

// The most that a frontier can draw from `set`. A node can be in it once for each time.
TypedBounds::Edges MostDrawn(const TypedBounds& bounds, const EdgeSet& set, uint64_t frontier,
                             int fanout) {
  const Degrees& degrees = set.degrees;
  const uint64_t longest = set.key_column.empty() ? degrees.max + bounds.new_rows : 1;
  const uint64_t cap = fanout == kAllNeighbours ? longest : std::min<uint64_t>(longest, fanout);
  uint64_t edges = std::min(SaturatedProduct(frontier, cap),
                            SaturatedProduct(bounds.times, degrees.edges + bounds.new_rows));
  if (!degrees.histogram.empty() && bounds.new_rows == 0) {
    uint64_t by_histogram = 0;
    uint64_t left = frontier;
    for (size_t bits = degrees.histogram.size(); bits-- > 0;) {
      const uint64_t nodes =
          std::min(left, SaturatedProduct(bounds.times, degrees.histogram[bits]));
      const uint64_t degree = bits >= 64 ? cap : std::min(cap, (uint64_t{1} << bits) - 1);
      by_histogram += SaturatedProduct(nodes, degree);
      left -= nodes;
    }
    edges = std::min(edges, by_histogram);
  }
  return {.destinations = std::min(frontier, edges), .edges = edges};
}

// Works out the blocks of `hop`, and the rows after it, from its frontiers. Returns the most
// destinations and edges that look for their rows in one node set.
uint64_t BoundTypedHop(const Graph& graph, const TypedSampling& sampling, size_t hop,
                       TypedBounds& bounds) {
  std::vector<uint64_t>& sources = bounds.rows[hop + 1] = bounds.rows[hop];
  for (EdgeSetId id = 0; id < graph.edge_sets().size(); ++id) {
    const EdgeSet& set = graph.edges(id);
    bounds.blocks[hop][id] =
        MostDrawn(bounds, set, bounds.rows[hop][set.dst], sampling.fanouts[hop][id]);
    sources[set.src] += bounds.blocks[hop][id].edges;
  }
  const uint64_t most = std::ranges::max(sources);
  for (NodeSetId id = 0; id < sources.size(); ++id) {
    const uint64_t nodes = graph.nodes(id).count + bounds.new_rows;
    sources[id] = std::min(sources[id], SaturatedProduct(bounds.times, nodes));
    if (hop + 1 == sampling.hops())
      sources[id] = std::min(sources[id], nodes + ChangeCount(graph.nodes(id)));
  }
  return most;
}

}  // namespace

bool SeesOnlyEarlier(const NodeSet& seeds, const EdgeSet& edges) {
  return !seeds.pairs_of.empty() && !edges.time_column.empty() &&
         (edges.name == seeds.pairs_of || edges.name == "rev_" + seeds.pairs_of);
}

TypedSampling TypedSampling::Of(const Graph& graph, NodeSetId seeds, const ModelOptions& options) {
  CheckEdgeFanouts(graph, options);
  TypedSampling sampling{.seeds = seeds, .temporal = options.temporal};
  for (EdgeSetId set = 0; set < graph.edge_sets().size(); ++set) {
    if (SeesOnlyEarlier(graph.nodes(seeds), graph.edges(set))) sampling.only_earlier.push_back(set);
  }
  sampling.reached.emplace_back(graph.node_sets().size()).at(seeds) = true;
  for (size_t hop = 0; hop < options.fanout.size(); ++hop) {
    std::vector<bool> next = sampling.reached.back();
    std::vector<int>& fanouts = sampling.fanouts.emplace_back();
    for (const EdgeSet& set : graph.edge_sets()) {
      const auto own = options.edge_fanouts.find(set.name);
      const int fanout = (own == options.edge_fanouts.end() ? options.fanout : own->second)[hop];
      const bool draws = options.kind != ModelKind::kNone && sampling.Reaches(hop, set.dst);
      fanouts.push_back(draws ? fanout : 0);
      if (fanouts.back() != 0) next[set.src] = true;
    }
    sampling.reached.push_back(std::move(next));
  }
  return sampling;
}

TypedBounds::TypedBounds(const Graph& graph, const TypedSampling& sampling, uint64_t seeds,
                         bool timed, bool new_row)
    : rows(sampling.hops() + 1, std::vector<uint64_t>(graph.node_sets().size())),
      blocks(sampling.hops(), std::vector<Edges>(graph.edge_sets().size())),
      times(timed ? seeds : 1),
      new_rows(new_row ? 1 : 0) {
  const uint64_t limit = (uint64_t{1} << IndexBits(graph)) - 1;
  rows[0][sampling.seeds] = seeds;  // They may repeat, so they can outnumber the nodes.
  for (size_t hop = 0; hop < sampling.hops(); ++hop) {
    if (const uint64_t most = BoundTypedHop(graph, sampling, hop, *this); most > limit) {
      Fail(ErrorKind::kUsage,
           "hop {} of a batch could have {} edges from one type of node, and the limit is {}; "
           "lower --batch-size or --fanout",
           hop + 1, most, limit);
    }
  }
}

TypedBounds TypedBounds::WithLastFrontiers(const Graph& graph, const TypedSampling& sampling,
                                           std::vector<uint64_t> frontiers) const {
  TypedBounds tighter = *this;
  tighter.rows[sampling.hops() - 1] = std::move(frontiers);
  BoundTypedHop(graph, sampling, sampling.hops() - 1, tighter);
  return tighter;
}

uint64_t ChangeCount(const NodeSet& set) {
  uint64_t changes = 0;
  for (const NodeSegment& segment : set.segments) changes += segment.changes.keys.rows;
  return changes;
}

int IndexBits(const Graph& graph) {
  uint64_t largest = 0;
  for (const NodeSet& set : graph.node_sets())
    largest = std::max({largest, set.count, ChangeCount(set)});
  for (const EdgeSet& set : graph.edge_sets()) largest = std::max(largest, set.degrees.edges);
  return std::min(32, std::countl_zero(largest + 1));
}

}  // namespace sluice

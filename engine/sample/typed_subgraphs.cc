#include "engine/sample/typed_subgraphs.h"

#include <algorithm>
#include <utility>

#include "engine/sample/source_rows.h"
#include "engine/sample/typed_seeds.h"

namespace sluice {
namespace {

constexpr std::string_view kMembersName = "a batch's nodes";

// Finds the member of each of `uses`, adds those that are new, and writes its place to
// places[the use's index]. It leaves `uses` unspecified.
void PlaceMembers(BufferManager& memory, std::span<WideKey> uses, TypedSample::Nodes& nodes,
                  std::span<uint32_t> places) {
  SortKeys(uses);
  const std::span<const WideKey> known = nodes.keys.span();
  size_t added = 0;  // The new members gather at the front of `uses`.
  size_t passed = 0;
  for (const WideKey use : uses) {
    const WideKey member = MemberKey::Member(use);
    while (passed < known.size() && MemberKey::Member(known[passed]) < member) ++passed;
    const bool old = passed < known.size() && MemberKey::Member(known[passed]) == member;
    if (!old && (added == 0 || MemberKey::Member(uses[added - 1]) != member)) {
      uses[added] = MemberKey::Of(MemberKey::Node(use), MemberKey::Tree(use), known.size() + added);
      ++added;
    }
    places[MemberKey::Index(use)] = MemberKey::Index(old ? known[passed] : uses[added - 1]);
  }
  if (added == 0) return;
  auto keys = memory.AllocateArray<WideKey>(known.size() + added, kMembersName);
  std::merge(known.begin(), known.end(), uses.begin(), uses.begin() + added, keys.begin());
  nodes.keys = std::move(keys);
  nodes.per_hop.back() += static_cast<int64_t>(added);
}

TimedNode AtItsTime(const TypedSample& sample, WideKey key) {
  return {MemberKey::Node(key), sample.tree_times[MemberKey::Tree(key)]};
}

}  // namespace

// The members of one node set that a hop expands, ascending.
struct TypedSubgraphSampler::Destinations {
  Array<WideKey> keys;
  Array<TimedNode> nodes;
  BatchArray<TimedNode> unknown;  // The seeds that were not yet known at their times.
};

uint64_t TypedSample::BookkeepingBytes(const Graph& graph, uint64_t hops) {
  const uint64_t node_sets = graph.node_sets().size();
  return sizeof(TypedSample) + sizeof(EdgeDraw) + Batch::BookkeepingBytes(0) +
         TypedBatch::BookkeepingBytes(1, node_sets, 0) +
         (node_sets * (2 * sizeof(Nodes) + (2 * (hops + 1) * sizeof(int64_t)))) +
         (2 * hops * graph.edge_sets().size() * sizeof(Edges));
}

TypedWindow TypedSubgraphSampler::Sample(const InputOrder& order, Range batches) const {
  const size_t hops = bounds_.fanouts.size();
  TypedWindow window;
  window.bookkeeping =
      memory_.Reserve(batches.size() * TypedSample::BookkeepingBytes(graph_, hops), "batches");
  std::vector<InputSeeds> seeds = ReadInputSeeds(scanner_, graph_, list_, order, batches);
  window.samples.resize(batches.size());
  scanner_.resources().pool.ParallelFor(batches.size(), [&](size_t b, int) {
    window.samples[b].index = batches.begin + b;
    window.samples[b].seeds = std::move(seeds[b]);
    PlaceSeeds(window.samples[b]);
  });
  for (size_t hop = 0; hop < hops; ++hop) SampleHop(order, window.samples, hop);
  FindRows(window);
  return window;
}

void TypedSubgraphSampler::PlantTrees(TypedSample& sample, std::span<uint32_t> seed_trees) const {
  const InputSeeds& seeds = sample.seeds;
  const size_t trees = list_.disjoint() ? seeds.nodes.size() : 1;
  sample.tree_times = memory_.AllocateArray<Time>(trees, "seeds");
  std::ranges::fill(sample.tree_times, kEndOfTime);
  std::ranges::fill(seed_trees, 0);
  if (!list_.disjoint()) return;
  const auto time_of = [&](uint32_t seed) {
    return list_.timed ? LastTimeSeen(list_, seeds.times[seeds.InputOf(seed)]) : kEndOfTime;
  };
  const Array<uint32_t>& order = sample.tree_inputs =
      memory_.AllocateArray<uint32_t>(trees, "seeds");
  for (size_t seed = 0; seed < trees; ++seed) order[seed] = seed;
  std::ranges::sort(order, {}, [&](uint32_t seed) { return std::pair(time_of(seed), seed); });
  for (size_t tree = 0; tree < trees; ++tree) {
    const uint32_t seed = order[tree];
    seed_trees[seed] = tree;
    sample.tree_times[tree] = time_of(seed);
    sample.tree_inputs[tree] = seeds.InputOf(seed);
  }
}

// The ends of links that share a tree may repeat, and so take their places as any member does.
void TypedSubgraphSampler::PlaceSeeds(TypedSample& sample) const {
  const InputSeeds& seeds = sample.seeds;
  sample.nodes.resize(graph_.node_sets().size());
  for (TypedSample::Nodes& nodes : sample.nodes) nodes.per_hop = {0};
  sample.seed_places = memory_.AllocateArray<uint32_t>(seeds.nodes.size(), "seeds");
  const std::span<uint32_t> places = sample.seed_places.span();
  PlantTrees(sample, places);
  const auto place = [&](NodeSetId set, Range some) {
    TypedSample::Nodes& nodes = sample.nodes[set];
    auto keys = memory_.AllocateArray<WideKey>(some.size(), "seeds");
    for (uint32_t i = 0; i < keys.size(); ++i) {
      const uint32_t tree = std::exchange(places[some.begin + i], i);
      keys[i] = MemberKey::Of(seeds.nodes[some.begin + i], tree, i);
    }
    if (list_.links() && !list_.disjoint()) {
      PlaceMembers(memory_, keys.span(), nodes, places.subspan(some.begin));
      return;
    }
    SortKeys(keys.span());
    nodes.per_hop.back() = static_cast<int64_t>(keys.size());
    nodes.keys = std::move(keys);
  };
  const bool two_types = list_.links() && list_.src != list_.dst;
  place(list_.src, {0, two_types ? seeds.source_count : places.size()});
  if (two_types) place(list_.dst, {seeds.source_count, places.size()});
  if (!list_.links()) return;
  sample.links = memory_.AllocateArray<WideKey>(seeds.inputs.size(), "seeds");
  for (size_t i = 0; i < sample.links.size(); ++i)
    sample.links[i] = LinkKey(seeds.sources()[i], seeds.destinations()[i]);
  SortKeys(sample.links.span());
}

TypedSubgraphSampler::Destinations TypedSubgraphSampler::DestinationsOf(const TypedSample& sample,
                                                                        NodeSetId set) const {
  const TypedSample::Nodes& nodes = sample.nodes[set];
  const auto count = static_cast<size_t>(nodes.per_hop.back());
  Destinations found{.keys = memory_.AllocateArray<WideKey>(count, kMembersName),
                     .nodes = memory_.AllocateArray<TimedNode>(count, kMembersName)};
  std::copy_if(nodes.keys.begin(), nodes.keys.end(), found.keys.begin(),
               [&](WideKey key) { return MemberKey::Index(key) >= nodes.keys.size() - count; });
  for (size_t i = 0; i < count; ++i) found.nodes[i] = AtItsTime(sample, found.keys[i]);
  return found;
}

void TypedSubgraphSampler::FindUnknown(NodeSetId set,
                                       std::span<std::vector<Destinations>> all) const {
  std::vector<size_t> counts(all.size());
  for (std::vector<Destinations>& some : all)
    some[set].unknown = memory_.AllocateArray<TimedNode>(some[set].nodes.size(), "seeds");
  GatherNodeTimes(
      scanner_, graph_.nodes(set), kAlways, all.size(),
      [&](size_t b) { return all[b][set].nodes.span(); },
      [&](size_t b) {
        return [seeds = &all[b][set], count = &counts[b]](uint64_t i, Time known) {
          if (known > seeds->nodes[i].time) seeds->unknown[(*count)++] = seeds->nodes[i];
        };
      });
  for (size_t b = 0; b < all.size(); ++b) all[b][set].unknown.Truncate(counts[b]);
}

void TypedSubgraphSampler::SampleHop(const InputOrder& order, std::span<TypedSample> samples,
                                     size_t hop) const {
  ThreadPool& pool = scanner_.resources().pool;
  std::vector<std::vector<Destinations>> all(samples.size());
  pool.ParallelFor(samples.size(), [&](size_t b, int) {
    for (NodeSetId set = 0; set < graph_.node_sets().size(); ++set) {
      all[b].push_back(DestinationsOf(samples[b], set));
      samples[b].nodes[set].per_hop.push_back(0);
    }
  });
  // Any later member has come by an edge, which is no older than its source.
  for (NodeSetId set = 0; hop == 0 && list_.timed && set < graph_.node_sets().size(); ++set) {
    if (!graph_.nodes(set).time_column.empty()) FindUnknown(set, all);
  }
  for (EdgeSetId id = 0; id < graph_.edge_sets().size(); ++id) {
    const EdgeSet& set = graph_.edges(id);
    const auto idle = [&](const auto& some) { return some[set.dst].nodes.size() == 0; };
    if (bounds_.fanouts[hop][id] == 0 || std::ranges::all_of(all, idle)) continue;
    const DrawContext context{.scanner = scanner_,
                              .set = set,
                              .source_count = graph_.nodes(set.src).count,
                              .fanout = bounds_.fanouts[hop][id],
                              .latest = TakesLatest(set, {.temporal = list_.options.temporal}),
                              .words = words_,
                              .identifies = true,
                              .withheld = link_edges_.withheld(id),
                              .delay = SeesOnlyEarlier(graph_.nodes(list_.src), set) ? 1 : 0};
    std::vector<EdgeDraw> draws(samples.size());
    for (size_t b = 0; b < draws.size(); ++b) {
      draws[b].frontier = all[b][set.dst].nodes.span();
      draws[b].unknown = all[b][set.dst].unknown.span();
      draws[b].key = order.HopKey(samples[b].index, hop).With(DrawKeyOf(set));
      draws[b].block.set = id;
    }
    IsSingle(set) ? DrawSingles(context, draws) : DrawFromLists(context, draws);
    pool.ParallelFor(draws.size(), [&](size_t b, int) {
      AddEdges(all[b][set.dst], hop, std::move(draws[b]), samples[b]);
    });
  }
}

void TypedSubgraphSampler::AddEdges(const Destinations& destinations, size_t hop, EdgeDraw draw,
                                    TypedSample& sample) const {
  TypedBlock& block = draw.block;
  const size_t count = block.indices.size();
  if (count == 0) return;
  auto sources = memory_.AllocateArray<uint32_t>(count, "a batch's edges");
  const auto uses = memory_.AllocateArray<WideKey>(count, kMembersName);
  const bool drops = link_edges_.MustDrop(block.set);
  size_t kept = 0;
  for (const uint64_t word : draw.sources.span().first(count)) {
    const NodeId source = words_.Row(word);
    const uint64_t edge = words_.Index(word);
    const WideKey destination = destinations.keys[block.indices[edge]];
    block.indices[edge] = MemberKey::Index(destination);
    if (drops &&
        link_edges_.IsAmong(sample.links.span(), block.set, source, MemberKey::Node(destination))) {
      sources[edge] = TypedSample::kDropped;
    } else {
      uses[kept++] = MemberKey::Of(source, MemberKey::Tree(destination), edge);
    }
  }
  PlaceMembers(memory_, uses.span().first(kept), sample.nodes[graph_.edges(block.set).src],
               sources.span());
  sample.edges.push_back({.set = block.set,
                          .hop = hop,
                          .kept = kept,
                          .sources = std::move(sources),
                          .destinations = std::move(block.indices),
                          .positions = std::move(draw.positions),
                          .times = std::move(draw.times),
                          .weights = std::move(block.weights),
                          .cells = std::move(block.cells)});
}

// The members become the frontiers of a hop that draws nothing, whose sources are their rows.
void TypedSubgraphSampler::FindRows(TypedWindow& window) const {
  const size_t sets = graph_.node_sets().size();
  window.rows.resize(window.samples.size());
  const auto members = [&](size_t b, NodeSetId set) -> BatchArray<TimedNode>& {
    return window.rows[b].typed.hops.front().frontiers[set].nodes;
  };
  std::vector<DrawnHop> hops(window.rows.size());
  scanner_.resources().pool.ParallelFor(hops.size(), [&](size_t b, int) {
    hops[b].batch = &window.rows[b];
    window.rows[b].typed.hops.emplace_back().frontiers.resize(sets);
    window.rows[b].typed.inputs.resize(sets);
    for (NodeSetId set = 0; set < sets; ++set) {
      TypedSample::Nodes& nodes = window.samples[b].nodes[set];
      members(b, set) = memory_.AllocateArray<TimedNode>(nodes.keys.size(), kMembersName);
      for (size_t i = 0; i < nodes.keys.size(); ++i)
        members(b, set)[i] = AtItsTime(window.samples[b], nodes.keys[i]);
      if (!graph_.nodes(set).time_column.empty())
        nodes.times = memory_.AllocateArray<Time>(nodes.keys.size(), kMembersName);
    }
  });
  for (NodeSetId set = 0; set < sets; ++set) {
    if (graph_.nodes(set).time_column.empty()) continue;
    GatherNodeTimes(
        scanner_, graph_.nodes(set), kAlways, hops.size(),
        [&](size_t b) { return members(b, set).span(); },
        [&](size_t b) {
          return [times = window.samples[b].nodes[set].times.data()](uint64_t i, Time known) {
            times[i] = known;
          };
        });
  }
  NumberSources(scanner_, graph_, words_, hops);
  for (size_t b = 0; b < hops.size(); ++b) {
    for (NodeSetId set = 0; set < sets; ++set) members(b, set) = {};
  }
}

}  // namespace sluice

#include "engine/sample/typed_sampler.h"

#include <algorithm>
#include <utility>

#include "engine/sample/past_edges.h"
#include "engine/sample/seeds.h"
#include "engine/sample/typed_seeds.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

void CheckTypedSpec(const BatchSpec& spec) {
  if (spec.task != nullptr && spec.task->info.links) {
    Fail(ErrorKind::kUsage, "the task {} predicts links, and those are not sampled over types",
         spec.task->info.name);
  }
  if (spec.labels && spec.chosen.size() > 0 && (spec.task == nullptr || spec.seeds == nullptr))
    Fail(ErrorKind::kUsage, "only the examples of a task have labels");
}

// The draws take a set's segments to be all of one kind, and a foreign key to have no values.
void CheckSegmentKinds(const Graph& graph, const EdgeSet& set) {
  const bool single = IsSingle(set);
  if (std::ranges::all_of(set.segments, [&](const auto& one) { return one.single() == single; }) &&
      !(single && (set.weighted || !set.fields.empty())))
    return;
  Fail(ErrorKind::kDamaged, "{}: is damaged: the segments of {} do not agree; import it again",
       graph.folder().string(), set.name);
}

Time TimeOfNode(Scanner& scanner, const NodeSet& set, NodeId node) {
  Time time = kAlways;
  if (set.time_column.empty()) return time;
  const TimedNode wanted{.node = node};
  GatherNodeTimes(
      scanner, set, kAlways, 1, [&](size_t) { return std::span(&wanted, 1); },
      [&](size_t) { return [&](uint64_t, Time known) { time = known; }; });
  return time;
}

// How many edges `node` had at its time, in a set that is not single.
uint64_t PastDegree(Scanner& scanner, const EdgeSet& set, const TimedNode& node) {
  const DrawContext context{.scanner = scanner, .set = set, .words = IndexedRows(0)};
  const EdgeDraw draw{.frontier = {&node, 1}};
  return FindPastEdges(context, {&draw, 1}).front().degrees[0];
}

std::vector<std::optional<NewEdge>> EdgesOfNewRow(Scanner& scanner, const Graph& graph,
                                                  NodeSetId type, const AppendedRow& row) {
  const NodeSet& nodes = graph.nodes(type);
  if (row.cells.size() != CellsOf(nodes.fields)) {
    Fail(ErrorKind::kUsage, "a row of {} has {} cells, not {}", nodes.name, CellsOf(nodes.fields),
         row.cells.size());
  }
  const Time own_time = nodes.time_column.empty() ? kAlways : row.time;
  std::vector<std::optional<NewEdge>> edges(graph.edge_sets().size());
  for (const auto& [key, named] : row.keys) {
    bool found = false;
    for (EdgeSetId id = 0; id < edges.size(); ++id) {
      const EdgeSet& set = graph.edges(id);
      const bool inwards = set.dst == type && set.key_column == key;
      if (!inwards && !(set.src == type && set.name == fmt::format("{}.{}", nodes.name, key)))
        continue;
      const NodeSet& others = graph.nodes(inwards ? set.src : set.dst);
      if (named >= others.count)
        Fail(ErrorKind::kUsage, "{} names node {}, which {} lacks", key, named, others.name);
      edges[id] =
          inwards
              ? NewEdge{named, nodes.count, std::max(own_time, TimeOfNode(scanner, others, named))}
              : NewEdge{nodes.count, named, own_time, PastDegree(scanner, set, {named, own_time})};
      found = true;
    }
    if (!found) Fail(ErrorKind::kUsage, "{} has no foreign key \"{}\"", nodes.name, key);
  }
  return edges;
}

}  // namespace

void CheckEdgeSets(const Graph& graph) {
  for (const EdgeSet& set : graph.edge_sets()) CheckSegmentKinds(graph, set);
}

void CheckTypedSampling(const Graph& graph, const BatchSpec& spec) {
  CheckTypedSpec(spec);
  CheckEdgeSets(graph);
}

RandomKey TypedHopKey(const BatchSpec& spec, uint64_t index, size_t hop) {
  return HopKey(spec, spec.keyed_by_batch ? index : 0, hop);
}

TypedSampler::TypedSampler(const Graph& graph, Scanner& scanner, BatchSpec spec,
                           const AppendedRow* new_row)
    : graph_(graph),
      scanner_(scanner),
      spec_(std::move(spec)),
      new_row_(new_row),
      words_(IndexBits(graph)),
      new_edges_(graph.edge_sets().size()) {
  CheckTypedSampling(graph, spec_);
  if (new_row != nullptr) new_edges_ = EdgesOfNewRow(scanner, graph, spec_.typed->seeds, *new_row);
}

std::vector<Batch> TypedSampler::SampleInnerHops(Range positions) {
  std::vector<uint64_t> indices(positions.size());
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = spec_.IndexAt(positions.begin + i);
  std::vector<Batch> batches = StartTypedBatches(scanner_, graph_, spec_, new_row_, indices);
  for (size_t hop = 0; hop + 1 < spec_.typed->hops(); ++hop) SampleHop(batches, hop);
  return batches;
}

void TypedSampler::SampleLastHop(std::span<Batch> batches) {
  SampleHop(batches, spec_.typed->hops() - 1);
}

void TypedSampler::SampleHop(std::span<Batch> batches, size_t hop) {
  std::vector<DrawnHop> hops;
  hops.reserve(batches.size());
  for (Batch& batch : batches) hops.push_back({.batch = &batch, .index = hop});
  for (EdgeSetId set = 0; set < graph_.edge_sets().size(); ++set) {
    if (spec_.typed->fanouts[hop][set] != 0) DrawSet(hops, hop, set);
  }
  NumberSources(scanner_, graph_, words_, hops);
}

// A frontier includes the one before it, so two of one size are the same.
bool TypedSampler::Repeats(const TypedBatch& batch, size_t hop, EdgeSetId set) const {
  const EdgeSet& edges = graph_.edges(set);
  if (hop == 0 || batch.hops[hop].frontiers[edges.dst].nodes.size() !=
                      batch.hops[hop - 1].frontiers[edges.dst].nodes.size())
    return false;
  const int before = spec_.typed->fanouts[hop - 1][set];
  const int now = spec_.typed->fanouts[hop][set];
  if (now == kAllNeighbours) return before == kAllNeighbours;
  return TakesLatest(edges, *spec_.typed) && (before == kAllNeighbours || before >= now);
}

void TypedSampler::DrawSet(std::span<DrawnHop> hops, size_t hop, EdgeSetId set) {
  const EdgeSet& edges = graph_.edges(set);
  const DrawContext context{.scanner = scanner_,
                            .set = edges,
                            .source_count = graph_.nodes(edges.src).count,
                            .fanout = spec_.typed->fanouts[hop][set],
                            .latest = TakesLatest(edges, *spec_.typed),
                            .words = words_,
                            .new_edge = new_edges_[set],
                            .delay = std::ranges::count(spec_.typed->only_earlier, set)};
  const uint64_t name = DrawKeyOf(edges);
  const auto start = [&](const Batch& batch) {
    EdgeDraw draw{.frontier = batch.typed.hops[hop].frontiers[edges.dst].nodes.span(),
                  .key = TypedHopKey(spec_, batch.index, hop).With(name)};
    if (edges.dst == batch.seeds.set) draw.unknown = batch.typed.unknown_seeds.span();
    draw.block.set = set;
    return draw;
  };
  const auto keep = [](EdgeDraw& draw, DrawnHop& into) {
    if (draw.block.indices.empty()) return;
    into.hop().blocks.push_back(std::move(draw.block));
    into.sources.push_back(std::move(draw.sources));
  };

  std::vector<EdgeDraw> draws;
  std::vector<DrawnHop*> drawing;
  std::vector<DrawnHop*> repeating;
  for (DrawnHop& one : hops) {
    if (one.hop().frontiers[edges.dst].nodes.empty()) continue;
    const bool repeats = Repeats(one.batch->typed, hop, set);
    (repeats ? repeating : drawing).push_back(&one);
    if (!repeats) draws.push_back(start(*one.batch));
  }
  IsSingle(edges) ? DrawSingles(context, draws) : DrawFromLists(context, draws);
  for (size_t i = 0; i < draws.size(); ++i) keep(draws[i], *drawing[i]);

  context.pool().ParallelFor(repeating.size(), [&](size_t i, int) {
    DrawnHop& one = *repeating[i];
    const std::vector<TypedBlock>& before = one.batch->typed.hops[hop - 1].blocks;
    const auto earlier = std::ranges::find(before, set, &TypedBlock::set);
    if (earlier == before.end()) return;
    EdgeDraw draw = start(*one.batch);
    RepeatDraw(context, *earlier, one.hop().frontiers[edges.src].nodes.span(), draw);
    keep(draw, one);
  });
}

}  // namespace sluice

#include "engine/sample/sampler.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "engine/sample/norms.h"
#include "engine/sample/seeds.h"
#include "sluice/train.h"
#include "storage/base/fail.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

// The edges that a batch of links may not see. Destinations are asked about in ascending order.
class HiddenEdges {
 public:
  HiddenEdges(BufferManager& memory, const Batch& batch, size_t links) {
    keys_ = memory.AllocateArray<WideKey>(2 * links, "sampling");
    for (size_t i = 0; i < links; ++i) {
      keys_[i] = Key(batch.seeds.nodes[i], batch.seeds.nodes[links + i]);
      keys_[links + i] = Key(batch.seeds.nodes[links + i], batch.seeds.nodes[i]);
    }
    SortKeys(keys_.span());
    into_ = keys_.span().first(0);
  }

  void MoveTo(NodeId destination) {
    destination_ = destination;
    const WideKey* first = into_.data() + into_.size();
    while (first < keys_.end() && *first < Key(destination, 0)) ++first;
    const WideKey* end = first;
    while (end < keys_.end() && *end < Key(destination + 1, 0)) ++end;
    into_ = {first, end};
  }

  bool Hides(NodeId source) const {
    return !into_.empty() &&
           std::binary_search(into_.begin(), into_.end(), Key(destination_, source));
  }

 private:
  static WideKey Key(NodeId destination, NodeId source) {
    return (WideKey{destination} << 64) | source;
  }

  Array<WideKey> keys_;
  std::span<const WideKey> into_;
  NodeId destination_ = 0;
};

// Lists the edges of `block` by relation, with a counting sort.
void ListByRelation(BufferManager& memory, uint32_t relations, Block& block) {
  // The offsets have one entry more while they serve as each relation's next free entry.
  block.relation_offsets = memory.AllocateArray<uint32_t>(size_t{relations} + 2, "sampled edges");
  block.relation_edges = memory.AllocateArray<EdgeRows>(block.indices.size(), "sampled edges");
  const std::span<uint32_t> offsets = block.relation_offsets.span();
  std::ranges::fill(offsets, 0);
  for (const uint32_t relation : block.edge_relations) ++offsets[relation + 2];
  std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
  for (uint32_t d = 0; d < block.normalisers.size(); ++d) {
    for (uint32_t place = block.indptr[d]; place < block.indptr[d + 1]; ++place)
      block.relation_edges[offsets[block.edge_relations[place] + 1]++] = {block.indices[place], d};
  }
  block.relation_offsets.Truncate(size_t{relations} + 1);
}

}  // namespace

uint64_t LinkSamplingBytes(uint64_t links) { return ChargeFor<WideKey>(2 * links); }

Sampler::Sampler(const Graph& graph, Scanner& scanner, BatchSpec spec, Adjacency* adjacency)
    : graph_(graph),
      scanner_(scanner),
      memory_(scanner.resources().memory),
      pool_(scanner.resources().pool),
      spec_(std::move(spec)),
      edge_keys_(graph.info().nodes),
      stored_(scanner, graph,
              spec_.part == nullptr ? Range{0, graph.info().nodes} : spec_.part->own()),
      adjacency_(adjacency == nullptr ? stored_ : *adjacency) {
  const auto by_edge = [](const HopSpec& hop) {
    return hop.aggregation.positions || hop.aggregation.relations > 0;
  };
  if (by_edge(spec_.hops.back()) || (adjacency != nullptr && by_edge(spec_.hops.front()))) {
    Fail(ErrorKind::kUsage,
         "only blocks that are sampled from a whole graph have edge positions or relations");
  }
}

std::vector<Batch> Sampler::SampleInnerHops(Range positions) {
  const auto start = [&](const BatchSpec& spec, Range some) {
    std::vector<uint64_t> indices(some.size());
    for (size_t i = 0; i < indices.size(); ++i) indices[i] = spec.IndexAt(some.begin + i);
    return indices.empty() ? std::vector<Batch>() : StartBatches(scanner_, graph_, spec, indices);
  };
  const uint64_t cut = sequel_ == nullptr ? positions.end : spec_.batches();
  std::vector<Batch> batches =
      start(spec_, {std::min(positions.begin, cut), std::min(positions.end, cut)});
  const size_t own = batches.size();
  if (positions.end > cut) {
    for (Batch& batch : start(*sequel_, {positions.begin + own - cut, positions.end - cut}))
      batches.push_back(std::move(batch));
  }
  SampleBlocks(batches, own);
  return batches;
}

std::vector<Batch> Sampler::SampleInnerHopsOf(std::span<const uint64_t> indices) {
  std::vector<Batch> batches = StartBatches(scanner_, graph_, spec_, indices);
  SampleBlocks(batches, batches.size());
  return batches;
}

void Sampler::SampleBlocks(std::span<Batch> batches, size_t own) {
  for (size_t hop = 0; hop + 1 < spec_.hops.size(); ++hop) {
    SampleHop(batches, own, hop);
    pool_.ParallelFor(batches.size(), [&](size_t i, int) {
      MakeBlock(batches[i], pool_.PiecesFor(batches.size()));
    });
  }
}

void Sampler::SampleLastHop(std::span<Batch> batches) {
  const size_t own = std::min<uint64_t>(incomplete_, batches.size());
  incomplete_ -= own;
  SampleHop(batches, own, spec_.hops.size() - 1);
}

void Sampler::SampleHop(std::span<Batch> batches, size_t own, size_t hop) {
  const HopSpec& spec = spec_.hops[hop];
  const bool has_edges = spec.fanout != 0 && graph_.info().edges > 0;
  std::vector<Array<float>> norms(batches.size());
  if (spec_.hops.front().aggregation.has_norms()) ReadNorms(batches, norms);
  std::vector<Array<uint64_t>> bounds(batches.size());
  std::vector<std::vector<Range>> listed(batches.size());
  std::vector<SampleRequest> requests;
  for (size_t i = 0; i < batches.size(); ++i) {
    const std::span<const NodeId> nodes = batches[i].frontier.span();
    if (has_edges) bounds[i] = memory_.AllocateArray<uint64_t>(2 * nodes.size(), "sampling");
    const BatchSpec& whose = i < own ? spec_ : *sequel_;
    if (has_edges) listed[i] = whose.ListedIn(batches[i].index);
    requests.push_back({.key = HopKey(whose, batches[i].index, hop),
                        .nodes = nodes,
                        .bounds = bounds[i].span(),
                        .listed = listed[i]});
  }
  const auto make_room = [&](size_t i) { AllocateSample(batches[i], requests[i], spec); };
  if (has_edges) adjacency_.Draw(requests, spec, make_room);
  pool_.ParallelFor(batches.size(), [&](size_t i, int) {
    if (!has_edges) make_room(i);
    MakeKeys(batches[i], requests[i], norms[i].data(), hop, pool_.PiecesFor(batches.size()));
  });
}

// This hop's destinations are the sources of the hop before, whose edge weights are completed here.
void Sampler::ReadNorms(std::span<Batch> batches, std::span<Array<float>> norms) {
  std::vector<RowList> lists;
  for (size_t i = 0; i < batches.size(); ++i) {
    norms[i] = memory_.AllocateArray<float>(batches[i].frontier.size(), "sampling");
    const std::span<const NodeId> nodes = batches[i].frontier.span();
    const bool has_new = nodes.back() == graph_.info().nodes;
    if (has_new) norms[i][nodes.size() - 1] = spec_.new_norm;
    lists.push_back({nodes.first(nodes.size() - (has_new ? 1 : 0)), norms[i].data()});
  }
  GatherRows(scanner_, graph_.node_column(kNormsColumn).file(), sizeof(float), sizeof(float),
             lists);
  pool_.ParallelFor(batches.size(), [&](size_t i, int) {
    if (batches[i].hops.empty()) return;
    const Block& block = batches[i].hops.back().front();
    for (size_t place = 0; place < block.indices.size(); ++place) {
      block.edge_weights[place] *= norms[i][block.indices[place]];
    }
  });
}

// The sample is drawn into the batch's own arrays, after room for the destinations' self-loops.
void Sampler::AllocateSample(Batch& batch, SampleRequest& request, const HopSpec& hop) const {
  BatchInput& input = batch.input();
  const Aggregation& aggregation = hop.aggregation;
  const size_t destinations = batch.frontier.size();
  const size_t own = aggregation.own_edge() ? destinations : 0;
  const uint64_t drawn = request.SampleSizes(hop.fanout);
  input.keys = memory_.AllocateArray<uint64_t>(own + drawn + (aggregation.roots ? destinations : 0),
                                               "sampled edges");
  request.sources = input.keys.span().subspan(own, drawn);
  if (aggregation.has_edge_weights()) {
    input.edge_weights = memory_.AllocateArray<float>(own + drawn, "sampled edges");
    if (aggregation.weights) request.weights = input.edge_weights.data() + own;
  }
  if (aggregation.positions) {
    input.edge_positions = memory_.AllocateArray<uint64_t>(own + drawn, "sampled edges");
    request.positions = input.edge_positions.data() + own;
  }
  if (aggregation.relations > 0) {  // Such a hop has no self-loops.
    input.edge_relations = memory_.AllocateArray<uint32_t>(drawn, "sampled edges");
    request.relations = input.edge_relations.data();
  }
}

// Works in place: it never writes ahead of what it has read. Each list ascends, with a
// destination's own edge in its place, so its first edge is also the first after sorting.
void Sampler::MakeKeys(Batch& batch, const SampleRequest& request, const float* norms, size_t hop,
                       size_t pieces) const {
  BatchInput& input = batch.input();
  const int fanout = spec_.hops[hop].fanout;
  const Aggregation aggregation = spec_.hops[hop].aggregation;
  const EdgeKeys edge_keys = edge_keys_;
  const PartIndex* const part = spec_.part;
  const bool as_rows = part != nullptr && spec_.part_rows && hop + 1 == spec_.hops.size();
  const bool trimmed = part != nullptr && part->trimmed();
  const auto name_of = [&](NodeId node) {
    if (!as_rows) return node;
    const uint64_t row = part->RowOf(node);
    if (row == PartIndex::kAbsent) FailOutOfRange(graph_.adjacency().neighbours.file());
    return row;
  };
  const uint32_t destinations = batch.frontier.size();
  input.indptr = memory_.AllocateArray<uint32_t>(destinations + 1, "sampled edges");
  input.normalisers = memory_.AllocateArray<float>(destinations, "sampled edges");
  uint64_t* const keys = input.keys.data();
  uint64_t* const positions = input.edge_positions.data();
  float* const edge_weights = input.edge_weights.data();
  const auto make = [&](Range nodes, uint64_t first) {
    size_t count = first;
    Range drawn{first, first};
    HiddenEdges hidden(memory_, batch, fanout == 0 ? 0 : LinkCount(spec_, batch));
    for (uint32_t d = nodes.begin; d < nodes.end; ++d) {
      hidden.MoveTo(batch.frontier[d]);
      const uint64_t degree = request.Degree(d);
      const size_t start = input.indptr[d] = count;
      const auto add = [&](NodeId node, float weight, uint64_t position) {
        if (edge_weights != nullptr) edge_weights[count] = weight;
        if (positions != nullptr) positions[count] = position;
        keys[count] = edge_keys.Pack(name_of(node), Target::Neighbour(d, count == start));
        return count++;
      };
      drawn = {drawn.end, drawn.end + request.SampleSize(d, fanout)};
      const auto add_while = [&](const auto& wanted) {
        for (; drawn.size() > 0 && wanted(request.sources[drawn.begin]); ++drawn.begin) {
          const NodeId node = request.sources[drawn.begin];
          if (hidden.Hides(node) || (trimmed && part->RowOf(node) == PartIndex::kAbsent)) continue;
          if (request.relations != nullptr) {
            const uint32_t relation = input.edge_relations[count] = request.relations[drawn.begin];
            if (relation >= aggregation.relations) FailOutOfRange(graph_.relations().file());
          }
          add(node, request.weights == nullptr ? 1 : request.weights[drawn.begin],
              positions == nullptr ? 0 : request.positions[drawn.begin]);
        }
      };
      size_t own = 0;
      if (aggregation.own_edge()) {
        add_while([&](NodeId node) { return node < batch.frontier[d]; });
        own = add(batch.frontier[d], 1, kSelfLoop);
      }
      add_while([](NodeId) { return true; });
      const uint64_t taken = count - start - (aggregation.own_edge() ? 1 : 0);
      input.normalisers[d] =
          aggregation.Normaliser(degree, taken, aggregation.has_norms() ? norms[d] : 1);
      if (edge_weights != nullptr) edge_weights[own] = Aggregation::OwnWeight(degree, taken);
    }
    if (nodes.end == destinations) input.indptr[destinations] = count;
  };
  // Only where no edge is added or dropped is it known where each run's keys go.
  const bool as_drawn = !aggregation.own_edge() && !trimmed && spec_.negatives == 0;
  NodeRuns(pool_, request, fanout, as_drawn ? pieces : 1).ForEach(make);
  size_t count = input.indptr[destinations];
  if (positions != nullptr) input.edge_positions.Truncate(count);
  if (request.relations != nullptr) input.edge_relations.Truncate(count);
  for (uint32_t d = 0; aggregation.roots && d < destinations; ++d) {
    keys[count++] = edge_keys.Pack(name_of(batch.frontier[d]), Target::Root(d));
  }
  input.keys.Truncate(count);
}

void Sampler::MakeBlock(Batch& batch, size_t pieces) const {
  BatchInput& input = batch.input();
  const BatchArray<uint64_t> storage = std::move(input.keys);
  const BatchArray<NodeId> destinations = std::move(batch.frontier);
  const std::span<uint64_t> keys = storage.span();
  SortKeys(pool_, keys, pieces);
  const size_t sources = edge_keys_.CountSources(keys);
  const auto indices = [&](size_t count) {
    return memory_.AllocateArray<uint32_t>(count, "sampled edges");
  };
  batch.frontier = memory_.AllocateArray<NodeId>(sources, "sampled nodes");
  const size_t edges = input.indptr[destinations.size()];
  Block block{.indptr = std::move(input.indptr),
              .indices = indices(edges),
              .edge_weights = std::move(input.edge_weights),
              .edge_relations = std::move(input.edge_relations),
              .edge_positions = std::move(input.edge_positions),
              .normalisers = std::move(input.normalisers),
              .own_rows = indices(destinations.size()),
              .offsets = indices(sources + 1),
              .targets = memory_.AllocateArray<Target>(keys.size(), "sampled edges"),
              .places = indices(keys.size())};
  // Each destination meets its edges in the order that it has them.
  const std::span<uint32_t> next_place = block.own_rows.span();
  std::copy_n(block.indptr.begin(), next_place.size(), next_place.begin());
  size_t source = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i == 0 || edge_keys_.SourceOf(keys[i]) != batch.frontier[source - 1]) {
      batch.frontier[source] = edge_keys_.SourceOf(keys[i]);
      block.offsets[source++] = i;
    }
    const Target target = block.targets[i] = edge_keys_.TargetOf(keys[i]);
    block.places[i] = target.root() ? 0 : next_place[target.destination()]++;
    if (!target.root()) block.indices[block.places[i]] = source - 1;
  }
  block.offsets[sources] = keys.size();
  for (size_t d = 0, row = 0; d < destinations.size(); ++d) {
    while (batch.frontier[row] != destinations[d]) ++row;
    block.own_rows[d] = row;
  }
  if (const uint32_t relations = spec_.hops[batch.hops.size()].aggregation.relations; relations > 0)
    ListByRelation(memory_, relations, block);
  batch.hops.emplace_back().push_back(std::move(block));
}

}  // namespace sluice

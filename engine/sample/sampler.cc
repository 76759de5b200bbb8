#include "engine/sample/sampler.h"

#include <algorithm>
#include <utility>

#include "sluice/train.h"
#include "storage/base/fail.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

enum Purpose : uint64_t { kShuffle, kNeighbours, kNegatives };

// The edges that a batch of links may not see. Destinations are asked about in ascending order.
class HiddenEdges {
 public:
  HiddenEdges(BufferManager& memory, const SampledBatch& batch, uint32_t negatives) {
    const size_t links = negatives == 0 ? 0 : (batch.seeds.size() - negatives) / 2;
    keys_ = memory.AllocateArray<WideKey>(2 * links, "sampling");
    for (size_t i = 0; i < links; ++i) {
      keys_[i] = Key(batch.seeds[i], batch.seeds[links + i]);
      keys_[links + i] = Key(batch.seeds[links + i], batch.seeds[i]);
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

template <typename T>
uint64_t ChargeOf(const Array<T>& array) {
  return BufferManager::Charge(array.span().size_bytes());
}

}  // namespace

Range BatchSpec::SeedsOf(uint64_t index) const {
  const uint64_t first = index / shares * batch_size;
  const Range share = ShareOf(batch_size, shares, index % shares);
  return {std::min(first + share.begin, chosen.size()), std::min(first + share.end, chosen.size())};
}

uint64_t BatchSpec::BatchesOf(Range some_shares) const {
  const uint64_t whole_steps = chosen.size() / batch_size;
  uint64_t count = whole_steps * some_shares.size();
  for (uint64_t share = some_shares.begin; share < some_shares.end; ++share) {
    count += SeedsOf((whole_steps * shares) + share).size() > 0 ? 1 : 0;
  }
  return count;
}

uint64_t LinkSamplingBytes(uint64_t links) {
  return BufferManager::Charge(2 * links * sizeof(WideKey));
}

uint64_t SampledBatch::Charge() const {
  uint64_t bytes = ChargeOf(seeds) + ChargeOf(seed_rows) + BufferManager::Charge(labels.size()) +
                   ChargeOf(frontier) + ChargeOf(key_storage) + ChargeOf(indptr) +
                   ChargeOf(edge_weights) + ChargeOf(normalisers);
  for (const Block& block : blocks) {
    block.View([&](auto values) {
      bytes += BufferManager::Charge(values.size_bytes());
      return values.data();
    });
  }
  return bytes;
}

Sampler::Sampler(const Graph& dataset, Scanner& scanner, BatchSpec spec, Adjacency* lists)
    : dataset_(dataset),
      scanner_(scanner),
      memory_(scanner.resources().memory),
      pool_(scanner.resources().pool),
      spec_(std::move(spec)),
      edge_keys_(dataset.info().nodes),
      stored_(scanner, dataset,
              spec_.part == nullptr ? Range{0, dataset.info().nodes} : spec_.part->own()),
      lists_(lists == nullptr ? stored_ : *lists) {}

std::vector<SampledBatch> Sampler::SampleInnerHops(Range positions) {
  std::vector<uint64_t> indices(positions.size());
  for (size_t i = 0; i < indices.size(); ++i) indices[i] = spec_.IndexAt(positions.begin + i);
  return SampleInnerHopsOf(indices);
}

std::vector<SampledBatch> Sampler::SampleInnerHopsOf(std::span<const uint64_t> indices) {
  std::vector<SampledBatch> batches(indices.size());
  for (size_t i = 0; i < batches.size(); ++i) batches[i].index = indices[i];
  ChooseSeeds(batches);
  if (spec_.labels) ReadLabels(batches);
  for (size_t hop = 0; hop + 1 < spec_.hops.size(); ++hop) {
    SampleHop(batches, hop);
    pool_.ParallelFor(batches.size(), [&](size_t i, int) { MakeBlock(batches[i]); });
  }
  return batches;
}

void Sampler::SampleLastHop(std::span<SampledBatch> batches) {
  SampleHop(batches, spec_.hops.size() - 1);
}

void Sampler::ChooseSeeds(std::span<SampledBatch> batches) {
  const RandomPermutation order(spec_.chosen.size(), spec_.key.With(kShuffle));
  std::vector<std::span<uint64_t>> lists(batches.size());
  pool_.ParallelFor(batches.size(), [&](size_t i, int) {
    const uint64_t first = spec_.SeedsOf(batches[i].index).begin;
    const uint64_t count = spec_.SeedsOf(batches[i].index).size();
    batches[i].seeds = memory_.AllocateArray<NodeId>(spec_.SeedCount(batches[i].index), "seeds");
    lists[i] = batches[i].seeds.span().first(count);
    for (uint64_t j = 0; j < count; ++j) {
      lists[i][j] = spec_.chosen.begin + (spec_.shuffle ? order(first + j) : first + j);
    }
    SortKeys(lists[i]);
    for (size_t j = 0; !spec_.listed.empty() && j < count; ++j)
      lists[i][j] = spec_.listed[lists[i][j]];
  });
  if (spec_.negatives > 0) {
    ReadLinks(batches, lists);
  } else if (spec_.seeds != nullptr) {
    GatherInPlace(scanner_, *spec_.seeds, spec_.seed_bytes, dataset_.info().nodes, lists);
  }
  pool_.ParallelFor(batches.size(), [&](size_t i, int) {
    SampledBatch& batch = batches[i];
    const auto sorted = memory_.AllocateArray<NodeId>(batch.seeds.size(), "seeds");
    std::ranges::copy(batch.seeds, sorted.begin());
    SortKeys(sorted.span());
    const size_t distinct = std::unique(sorted.begin(), sorted.end()) - sorted.begin();
    batch.frontier = memory_.AllocateArray<NodeId>(distinct, "seeds");
    std::copy_n(sorted.begin(), distinct, batch.frontier.begin());
    batch.seed_rows = memory_.AllocateArray<uint32_t>(batch.seeds.size(), "seeds");
    std::ranges::transform(batch.seeds, batch.seed_rows.begin(), [&](NodeId seed) {
      return std::ranges::lower_bound(batch.frontier, seed) - batch.frontier.begin();
    });
  });
}

// The links take less room than the sorted seeds and the frontier, which come after them.
void Sampler::ReadLinks(std::span<SampledBatch> batches,
                        std::span<const std::span<uint64_t>> chosen) {
  const DatasetInfo& info = dataset_.info();
  const uint64_t link_bytes = uint64_t{3} * spec_.seed_bytes;
  std::vector<Buffer> links;
  std::vector<RowList> lists;
  for (const std::span<uint64_t> some : chosen)
    lists.push_back(
        {some, links.emplace_back(memory_.Allocate(some.size() * link_bytes, "seeds")).data()});
  GatherRows(scanner_, *spec_.seeds, link_bytes, link_bytes, lists);
  pool_.ParallelFor(batches.size(), [&](size_t b, int) {
    SampledBatch& batch = batches[b];
    const size_t count = chosen[b].size();
    batch.labels = memory_.Allocate(count * sizeof(uint32_t), "labels");
    const auto value = [&](size_t i) {
      return spec_.seed_bytes == sizeof(uint32_t) ? static_cast<const uint32_t*>(lists[b].out)[i]
                                                  : static_cast<const uint64_t*>(lists[b].out)[i];
    };
    for (size_t i = 0; i < count; ++i) {
      batch.seeds[i] = value(3 * i);
      reinterpret_cast<uint32_t*>(batch.labels.data())[i] = value((3 * i) + 1);
      batch.seeds[count + i] = value((3 * i) + 2);
    }
    RandomStream random(spec_.key.With(kNegatives).With(batch.index));
    Side side = batch.index % 2 == 0 ? Side::kSrc : Side::kDst;
    for (NodeId& node : batch.seeds.span().subspan(2 * count)) {
      side = Opposite(side);
      node = spec_.sides == nullptr
                 ? random.Below(info.nodes)
                 : spec_.sides->NodeAt(side, random.Below(spec_.sides->size(side)));
    }
  });
}

void Sampler::ReadLabels(std::span<SampledBatch> batches) {
  const BlockFile& file = dataset_.labels().file();
  const DatasetInfo& info = dataset_.info();
  std::vector<RowList> lists;
  for (SampledBatch& batch : batches) {
    batch.labels = memory_.Allocate(batch.frontier.size() * LabelBytes(info), "labels");
    lists.push_back({batch.frontier.span(), batch.labels.data()});
  }
  GatherRows(scanner_, file, LabelBytes(info), LabelBytes(info), lists);
  if (info.label_kind != LabelKind::kClass) return;
  for (const RowList& list : lists) {
    for (const int32_t label : std::span(static_cast<int32_t*>(list.out), list.keys.size())) {
      if (label != kUnlabelled && static_cast<uint32_t>(label) >= info.classes)
        FailOutOfRange(file);
    }
  }
}

void Sampler::SampleHop(std::span<SampledBatch> batches, size_t hop) {
  const HopSpec& spec = spec_.hops[hop];
  const bool has_lists = spec.fanout != 0 && dataset_.info().edges > 0;
  std::vector<Array<float>> norms(batches.size());
  if (spec_.hops.front().aggregation.has_norms()) ReadNorms(batches, norms);
  std::vector<Array<uint64_t>> bounds(batches.size());
  std::vector<SampleRequest> wishes;
  for (size_t i = 0; i < batches.size(); ++i) {
    const std::span<const NodeId> nodes = batches[i].frontier.span();
    if (has_lists) bounds[i] = memory_.AllocateArray<uint64_t>(2 * nodes.size(), "sampling");
    wishes.push_back(
        {spec_.key.With(kNeighbours).With(batches[i].index).With(hop), nodes, bounds[i].span()});
  }
  const auto make_room = [&](size_t i) { MakeRoom(batches[i], wishes[i], spec); };
  if (has_lists) lists_.Draw(wishes, spec, make_room);
  pool_.ParallelFor(batches.size(), [&](size_t i, int) {
    if (!has_lists) make_room(i);
    MakeKeys(batches[i], wishes[i], norms[i].data(), hop);
  });
}

// This hop's destinations are the sources of the hop before, whose factors are completed here.
void Sampler::ReadNorms(std::span<SampledBatch> batches, std::span<Array<float>> norms) {
  std::vector<RowList> lists;
  for (size_t i = 0; i < batches.size(); ++i) {
    norms[i] = memory_.AllocateArray<float>(batches[i].frontier.size(), "sampling");
    const std::span<const NodeId> nodes = batches[i].frontier.span();
    const bool has_new = nodes.back() == dataset_.info().nodes;
    if (has_new) norms[i][nodes.size() - 1] = spec_.new_norm;
    lists.push_back({nodes.first(nodes.size() - (has_new ? 1 : 0)), norms[i].data()});
  }
  GatherRows(scanner_, *spec_.norms, sizeof(float), sizeof(float), lists);
  pool_.ParallelFor(batches.size(), [&](size_t i, int) {
    if (batches[i].blocks.empty()) return;
    const Block& block = batches[i].blocks.back();
    for (size_t place = 0; place < block.indices.size(); ++place) {
      block.edge_weights[place] *= norms[i][block.indices[place]];
    }
  });
}

// The sample goes in the batch's keys, and its weights in its factors, after room for the
// destinations' own edges.
void Sampler::MakeRoom(SampledBatch& batch, SampleRequest& wish, const HopSpec& hop) const {
  const Aggregation& aggregation = hop.aggregation;
  const size_t destinations = batch.frontier.size();
  const size_t own = aggregation.own_edge() ? destinations : 0;
  const uint64_t drawn = wish.SampleSizes(hop.fanout);
  batch.key_storage = memory_.AllocateArray<uint64_t>(
      own + drawn + (aggregation.roots ? destinations : 0), "sampled edges");
  wish.sources = batch.key_storage.span().subspan(own, drawn);
  if (aggregation.has_edge_weights()) {
    batch.edge_weights = memory_.AllocateArray<float>(own + drawn, "sampled edges");
    if (aggregation.weights) wish.weights = batch.edge_weights.data() + own;
  }
}

// Works in place: it never writes ahead of what it has read. Each list ascends, with a
// destination's own edge in its place, so its first edge is also the first after sorting.
void Sampler::MakeKeys(SampledBatch& batch, const SampleRequest& wish, const float* norms,
                       size_t hop) const {
  const auto [fanout, aggregation] = spec_.hops[hop];
  const EdgeKeys edge_keys = edge_keys_;
  const PartIndex* const part = spec_.part;
  const bool as_rows = part != nullptr && spec_.part_rows && hop + 1 == spec_.hops.size();
  const bool trimmed = part != nullptr && part->trimmed();
  const auto name_of = [&](NodeId node) {
    if (!as_rows) return node;
    const uint64_t row = part->RowOf(node);
    if (row == PartIndex::kAbsent) FailOutOfRange(dataset_.edges().neighbours.file());
    return row;
  };
  const uint32_t destinations = batch.frontier.size();
  batch.indptr = memory_.AllocateArray<uint32_t>(destinations + 1, "sampled edges");
  batch.normalisers = memory_.AllocateArray<float>(destinations, "sampled edges");
  uint64_t* const keys = batch.key_storage.data();
  float* const edge_weights = batch.edge_weights.data();
  size_t count = 0;
  Range drawn;
  HiddenEdges hidden(memory_, batch, fanout == 0 ? 0 : spec_.negatives);
  for (uint32_t d = 0; d < destinations; ++d) {
    hidden.MoveTo(batch.frontier[d]);
    const uint64_t degree = wish.Degree(d);
    const size_t start = batch.indptr[d] = count;
    const auto add = [&](NodeId node, float factor) {
      if (edge_weights != nullptr) edge_weights[count] = factor;
      keys[count] = edge_keys.Pack(name_of(node), Target::Neighbour(d, count == start));
      return count++;
    };
    drawn = {drawn.end, drawn.end + wish.SampleSize(d, fanout)};
    const auto add_while = [&](const auto& wanted) {
      for (; drawn.size() > 0 && wanted(wish.sources[drawn.begin]); ++drawn.begin) {
        const NodeId node = wish.sources[drawn.begin];
        if (hidden.Hides(node) || (trimmed && part->RowOf(node) == PartIndex::kAbsent)) continue;
        add(node, wish.weights == nullptr ? 1 : wish.weights[drawn.begin]);
      }
    };
    size_t own = 0;
    if (aggregation.own_edge()) {
      add_while([&](NodeId node) { return node < batch.frontier[d]; });
      own = add(batch.frontier[d], 1);
    }
    add_while([](NodeId) { return true; });
    const uint64_t taken = count - start - (aggregation.own_edge() ? 1 : 0);
    batch.normalisers[d] = aggregation.Scale(degree, taken, aggregation.has_norms() ? norms[d] : 1);
    if (edge_weights != nullptr) edge_weights[own] = Aggregation::OwnWeight(degree, taken);
  }
  batch.indptr[destinations] = count;
  for (uint32_t d = 0; aggregation.roots && d < destinations; ++d) {
    keys[count++] = edge_keys.Pack(name_of(batch.frontier[d]), Target::Root(d));
  }
  batch.key_count = count;
}

// The distinct sources of the hop's keys become the next frontier.
void Sampler::MakeBlock(SampledBatch& batch) const {
  const std::span<uint64_t> keys = batch.keys();
  const Array<uint64_t> storage = std::move(batch.key_storage);
  const Array<NodeId> destinations = std::move(batch.frontier);
  batch.key_count = 0;
  SortKeys(keys);
  const size_t sources = edge_keys_.CountSources(keys);
  const auto indices = [&](size_t count) {
    return memory_.AllocateArray<uint32_t>(count, "sampled edges");
  };
  batch.frontier = memory_.AllocateArray<NodeId>(sources, "sampled nodes");
  const size_t edges = batch.indptr[destinations.size()];
  Block block{.indptr = std::move(batch.indptr),
              .indices = indices(edges),
              .edge_weights = std::move(batch.edge_weights),
              .normalisers = std::move(batch.normalisers),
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
  batch.blocks.push_back(std::move(block));
}

}  // namespace sluice

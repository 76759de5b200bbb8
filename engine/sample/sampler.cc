// A hop is two gathers. The first fetches where each destination's list begins and ends. Positions
// are then drawn within the lists, and the second fetches the ids at those positions. Destinations
// ascend, so both walk their files in order; and no list is read whole, so a hub costs no more than
// any other node.
#include "engine/sample/sampler.h"

#include <algorithm>
#include <utility>

#include "engine/sample/draw.h"
#include "sluice/train.h"
#include "storage/base/fail.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

enum Purpose : uint64_t { kShuffle, kNeighbours };

using Lists = std::vector<std::span<uint64_t>>;

template <typename T>
uint64_t ChargeOf(const Array<T>& array) {
  return BufferManager::Charge(array.span().size_bytes());
}

uint64_t SampleSize(Range list, int fanout) {
  return fanout == kAllNeighbours ? list.size() : std::min<uint64_t>(list.size(), fanout);
}

}  // namespace

// One batch's hop, on its way to being keys.
struct Sampler::Draws {
  Range ListOf(size_t destination) const {
    if (bounds.size() == 0) return {};
    return {bounds[2 * destination], bounds[(2 * destination) + 1]};
  }

  Array<uint64_t> bounds;
  Array<float> norms;  // Of the destinations.
  // Positions and then nodes. They are in the batch's keys, and their weights in its factors, after
  // room for the destinations' own edges.
  std::span<uint64_t> sources;
  float* weights = nullptr;
};

uint64_t SampledBatch::Charge() const {
  uint64_t bytes = ChargeOf(seeds) + ChargeOf(seed_rows) + BufferManager::Charge(labels.size()) +
                   ChargeOf(frontier) + ChargeOf(key_storage) + ChargeOf(starts) +
                   ChargeOf(factors) + ChargeOf(scales);
  for (const Block& block : blocks) {
    block.View([&](auto values) {
      bytes += BufferManager::Charge(values.size_bytes());
      return values.data();
    });
  }
  return bytes;
}

Sampler::Sampler(const StoredDataset& dataset, Scanner& scanner, BatchSpec spec)
    : dataset_(dataset),
      scanner_(scanner),
      memory_(scanner.resources().memory),
      pool_(scanner.resources().pool),
      spec_(std::move(spec)),
      edge_keys_(dataset.info().nodes) {}

std::vector<SampledBatch> Sampler::SampleInnerHops(Range indices) {
  std::vector<SampledBatch> batches(indices.size());
  for (size_t i = 0; i < batches.size(); ++i) batches[i].index = indices.begin + i;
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
  Lists lists(batches.size());
  pool_.ParallelFor(batches.size(), [&](size_t i, int) {
    const uint64_t first = batches[i].index * spec_.batch_size;
    const uint64_t count = std::min<uint64_t>(spec_.batch_size, spec_.chosen.size() - first);
    batches[i].seeds = memory_.AllocateArray<NodeId>(count, "seeds");
    lists[i] = batches[i].seeds.span();
    for (uint64_t j = 0; j < count; ++j) {
      lists[i][j] = spec_.chosen.begin + (spec_.shuffle ? order(first + j) : first + j);
    }
    SortKeys(lists[i]);
  });
  GatherInPlace(scanner_, *spec_.seeds, spec_.seed_bytes, dataset_.info().nodes, lists);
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

void Sampler::ReadLabels(std::span<SampledBatch> batches) {
  const BlockFile& file = dataset_.file(kLabelsFile);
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
  const DatasetInfo& info = dataset_.info();
  const HopSpec& spec = spec_.hops[hop];
  const bool has_lists = spec.fanout != 0 && info.edges > 0;
  std::vector<Draws> draws(batches.size());
  if (spec.gathering.has_norms()) ReadNorms(batches, draws);
  if (has_lists) ReadLists(batches, draws);
  pool_.ParallelFor(batches.size(), [&](size_t i, int) { Draw(batches[i], draws[i], hop); });
  if (has_lists) {
    Lists sources;
    std::vector<RowList> weights;
    for (const Draws& some : draws) {
      sources.push_back(some.sources);
      weights.push_back({some.sources, some.weights});
    }
    if (spec.gathering.weights) {
      GatherRows(scanner_, dataset_.file(kWeightsFile), sizeof(float), sizeof(float), weights);
    }
    GatherInPlace(scanner_, dataset_.file(kNeighboursFile), dataset_.manifest().id_bytes,
                  info.nodes, sources);
  }
  pool_.ParallelFor(batches.size(), [&](size_t i, int) { MakeKeys(batches[i], draws[i], hop); });
}

// This hop's destinations are the sources of the hop before, whose factors are completed here.
void Sampler::ReadNorms(std::span<SampledBatch> batches, std::span<Draws> draws) {
  std::vector<RowList> lists;
  for (size_t i = 0; i < batches.size(); ++i) {
    draws[i].norms = memory_.AllocateArray<float>(batches[i].frontier.size(), "sampling");
    lists.push_back({batches[i].frontier.span(), draws[i].norms.data()});
  }
  GatherRows(scanner_, *spec_.norms, sizeof(float), sizeof(float), lists);
  pool_.ParallelFor(batches.size(), [&](size_t i, int) {
    if (batches[i].blocks.empty()) return;
    const Block& block = batches[i].blocks.back();
    for (size_t place = 0; place < block.source_at.size(); ++place) {
      block.factors[place] *= draws[i].norms[block.source_at[place]];
    }
  });
}

void Sampler::ReadLists(std::span<SampledBatch> batches, std::span<Draws> draws) {
  const DatasetInfo& info = dataset_.info();
  // Both ends of any other node's list are then the same.
  const Range listed = spec_.part == nullptr ? Range{0, info.nodes} : spec_.part->own();
  Lists lists(batches.size());
  pool_.ParallelFor(batches.size(), [&](size_t i, int) {
    const Array<NodeId>& nodes = batches[i].frontier;
    draws[i].bounds = memory_.AllocateArray<uint64_t>(2 * nodes.size(), "sampling");
    lists[i] = draws[i].bounds.span();
    for (size_t j = 0; j < lists[i].size(); ++j) {
      lists[i][j] = std::clamp(nodes[j / 2] + (j % 2), listed.begin, listed.end);
    }
  });
  GatherInPlace(scanner_, dataset_.file(kOffsetsFile), sizeof(uint64_t), info.edges + 1, lists);
}

void Sampler::Draw(SampledBatch& batch, Draws& draws, size_t hop) const {
  if (!std::ranges::is_sorted(draws.bounds)) FailOutOfRange(dataset_.file(kOffsetsFile));
  const auto [fanout, gathering] = spec_.hops[hop];
  const size_t destinations = batch.frontier.size();
  const size_t own = gathering.own_edge() ? destinations : 0;
  uint64_t drawn = 0;
  for (size_t d = 0; d < destinations; ++d) drawn += SampleSize(draws.ListOf(d), fanout);
  batch.key_storage = memory_.AllocateArray<uint64_t>(
      own + drawn + (gathering.roots ? destinations : 0), "sampled edges");
  draws.sources = batch.key_storage.span().subspan(own, drawn);
  if (gathering.has_factors()) {
    batch.factors = memory_.AllocateArray<float>(own + drawn, "sampled edges");
    if (gathering.weights) draws.weights = batch.factors.data() + own;
  }
  const RandomKey key = spec_.key.With(kNeighbours).With(batch.index).With(hop);
  uint64_t* next = draws.sources.data();
  for (size_t d = 0; drawn > 0 && d < destinations; ++d) {
    const uint64_t size = SampleSize(draws.ListOf(d), fanout);
    DrawDistinct(key.With(batch.frontier[d]), draws.ListOf(d), {next, size});
    next += size;
  }
}

// Works in place: it never writes ahead of what it has read. Each list ascends, with a
// destination's own edge in its place, so its first edge is also the first after sorting.
void Sampler::MakeKeys(SampledBatch& batch, const Draws& draws, size_t hop) const {
  const auto [fanout, gathering] = spec_.hops[hop];
  const EdgeKeys edge_keys = edge_keys_;
  const PartIndex* const part = spec_.part;
  const bool as_rows = part != nullptr && hop + 1 == spec_.hops.size();
  const bool trimmed = part != nullptr && part->trimmed();
  const auto name_of = [&](NodeId node) {
    if (!as_rows) return node;
    const uint64_t row = part->RowOf(node);
    if (row == PartIndex::kAbsent) FailOutOfRange(dataset_.file(kNeighboursFile));
    return row;
  };
  const uint32_t destinations = batch.frontier.size();
  batch.starts = memory_.AllocateArray<uint32_t>(destinations + 1, "sampled edges");
  batch.scales = memory_.AllocateArray<float>(destinations, "sampled edges");
  uint64_t* const keys = batch.key_storage.data();
  float* const factors = batch.factors.data();
  size_t count = 0;
  Range drawn;
  for (uint32_t d = 0; d < destinations; ++d) {
    const uint64_t degree = draws.ListOf(d).size();
    const size_t start = batch.starts[d] = count;
    const auto add = [&](NodeId node, float factor) {
      if (factors != nullptr) factors[count] = factor;
      keys[count] = edge_keys.Pack(name_of(node), Target::Neighbour(d, count == start));
      return count++;
    };
    drawn = {drawn.end, drawn.end + SampleSize(draws.ListOf(d), fanout)};
    const auto add_while = [&](const auto& wanted) {
      for (; drawn.size() > 0 && wanted(draws.sources[drawn.begin]); ++drawn.begin) {
        const NodeId node = draws.sources[drawn.begin];
        if (trimmed && part->RowOf(node) == PartIndex::kAbsent) continue;
        add(node, draws.weights == nullptr ? 1 : draws.weights[drawn.begin]);
      }
    };
    size_t own = 0;
    if (gathering.own_edge()) {
      add_while([&](NodeId node) { return node < batch.frontier[d]; });
      own = add(batch.frontier[d], 1);
    }
    add_while([](NodeId) { return true; });
    const uint64_t taken = count - start - (gathering.own_edge() ? 1 : 0);
    batch.scales[d] = gathering.Scale(degree, taken, gathering.has_norms() ? draws.norms[d] : 1);
    if (factors != nullptr) factors[own] = Gathering::OwnFactor(degree, taken);
  }
  batch.starts[destinations] = count;
  for (uint32_t d = 0; gathering.roots && d < destinations; ++d) {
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
  const size_t edges = batch.starts[destinations.size()];
  Block block{.starts = std::move(batch.starts),
              .source_at = indices(edges),
              .factors = std::move(batch.factors),
              .scales = std::move(batch.scales),
              .own_rows = indices(destinations.size()),
              .offsets = indices(sources + 1),
              .targets = memory_.AllocateArray<Target>(keys.size(), "sampled edges"),
              .places = indices(keys.size())};
  // Each destination meets its edges in the order that it has them.
  const std::span<uint32_t> next_place = block.own_rows.span();
  std::copy_n(block.starts.begin(), next_place.size(), next_place.begin());
  size_t source = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i == 0 || edge_keys_.SourceOf(keys[i]) != batch.frontier[source - 1]) {
      batch.frontier[source] = edge_keys_.SourceOf(keys[i]);
      block.offsets[source++] = i;
    }
    const Target target = block.targets[i] = edge_keys_.TargetOf(keys[i]);
    block.places[i] = target.root() ? 0 : next_place[target.destination()]++;
    if (!target.root()) block.source_at[block.places[i]] = source - 1;
  }
  block.offsets[sources] = keys.size();
  for (size_t d = 0, row = 0; d < destinations.size(); ++d) {
    while (batch.frontier[row] != destinations[d]) ++row;
    block.own_rows[d] = row;
  }
  batch.blocks.push_back(std::move(block));
}

}  // namespace sluice

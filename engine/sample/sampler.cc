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

Range ListOf(const Array<uint64_t>& bounds, size_t destination) {
  return {bounds[2 * destination], bounds[(2 * destination) + 1]};
}

}  // namespace

uint64_t SampledBatch::Charge() const {
  uint64_t bytes = ChargeOf(seeds) + ChargeOf(seed_rows) + ChargeOf(labels) + ChargeOf(frontier) +
                   ChargeOf(keys) + ChargeOf(scales);
  for (const Block& block : blocks) {
    bytes += ChargeOf(block.offsets) + ChargeOf(block.targets) + ChargeOf(block.scales);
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
  for (size_t hop = 0; hop + 1 < spec_.fanout.size(); ++hop) {
    SampleHop(batches, hop);
    pool_.ParallelFor(batches.size(), [&](size_t i, int) { MakeBlock(batches[i]); });
  }
  return batches;
}

void Sampler::SampleLastHop(std::span<SampledBatch> batches) {
  SampleHop(batches, spec_.fanout.size() - 1);
}

void Sampler::ChooseSeeds(std::span<SampledBatch> batches) {
  const RandomPermutation order(spec_.nodes(), spec_.key.With(kShuffle));
  Lists lists(batches.size());
  pool_.ParallelFor(batches.size(), [&](size_t i, int) {
    const uint64_t first = batches[i].index * spec_.batch_size;
    const uint64_t count = std::min<uint64_t>(spec_.batch_size, spec_.nodes() - first);
    batches[i].seeds = memory_.AllocateArray<NodeId>(count, "seeds");
    lists[i] = batches[i].seeds.span();
    for (uint64_t j = 0; j < count; ++j) lists[i][j] = spec_.shuffle ? order(first + j) : first + j;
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
  std::vector<Array<uint64_t>> values;
  Lists lists;
  for (const SampledBatch& batch : batches) {
    values.push_back(memory_.AllocateArray<uint64_t>(batch.frontier.size(), "labels"));
    std::ranges::copy(batch.frontier, values.back().begin());
    lists.push_back(values.back().span());
  }
  GatherInPlace(scanner_, file, sizeof(int32_t), UINT64_MAX, lists);
  for (size_t i = 0; i < batches.size(); ++i) {
    batches[i].labels = memory_.AllocateArray<int32_t>(lists[i].size(), "labels");
    std::ranges::transform(lists[i], batches[i].labels.begin(), [&](uint64_t value) {
      const auto label = static_cast<int32_t>(value);
      if (label != kUnlabelled && value >= dataset_.info().classes) FailOutOfRange(file);
      return label;
    });
  }
}

void Sampler::SampleHop(std::span<SampledBatch> batches, size_t hop) {
  const DatasetInfo& info = dataset_.info();
  const BlockFile& offsets = dataset_.file(kOffsetsFile);
  const int fanout = spec_.fanout[hop];
  std::vector<Array<uint64_t>> bounds(batches.size());
  Lists lists(batches.size());

  pool_.ParallelFor(batches.size(), [&](size_t i, int) {
    const Array<NodeId>& nodes = batches[i].frontier;
    bounds[i] = memory_.AllocateArray<uint64_t>(2 * nodes.size(), "sampling");
    lists[i] = bounds[i].span();
    for (size_t j = 0; j < lists[i].size(); ++j) lists[i][j] = nodes[j / 2] + (j % 2);
  });
  GatherInPlace(scanner_, offsets, sizeof(uint64_t), info.edges + 1, lists);

  pool_.ParallelFor(batches.size(), [&](size_t i, int) {
    if (!std::ranges::is_sorted(bounds[i])) FailOutOfRange(offsets);
    SampledBatch& batch = batches[i];
    const size_t destinations = batch.frontier.size();
    uint64_t edges = 0;
    for (size_t d = 0; d < destinations; ++d) edges += SampleSize(ListOf(bounds[i], d), fanout);
    batch.keys = memory_.AllocateArray<uint64_t>(edges + destinations, "sampled edges");
    lists[i] = batch.keys.span().first(edges);
    const RandomKey key = spec_.key.With(kNeighbours).With(batch.index).With(hop);
    uint64_t* next = batch.keys.data();
    for (size_t d = 0; d < destinations; ++d) {
      const Range list = ListOf(bounds[i], d);
      const uint64_t size = SampleSize(list, fanout);
      DrawDistinct(key.With(batch.frontier[d]), list, {next, size});
      next += size;
    }
  });
  GatherInPlace(scanner_, dataset_.file(kNeighboursFile), dataset_.manifest().id_bytes, info.nodes,
                lists);

  pool_.ParallelFor(batches.size(), [&](size_t i, int) {
    SampledBatch& batch = batches[i];
    const EdgeKeys edge_keys = edge_keys_;
    batch.scales = memory_.AllocateArray<float>(batch.frontier.size(), "sampled edges");
    uint64_t* next = batch.keys.data();
    uint64_t* roots = next + lists[i].size();
    for (uint32_t d = 0; d < batch.frontier.size(); ++d) {
      const uint64_t size = SampleSize(ListOf(bounds[i], d), fanout);
      batch.scales[d] = MeanScale(size);
      // Lists ascend, so the first neighbour here is also the first after sorting.
      for (uint64_t j = 0; j < size; ++j) {
        next[j] = edge_keys.Pack(next[j], Target::Neighbour(d, j == 0));
      }
      next += size;
      roots[d] = edge_keys.Pack(batch.frontier[d], Target::Root(d));
    }
  });
}

// The distinct sources of the hop's keys become the next frontier.
void Sampler::MakeBlock(SampledBatch& batch) const {
  const Array<uint64_t> keys = std::move(batch.keys);
  SortKeys(keys.span());
  const size_t sources = edge_keys_.CountSources(keys.span());
  batch.frontier = memory_.AllocateArray<NodeId>(sources, "sampled nodes");
  Block block{.offsets = memory_.AllocateArray<uint32_t>(sources + 1, "sampled edges"),
              .targets = memory_.AllocateArray<Target>(keys.size(), "sampled edges"),
              .scales = std::move(batch.scales)};
  size_t source = 0;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (i == 0 || edge_keys_.SourceOf(keys[i]) != batch.frontier[source - 1]) {
      batch.frontier[source] = edge_keys_.SourceOf(keys[i]);
      block.offsets[source++] = i;
    }
    block.targets[i] = edge_keys_.TargetOf(keys[i]);
  }
  block.offsets[sources] = keys.size();
  batch.blocks.push_back(std::move(block));
}

}  // namespace sluice

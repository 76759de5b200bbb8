#include "engine/sample/seeds.h"

#include <algorithm>
#include <vector>

#include "engine/sample/part_negatives.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

enum Purpose : uint64_t { kShuffle, kNeighbours, kNegatives };

// The links take less room than the sorted seeds and the frontier, which come after them.
void ReadLinks(Scanner& scanner, const Graph& graph, const BatchSpec& spec,
               std::span<Batch> batches, std::span<const std::span<uint64_t>> chosen) {
  const DatasetInfo& info = graph.info();
  const uint64_t link_bytes = uint64_t{3} * spec.seed_bytes;
  std::vector<Buffer> links;
  std::vector<RowList> lists;
  for (const std::span<uint64_t> some : chosen)
    lists.push_back(
        {some,
         links.emplace_back(scanner.resources().memory.Allocate(some.size() * link_bytes, "seeds"))
             .data()});
  GatherRows(scanner, *spec.seeds, link_bytes, link_bytes, lists);
  scanner.resources().pool.ParallelFor(batches.size(), [&](size_t b, int) {
    Batch& batch = batches[b];
    const size_t count = chosen[b].size();
    batch.seeds.labels =
        scanner.resources().memory.AllocateArray<std::byte>(count * sizeof(uint32_t), "labels");
    const auto value = [&](size_t i) {
      return spec.seed_bytes == sizeof(uint32_t) ? static_cast<const uint32_t*>(lists[b].out)[i]
                                                 : static_cast<const uint64_t*>(lists[b].out)[i];
    };
    for (size_t i = 0; i < count; ++i) {
      batch.seeds.nodes[i] = value(3 * i);
      reinterpret_cast<uint32_t*>(batch.seeds.labels.data())[i] = value((3 * i) + 1);
      batch.seeds.nodes[count + i] = value((3 * i) + 2);
    }
    RandomStream random(spec.key.With(kNegatives).With(batch.index));
    if (spec.order != nullptr) return DrawNegativesInParts(spec, random, batch);
    Side side = batch.index % 2 == 0 ? Side::kSrc : Side::kDst;
    for (NodeId& node : batch.seeds.nodes.span().subspan(2 * count)) {
      side = Opposite(side);
      node = spec.sides == nullptr ? random.Below(info.nodes)
                                   : spec.sides->NodeAt(side, random.Below(spec.sides->size(side)));
    }
  });
}

}  // namespace

RandomKey HopKey(const BatchSpec& spec, uint64_t index, size_t hop) {
  return spec.key.With(kNeighbours)
      .With(spec.draws_by_step ? index / spec.shares : index)
      .With(hop);
}

void ChooseSeeds(Scanner& scanner, const Graph& graph, const BatchSpec& spec,
                 std::span<Batch> batches) {
  const RandomPermutation order(spec.chosen.size(), spec.key.With(kShuffle));
  std::vector<std::span<uint64_t>> lists(batches.size());
  scanner.resources().pool.ParallelFor(batches.size(), [&](size_t i, int) {
    const uint64_t first = spec.SeedsOf(batches[i].index).begin;
    const uint64_t count = spec.SeedsOf(batches[i].index).size();
    batches[i].seeds.nodes =
        scanner.resources().memory.AllocateArray<NodeId>(spec.SeedCount(batches[i].index), "seeds");
    lists[i] = batches[i].seeds.nodes.span().first(count);
    for (uint64_t j = 0; j < count; ++j) {
      lists[i][j] = spec.order != nullptr
                        ? spec.order->ExampleAt(first + j)
                        : spec.chosen.begin + (spec.shuffle ? order(first + j) : first + j);
    }
    SortKeys(lists[i]);
    for (size_t j = 0; !spec.listed.empty() && j < count; ++j)
      lists[i][j] = spec.listed[lists[i][j]];
  });
  if (spec.negatives > 0) {
    ReadLinks(scanner, graph, spec, batches, lists);
  } else if (spec.seeds != nullptr) {
    GatherInPlace(scanner, *spec.seeds, spec.seed_bytes, graph.info().nodes, lists);
  }
}

void StartFrontier(BufferManager& memory, Batch& batch) {
  const auto sorted = memory.AllocateArray<NodeId>(batch.seeds.nodes.size(), "seeds");
  std::ranges::copy(batch.seeds.nodes, sorted.begin());
  SortKeys(sorted.span());
  const size_t distinct = std::unique(sorted.begin(), sorted.end()) - sorted.begin();
  batch.frontier = memory.AllocateArray<NodeId>(distinct, "seeds");
  std::copy_n(sorted.begin(), distinct, batch.frontier.begin());
  batch.seeds.rows = memory.AllocateArray<uint32_t>(batch.seeds.nodes.size(), "seeds");
  std::ranges::transform(batch.seeds.nodes, batch.seeds.rows.begin(), [&](NodeId seed) {
    return std::ranges::lower_bound(batch.frontier, seed) - batch.frontier.begin();
  });
}

void ReadSeedLabels(Scanner& scanner, const Graph& graph, std::span<Batch> batches) {
  const BlockFile& file = graph.labels().file();
  const DatasetInfo& info = graph.info();
  std::vector<RowList> lists;
  for (Batch& batch : batches) {
    batch.seeds.labels = scanner.resources().memory.AllocateArray<std::byte>(
        batch.frontier.size() * LabelBytes(info), "labels");
    lists.push_back({batch.frontier.span(), batch.seeds.labels.data()});
  }
  GatherRows(scanner, file, LabelBytes(info), LabelBytes(info), lists);
  if (info.label_kind != LabelKind::kClass) return;
  for (const RowList& list : lists) {
    for (const int32_t label : std::span(static_cast<int32_t*>(list.out), list.keys.size())) {
      if (label != kUnlabelled && static_cast<uint32_t>(label) >= info.classes)
        FailOutOfRange(file);
    }
  }
}

std::vector<Batch> StartBatches(Scanner& scanner, const Graph& graph, const BatchSpec& spec,
                                std::span<const uint64_t> indices) {
  const Resources& resources = scanner.resources();
  std::vector<Batch> batches(indices.size());
  for (size_t i = 0; i < batches.size(); ++i) batches[i].index = indices[i];
  ChooseSeeds(scanner, graph, spec, batches);
  resources.pool.ParallelFor(batches.size(),
                             [&](size_t i, int) { StartFrontier(resources.memory, batches[i]); });
  if (spec.labels) ReadSeedLabels(scanner, graph, batches);
  return batches;
}

}  // namespace sluice

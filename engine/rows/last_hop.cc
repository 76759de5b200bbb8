#include "engine/rows/last_hop.h"

#include <algorithm>

#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

// Calls visit(i, place) for sorted key i, unless it is a root's. Each destination meets its edges
// in the order that it has them, which finds their places.
template <typename Visit>
void ForPlaces(BufferManager& memory, const SampledBatch& sample, std::span<const uint64_t> keys,
               EdgeKeys edge_keys, const Visit& visit) {
  const auto next = memory.AllocateArray<uint32_t>(sample.normalisers.size(), "sampled edges");
  std::copy_n(sample.indptr.begin(), next.size(), next.begin());
  for (size_t i = 0; i < keys.size(); ++i) {
    const Target target = edge_keys.TargetOf(keys[i]);
    if (!target.root()) visit(i, next[target.destination()]++);
  }
}

void Weigh(Scanner& scanner, std::span<const Batch> batches, const BlockFile* norms,
           EdgeKeys edge_keys, std::span<SortedEdges> sorted) {
  const Resources& resources = scanner.resources();
  std::vector<RowList> lists;
  for (SortedEdges& some : sorted) {
    some.edge_weights = resources.memory.AllocateArray<float>(some.keys.size(), "sampled edges");
    lists.push_back({some.keys, some.edge_weights.data(), edge_keys.shift()});
  }
  if (norms != nullptr) GatherRows(scanner, *norms, sizeof(float), sizeof(float), lists);
  resources.pool.ParallelFor(batches.size(), [&](size_t b, int) {
    const SampledBatch& sample = batches[b].sample;
    if (norms == nullptr) std::ranges::fill(sorted[b].edge_weights, 1.0F);
    ForPlaces(resources.memory, sample, sorted[b].keys, edge_keys, [&](size_t i, size_t place) {
      sorted[b].edge_weights[i] *= sample.edge_weights[place];
    });
  });
}

}  // namespace

std::vector<SortedEdges> SortLastHop(Scanner& scanner, std::span<Batch> batches,
                                     const BatchSpec& spec, EdgeKeys edge_keys,
                                     std::optional<uint64_t> copy_below) {
  const Resources& resources = scanner.resources();
  std::vector<SortedEdges> sorted(batches.size());
  resources.pool.ParallelFor(batches.size(), [&](size_t i, int) {
    SortedEdges& edges = sorted[i];
    edges.keys = batches[i].sample.keys();
    if (copy_below) {
      edges.storage = resources.memory.AllocateArray<uint64_t>(edges.keys.size(), "sampled edges");
      const auto wanted = [&](uint64_t key) { return edge_keys.SourceOf(key) < *copy_below; };
      edges.keys = {edges.storage.begin(),
                    std::ranges::copy_if(edges.keys, edges.storage.begin(), wanted).out};
    }
    SortKeys(edges.keys);
    if (!copy_below) batches[i].input_rows = edge_keys.CountSources(edges.keys);
  });
  if (spec.hops.back().aggregation.has_edge_weights())
    Weigh(scanner, batches, spec.norms, edge_keys, sorted);
  return sorted;
}

void CompleteEdgeWeights(Scanner& scanner, std::span<Batch> batches, const BatchSpec& spec,
                         EdgeKeys edge_keys) {
  if (!spec.hops.back().aggregation.has_norms()) return;
  const Resources& resources = scanner.resources();
  const auto sorted = SortLastHop(scanner, batches, spec, edge_keys, UINT64_MAX);
  resources.pool.ParallelFor(batches.size(), [&](size_t b, int) {
    const SampledBatch& sample = batches[b].sample;
    ForPlaces(resources.memory, sample, sorted[b].keys, edge_keys, [&](size_t i, size_t place) {
      sample.edge_weights[place] = sorted[b].edge_weights[i];
    });
  });
}

void AllocateInput(BufferManager& memory, const Accumulators& layout, Batch& batch) {
  batch.input = layout;
  batch.input.rows = batch.sample.normalisers.size();
  batch.storage = memory.Allocate(batch.input.rows * layout.row_bytes(), "a batch's input");
  batch.input.data = batch.storage.data();
}

RowRequest RequestFor(const Batch& batch, std::span<const uint64_t> keys,
                      const Array<float>& edge_weights) {
  return {keys, batch.input, edge_weights.data(), edge_weights.size() > 0 ? 1U : 0U};
}

void DropLastHop(SampledBatch& sample) {
  sample.key_storage = {};
  sample.key_count = 0;
  sample.indptr = {};
  sample.edge_weights = {};
}

}  // namespace sluice

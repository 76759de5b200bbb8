#include "engine/rows/last_hop.h"

#include <algorithm>

#include "engine/sample/norms.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

// Calls visit(i, place) for each sorted key i that is not a root's, where `place` is that edge's
// index by destination. Sorting keeps the order of one destination's edges, which finds the places.
template <typename Visit>
void ForPlaces(BufferManager& memory, const BatchInput& input, const SortedEdges& sorted,
               EdgeKeys edge_keys, const Visit& visit) {
  const auto next = memory.AllocateArray<uint32_t>(input.destinations(), "sampled edges");
  std::copy_n(input.indptr.begin(), next.size(), next.begin());
  for (size_t i = 0; i < sorted.keys.size(); ++i) {
    const Target target = edge_keys.TargetOf(sorted.keys[i]);
    if (!target.root()) visit(i, next[target.destination()]++);
  }
}

// Sorts the keys that keys_of(i) gives for batch i, and finds their weights.
template <typename KeysOf>
std::vector<SortedEdges> SortAndWeigh(Scanner& scanner, const Graph& graph, const HopSpec& hop,
                                      std::span<const Batch> batches, const KeysOf& keys_of) {
  const Resources& resources = scanner.resources();
  const EdgeKeys edge_keys(graph.info().nodes);
  std::vector<SortedEdges> sorted(batches.size());
  resources.pool.ParallelFor(batches.size(), [&](size_t i, int) {
    sorted[i].keys = keys_of(i);
    SortKeys(resources.pool, sorted[i].keys.span(), resources.pool.PiecesFor(batches.size()));
  });
  if (!hop.aggregation.has_edge_weights()) return sorted;
  std::vector<RowList> lists;
  for (SortedEdges& some : sorted) {
    some.edge_weights = resources.memory.AllocateArray<float>(some.keys.size(), "sampled edges");
    lists.push_back({some.keys.span(), some.edge_weights.data(), edge_keys.shift()});
  }
  const bool norms = hop.aggregation.has_norms();
  if (norms)
    GatherRows(scanner, graph.node_column(kNormsColumn).file(), sizeof(float), sizeof(float),
               lists);
  resources.pool.ParallelFor(batches.size(), [&](size_t b, int) {
    const BatchInput& input = batches[b].input();
    if (!norms) std::ranges::fill(sorted[b].edge_weights, 1.0F);
    ForPlaces(resources.memory, input, sorted[b], edge_keys, [&](size_t i, size_t place) {
      sorted[b].edge_weights[i] *= input.edge_weights[place];
    });
  });
  return sorted;
}

}  // namespace

void SortBySource(Scanner& scanner, const Graph& graph, const HopSpec& hop,
                  std::span<Batch> batches) {
  std::vector<SortedEdges> sorted = SortAndWeigh(
      scanner, graph, hop, batches, [&](size_t i) { return std::move(batches[i].input().keys); });
  scanner.resources().pool.ParallelFor(batches.size(), [&](size_t i, int) {
    BatchInput& input = batches[i].input();
    input.DropEdges();
    input.keys = std::move(sorted[i].keys);
    input.edge_weights = std::move(sorted[i].edge_weights);
    input.distinct_rows = EdgeKeys(graph.info().nodes).CountSources(input.keys.span());
  });
}

std::vector<SortedEdges> CopyBySource(Scanner& scanner, const Graph& graph, const HopSpec& hop,
                                      std::span<const Batch> batches, NodeId end) {
  const EdgeKeys edge_keys(graph.info().nodes);
  return SortAndWeigh(scanner, graph, hop, batches, [&](size_t i) {
    const BatchArray<uint64_t>& all = batches[i].input().keys;
    BatchArray<uint64_t> keys =
        scanner.resources().memory.AllocateArray<uint64_t>(all.size(), "sampled edges");
    const auto wanted = [&](uint64_t key) { return edge_keys.SourceOf(key) < end; };
    keys.Truncate(std::ranges::copy_if(all, keys.begin(), wanted).out - keys.begin());
    return keys;
  });
}

void ApplyNorms(Scanner& scanner, const Graph& graph, const HopSpec& hop,
                std::span<Batch> batches) {
  if (!hop.aggregation.has_norms()) return;
  const Resources& resources = scanner.resources();
  const auto sorted = CopyBySource(scanner, graph, hop, batches, graph.info().nodes);
  resources.pool.ParallelFor(batches.size(), [&](size_t b, int) {
    const BatchInput& input = batches[b].input();
    ForPlaces(
        resources.memory, input, sorted[b], EdgeKeys(graph.info().nodes),
        [&](size_t i, size_t place) { input.edge_weights[place] = sorted[b].edge_weights[i]; });
  });
}

std::vector<RowRequest> RequestsFor(std::span<const Batch> batches) {
  std::vector<RowRequest> requests;
  for (const Batch& batch : batches)
    requests.push_back(
        RequestFor(batch.input().keys, batch.input().edge_weights, batch.input().sums));
  return requests;
}

}  // namespace sluice

// Puts the last hop of some batches in the order of the rows on disk. Each call reads the norms, if
// the hop has those, once for all the batches.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/batch/batch.h"
#include "engine/batch/hop_spec.h"
#include "engine/rows/row_pass.h"

namespace sluice {

// Some of a batch's last edges by source. The weights include their sources' norms.
struct SortedEdges {
  BatchArray<uint64_t> keys;
  BatchArray<float> edge_weights;  // One for each key, or empty if all are 1.
};

// Makes each batch's own keys and weights as in SortedEdges, and counts its distinct rows.
void SortBySource(Scanner& scanner, const Graph& graph, const HopSpec& hop,
                  std::span<Batch> batches);

// Returns the edges from the nodes below `end`, and leaves the batches as they are.
std::vector<SortedEdges> CopyBySource(Scanner& scanner, const Graph& graph, const HopSpec& hop,
                                      std::span<const Batch> batches, NodeId end);

// Multiplies the batches' weights by their sources' norms, and leaves the edges by destination.
void ApplyNorms(Scanner& scanner, const Graph& graph, const HopSpec& hop, std::span<Batch> batches);

// The request that adds the rows of sorted edges into `sums`.
inline RowRequest RequestFor(const BatchArray<uint64_t>& keys,
                             const BatchArray<float>& edge_weights, const Accumulators& sums) {
  return {keys.span(), sums, edge_weights.data(), edge_weights.empty() ? 0U : 1U};
}

// A request for each batch. The batches are sorted by source, and have their sums allocated.
std::vector<RowRequest> RequestsFor(std::span<const Batch> batches);

}  // namespace sluice

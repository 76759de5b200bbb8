// Readying the last hop of some batches for the rows that it wants.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/batch/batch.h"
#include "engine/rows/row_pass.h"

namespace sluice {

// One batch's edges in the order of their sources, with their whole factors if they have any.
struct SortedEdges {
  Array<uint64_t> storage;
  std::span<uint64_t> keys;
  Array<float> edge_weights;
};

// Sorts the batches' own keys, and counts their input rows. With `copy_below` it leaves those, and
// sorts a copy of the edges from the nodes below that.
std::vector<SortedEdges> SortLastHop(Scanner& scanner, std::span<Batch> batches,
                                     const BatchSpec& spec, EdgeKeys edge_keys,
                                     std::optional<uint64_t> copy_below = {});

// Multiplies the batches' own factors by their sources' norms, if the spec has those.
void CompleteEdgeWeights(Scanner& scanner, std::span<Batch> batches, const BatchSpec& spec,
                         EdgeKeys edge_keys);

void AllocateInput(BufferManager& memory, const Accumulators& layout, Batch& batch);
// For a batch whose input is allocated.
RowRequest RequestFor(const Batch& batch, std::span<const uint64_t> keys,
                      const Array<float>& edge_weights);
// Once the input is whole.
void DropLastHop(SampledBatch& sample);

}  // namespace sluice

// The seeds of batches, and their labels. Each call reads its file once for all the batches.
#pragma once

#include <span>
#include <vector>

#include "engine/batch/batch.h"
#include "engine/batch/batch_spec.h"
#include "storage/scan/scanner.h"

namespace sluice {

// The key of one hop of one batch. A node's sample is a function of this key and of the node.
RandomKey HopKey(const BatchSpec& spec, uint64_t index, size_t hop);

// Sets seeds.nodes in batches that have their indices. For links it sets seeds.labels too.
void ChooseSeeds(Scanner& scanner, const Graph& graph, const BatchSpec& spec,
                 std::span<Batch> batches);

// Makes the distinct seeds the frontier, and sets seeds.rows.
void StartFrontier(BufferManager& memory, Batch& batch);

// Sets seeds.labels in batches whose frontier is their seeds.
void ReadSeedLabels(Scanner& scanner, const Graph& graph, std::span<Batch> batches);

// Does all three, as far as the spec asks, for new batches that have these indices.
std::vector<Batch> StartBatches(Scanner& scanner, const Graph& graph, const BatchSpec& spec,
                                std::span<const uint64_t> indices);

// The links of a batch that has its seeds, or 0 for a batch of nodes.
inline size_t LinkCount(const BatchSpec& spec, const Batch& batch) {
  return spec.negatives == 0 ? 0 : (batch.seeds.nodes.size() - spec.negatives) / 2;
}

}  // namespace sluice

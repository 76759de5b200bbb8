// Aggregation from a table that is in memory. It gives exactly the sums that RowAdder would.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/kernels/block.h"
#include "engine/kernels/edge_key.h"

namespace sluice {

struct PullJob {
  const std::byte* table;  // Row-major, with into.dim columns.
  FeatureType type;        // Not one that RoundsRows would round.
  EdgeKeys edge_keys;
  std::span<const uint64_t> neighbours;  // By destination, then by source.
  std::span<const uint64_t> roots;       // One for each destination to fill, in order.
  Accumulators into;
};

void PullRows(const PullJob& job);

// Writes `values` as bf16, rounded exactly as RowAdder rounds them.
void RoundValues(std::span<const float> values, std::byte* out);

}  // namespace sluice

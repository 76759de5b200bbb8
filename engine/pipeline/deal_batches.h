#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/batch/batch_spec.h"

namespace sluice {

// Takes up to `most` batches for each share from the start of `positions`, dealing them in turn.
// Returns the indices of each share that gets any.
inline std::vector<std::vector<uint64_t>> DealBatches(const BatchSpec& spec, Range& positions,
                                                      size_t shares, uint64_t most) {
  const uint64_t count = std::min(positions.size(), shares * most);
  std::vector<std::vector<uint64_t>> indices(std::min(shares, count));
  for (uint64_t i = 0; i < count; ++i)
    indices[i % shares].push_back(spec.IndexAt(positions.begin++));
  return indices;
}

}  // namespace sluice

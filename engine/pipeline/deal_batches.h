#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/batch/batch_spec.h"

namespace sluice {

// Takes up to `most` batches for each device from the start of `positions`, dealing them in turn.
// Returns the indices of each device that gets any.
inline std::vector<std::vector<uint64_t>> DealBatches(const BatchSpec& spec, Range& positions,
                                                      size_t devices, uint64_t most) {
  const uint64_t count = std::min(positions.size(), devices * most);
  std::vector<std::vector<uint64_t>> indices(std::min(devices, count));
  for (uint64_t i = 0; i < count; ++i)
    indices[i % devices].push_back(spec.IndexAt(positions.begin++));
  return indices;
}

}  // namespace sluice

// Arithmetic that the planners of loaders share.
#pragma once

#include <cmath>
#include <cstdint>

#include "storage/scan/scanner.h"

namespace sluice {

// A device that could keep less than this share of the rows keeps none.
inline constexpr uint64_t kLeastKeptShare = 16;

inline double Real(uint64_t count) { return static_cast<double>(count); }

// What caching the whole of a file costs the budget.
inline uint64_t CacheCharge(uint64_t file_bytes) {
  const uint64_t padded = RoundUp(file_bytes, kBlockBytes);
  return RoundDown(padded, kChunkBytes) + BufferManager::Charge(padded % kChunkBytes);
}

// Two uses share `bytes`, and each reads its weight divided by its share. The total is least when
// the shares go by the square roots of the weights. Returns the first share.
inline uint64_t FirstShare(uint64_t bytes, double first_weight, double second_weight) {
  return static_cast<uint64_t>(static_cast<double>(bytes) /
                               (1 + std::sqrt(second_weight / first_weight)));
}

}  // namespace sluice

// Divides the budget among a sampled job's compute, its reads, its window and the cache.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "engine/kernels/block.h"
#include "engine/sample/bounds.h"
#include "sluice/train.h"
#include "storage/format/stored_dataset.h"
#include "storage/scan/scanner.h"

namespace sluice {

inline constexpr uint64_t kMaxWindowBatches = 1024;

struct SampledJob {
  std::vector<HopBound> hops;
  Precision precision = Precision::kFp32;
  uint64_t batches = 0;  // In an epoch.
  uint32_t epochs = 1;
  uint64_t compute_bytes = 0;  // What the consumer of the batches has yet to allocate, at most.
  uint64_t seed_file_bytes = 0;
  uint32_t batch_size = 0;  // For the error message.
};

struct LoaderPlan {
  Accumulators::Roots roots = Accumulators::Roots::kF32;
  bool resident = false;  // The features are kept in memory.
  ScanShape scan;
  Caching caching = Caching::kNever;
  uint64_t lookahead = 1;     // Batches whose inner hops are sampled together.
  uint64_t window_bytes = 0;  // For all batches past their inner hops, until they are consumed.
  Plan summary;
};

// What a batch takes from LoaderPlan::window_bytes, in the order that it needs them.
struct BatchCost {
  BatchCost(uint64_t inner_bytes, const HopBound& last_hop, uint32_t feature_dim,
            Accumulators::Roots roots);

  uint64_t total() const { return inner + last_hop + rows; }

  uint64_t inner;     // Its inner hops.
  uint64_t last_hop;  // Given back once its rows are gathered.
  uint64_t rows;      // Its accumulators.
};

// Throws kBudget, with the smallest budget that would do, if one batch at a time does not fit.
LoaderPlan PlanLoader(const Resources& resources, const StoredDataset& dataset,
                      const SampledJob& job);

}  // namespace sluice

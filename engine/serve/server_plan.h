#pragma once

#include <cstdint>

#include "engine/serve/row_service.h"

namespace sluice {

// How a server divides its budget. All its connections' memory is set aside, so no number of
// clients can take it past the limit.
struct ServerPlan {
  // The shard has `rows` rows, and one held part takes `part_bytes`. Throws kBudget.
  ServerPlan(const Resources& resources, const Graph& dataset, const ServeOptions& options,
             uint64_t rows, uint64_t part_bytes);

  uint64_t minimum_memory = 0;
  uint64_t connection_bytes = 0;  // Memory for all connections, outside the buffer manager.
  RowService::Shape calls;
  size_t scanners = 1;
  ScanShape scan;
  Caching caching = Caching::kNever;
  uint64_t kept_rows = 0;       // Rows that stay in memory.
  uint64_t sampling_bytes = 0;  // Memory for the batches that are being sampled or sent.
  size_t parts = 0;             // Parts that are held at once.
};

}  // namespace sluice

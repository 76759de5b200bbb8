// One pass over a column that serves many batches: each row is added into every accumulator
// that wants it while its chunk goes by, and is never stored.
#pragma once

#include <cstdint>
#include <span>

#include "engine/kernels/edge_key.h"
#include "sluice/train.h"
#include "storage/dataset/graph.h"
#include "storage/scan/scanner.h"

namespace sluice {

// The rows that one batch wants, and where they go.
struct RowRequest {
  std::span<const uint64_t> keys;       // Sorted EdgeKeys.
  Accumulators into;                    // Requests may share sums if their destinations differ.
  const float* edge_weights = nullptr;  // Optional: `groups` for each key. See RowAdder.
  uint32_t groups = 0;                  // Weights for each key.
};

// A thread's share of one request.
struct RowShare {
  RowRequest rest;  // The keys whose rows have not yet come in full.
  Range destinations;
};

// With too few requests to keep every thread busy, threads split each by destination.
std::vector<RowShare> SharesFor(std::span<const RowRequest> requests, size_t threads);

struct PassOptions {
  bool whole = false;     // Every row is wanted, and none is worth caching.
  Scanner::Visitor also;  // If given, it sees each piece of the column after that has been added.
};

// Every sum receives its rows in ascending order of node, whatever the reads or the threads. The
// pass is timed in `profile`, and unless it is `whole` it is counted there as a window.
void AggregateRows(Scanner& scanner, const Column& column, EdgeKeys edge_keys,
                   std::span<const RowRequest> requests, Profile& profile,
                   const PassOptions& options = {});

}  // namespace sluice

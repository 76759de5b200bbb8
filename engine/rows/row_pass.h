// One pass over a table of rows that serves many batches: each row is added into every accumulator
// that wants it while its chunk goes by, and is never stored.
#pragma once

#include <cstdint>
#include <span>

#include "engine/kernels/edge_key.h"
#include "sluice/train.h"
#include "storage/dataset/graph.h"
#include "storage/scan/scanner.h"

namespace sluice {

// A row-major matrix on disk, with a row for each node.
struct RowTable {
  // It has no file if the folder lacks them.
  static RowTable FeaturesOf(const Graph& dataset);

  uint64_t row_bytes() const { return uint64_t{dim} * ElementBytes(type); }

  const BlockFile* file = nullptr;
  uint32_t dim = 0;
  FeatureType type = FeatureType::kF32;
  bool once = false;  // All of it is wanted, and none is worth caching.
};

struct RowRequest {
  std::span<const uint64_t> keys;       // Sorted EdgeKeys.
  Accumulators into;                    // Requests may share these if their destinations differ.
  const float* edge_weights = nullptr;  // Optional: `groups` for each key. See RowAdder.
  uint32_t groups = 0;
};

// A thread's share of one request.
struct RowShare {
  RowRequest rest;  // The keys whose rows have not yet come in full.
  Range destinations;
};

// With too few requests to keep every thread busy, threads split each by destination.
std::vector<RowShare> SharesFor(std::span<const RowRequest> requests, size_t threads);

// Every accumulator receives its rows in ascending node order, whatever the read plan or the
// threads. Adds the pass to the gather and window figures of `profile`. `also` sees the pieces.
void AggregateRows(Scanner& scanner, const RowTable& table, EdgeKeys edge_keys,
                   std::span<const RowRequest> requests, Profile& profile,
                   const Scanner::Visitor& also = {});

}  // namespace sluice

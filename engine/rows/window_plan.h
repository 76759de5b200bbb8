// How a loader spends the memory of its windows. A *window* is the run of batches that are sampled
// together through their last hop, and then get their rows together. pipeline/plan.h makes these.
#pragma once

#include <cstdint>

#include "engine/batch/batch.h"
#include "engine/batch/bounds.h"

namespace sluice {

inline constexpr uint64_t kMaxWindowBatches = 1024;

struct WindowPlan {
  // The number of batches that are sure to fit in `bytes`.
  uint64_t capacity() const { return bytes / batch_bytes; }
  // Has the devices keep the rows from `row` on, of a graph of that many nodes.
  void KeepFrom(uint64_t row, uint64_t nodes) {
    first_kept_row = row;
    passes = row > 0;
    pulls = row < nodes;
  }

  Accumulators input;  // The layout of a batch's sums.
  // The rows before this one come from a RowSource, and the devices keep the rest.
  uint64_t first_kept_row = 0;
  bool passes = true;  // Some rows come from a RowSource.
  bool pulls = false;  // Some rows are kept on the devices.
  // All rows are kept on the host, and a batch's sums are never stored: the first layer adds up
  // each as it needs it. That is done twice in a step, so it is for budgets with room for no more.
  bool defers_sums = false;

  uint64_t bytes = 0;        // For all batches past their inner hops, until they are consumed.
  uint64_t batch_bytes = 0;  // The most of `bytes` that one batch takes.
  uint64_t extra_bytes = 0;  // The share of `batch_bytes` that a sampler or source has asked for.
  uint64_t inner_bytes = 0;  // The most that Batch::Charge() is after the inner hops.
  uint64_t frontier = 0;     // The most nodes in the frontier after the inner hops.

  size_t group = 1;           // Batches that are consumed together, dealt to the devices.
  uint64_t lookahead = 1;     // Batches whose inner hops are sampled together.
  uint64_t most_batches = 0;  // Batches in one window. A multiple of `group`.
  bool fixed = false;         // Every window has `most_batches`, whatever their sizes.
  bool overlaps = true;       // A window may be made while the one before it is in use.
};

// The bytes that one batch takes from WindowPlan::bytes, in the order that it needs them.
struct BatchCost {
  // For a batch whose inner hops take `inner_bytes`.
  BatchCost(uint64_t inner_bytes, const HopBound& hop, const WindowPlan& plan);

  uint64_t total() const { return inner + last_hop + sums; }

  uint64_t inner;     // Its seeds and blocks.
  uint64_t last_hop;  // Its last hop's edges. Free again once the sums are complete.
  uint64_t sums;      // Its sums, if they are made on the host.
};

}  // namespace sluice

#pragma once

#include <cstdint>

#include "engine/batch/batch.h"
#include "engine/batch/typed_spec.h"

namespace sluice {

// The most budget that one typed batch takes at each stage of its making, in bytes.
struct TypedFootprint {
  TypedFootprint(const Graph& graph, const TypedSampling& sampling, const TypedBounds& bounds,
                 uint64_t label_bytes);

  // The most that the batch takes from its last hop on, and the most once it is complete.
  uint64_t peak() const { return inner + last_hop_peak + last_hop_scratch + rows; }
  uint64_t complete() const { return inner + last_hop + rows; }

  uint64_t seeds_peak = 0;     // The most that it holds before its first hop.
  uint64_t inner = 0;          // What it holds once it is ready for its last hop.
  uint64_t inner_peak = 0;     // The most that it holds on the way there.
  uint64_t last_hop = 0;       // What its last hop adds.
  uint64_t last_hop_peak = 0;  // The most that its last hop adds on the way.
  uint64_t rows = 0;           // What its cells and ages add.
  // A thread takes these too, but for one batch at a time.
  uint64_t inner_scratch = 0;
  uint64_t last_hop_scratch = 0;
};

// What the cells and ages of a batch that is through its last hop will cost, in bytes.
uint64_t TypedRowsCharge(const Graph& graph, const TypedBatch& batch);

}  // namespace sluice

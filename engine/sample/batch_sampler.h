#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/batch/batch.h"

namespace sluice {

// Makes batches that have their seeds and edges, but no rows. Each hop reads the columns that it
// needs once, whatever the number of batches, so callers ask for as many as they have memory for.
//
// The work is in two calls because the last hop is far larger than the others: many batches can
// share the reads of the inner hops, and then go through the last a few at a time.
class BatchSampler {
 public:
  virtual ~BatchSampler() = default;

  // Starts the batches at these positions. A batch that comes back with no frontier has nothing
  // sampled yet, and is planned for at its bound.
  virtual std::vector<Batch> SampleInnerHops(Range positions) = 0;
  // Completes batches that SampleInnerHops has started.
  virtual void SampleLastHop(std::span<Batch> batches) = 0;
};

}  // namespace sluice

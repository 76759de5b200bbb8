#pragma once

#include <cstdint>

#include "storage/base/keyed_random.h"

namespace sluice {

// Every random choice of a run comes from its seed through one of these.
struct RunKeys {
  explicit RunKeys(uint64_t seed) : root(seed) {}

  RandomKey Weights() const { return root.With(0); }
  RandomKey Batches(uint64_t epoch) const { return root.With(1).With(epoch); }
  RandomKey Dropout(uint64_t epoch, uint64_t batch) const {
    return root.With(2).With(epoch).With(batch);
  }
  // The key for evaluation. It is the same in every epoch, so that scores differ only by the
  // weights; and the same in `predict`.
  RandomKey Evaluation() const { return root.With(3); }
  RandomKey PartOrder(uint64_t epoch) const { return root.With(4).With(epoch); }
  RandomKey Table() const { return root.With(6); }
  RandomKey EdgeSplit() const { return root.With(7); }

  // The keys of one part. The first part's are the whole graph's, so one part trains as `exact`
  // does.
  RunKeys ForPart(uint32_t part) const {
    return part == 0 ? *this : RunKeys(root.With(5).With(part).bits());
  }

  RandomKey root;
};

}  // namespace sluice

#pragma once

#include <algorithm>
#include <utility>

#include "engine/sample/sampler.h"

namespace sluice {

// The batches at some positions, in order, through their inner hops. `count` are sampled at once.
class Lookahead {
 public:
  Lookahead(Sampler& sampler, Range positions, uint64_t count)
      : sampler_(sampler), unsampled_(positions), count_(count) {}

  bool done() const { return unsampled_.size() == 0 && ahead_.empty(); }

  const SampledBatch& Peek() {
    if (ahead_.empty()) {
      const uint64_t end = std::min(unsampled_.begin + count_, unsampled_.end);
      ahead_ = sampler_.SampleInnerHops({std::exchange(unsampled_.begin, end), end});
      std::ranges::reverse(ahead_);
    }
    return ahead_.back();
  }

  // After Peek.
  SampledBatch Take() {
    SampledBatch batch = std::move(ahead_.back());
    ahead_.pop_back();
    return batch;
  }

 private:
  Sampler& sampler_;
  Range unsampled_;
  uint64_t count_;
  std::vector<SampledBatch> ahead_;  // The next is at the back.
};

}  // namespace sluice

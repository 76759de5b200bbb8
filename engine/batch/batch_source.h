#pragma once

#include <stop_token>

#include "engine/batch/batch_queue.h"
#include "sluice/train.h"

namespace sluice {

// The loading thread's side of one pass through some batches.
class BatchSource {
 public:
  virtual ~BatchSource() = default;

  // Pushes them all, in order. Once `stop` is requested it soon throws.
  virtual void Run(BatchQueue& queue, const std::stop_token& stop, Profile& profile) = 0;
  // Called from the consuming thread.
  virtual void SetComputeSeconds(double /*for_one_batch*/) {}
};

}  // namespace sluice

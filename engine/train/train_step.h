// One step of data-parallel training: the task's loss, its gradient, an all-reduce and Adam.
#pragma once

#include <cstdint>
#include <span>

#include "engine/device/collectives.h"
#include "engine/nn/learner.h"
#include "engine/train/training_job.h"

namespace sluice {

// A step's loss, over all its batches on all ranks.
struct StepLoss {
  double sum = 0;
  double weight = 0;  // What `sum` is divided by to give the mean.
};

// Gives batch i to learner i; any further learners only take part in the update. With
// `collectives`, every rank calls it at once. It changes nothing if the loss has no weight, and
// throws kDiverged, before any update, if the loss is not finite.
StepLoss TrainStep(const TrainingJob& job, std::span<Learner* const> learners,
                   Collectives* collectives, std::span<const Batch> batches, const RunKeys& keys,
                   uint64_t epoch);

}  // namespace sluice

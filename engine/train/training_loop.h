// The one training loop. Each epoch, a strategy takes the job's batches through its learners and
// keeps those in step; then the task scores the weights, and a checkpoint is saved.
#pragma once

#include <optional>

#include "engine/train/training_strategy.h"

namespace sluice {

// The host memory that the loop and the job's task allocate outside their batches, in bytes.
uint64_t LoopFootprint(const TrainingJob& job);

// Creates or resumes the run of a job whose task has started, and takes it to its end. After an
// error that leaves a state worth saving, `saved` is the step that it saved.
TrainReport RunLoop(const TrainingJob& job, TrainingStrategy& strategy, bool resumes,
                    std::optional<uint64_t>& saved);

}  // namespace sluice

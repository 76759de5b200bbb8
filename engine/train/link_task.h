// Predicting links: each end of a training link is told apart from negatives, given the other end.
#pragma once

#include <memory>

#include "engine/train/training_job.h"

namespace sluice {

// `job` outlives the task.
std::unique_ptr<TrainingTask> MakeLinkTask(const TrainingJob& job);

}  // namespace sluice

// Predicting the labels of nodes: a class, several labels, or real values.
#pragma once

#include <memory>

#include "engine/train/training_job.h"

namespace sluice {

// `job` outlives the task. Throws kUsage for --class-weights that do not suit the labels.
std::unique_ptr<TrainingTask> MakeNodeTask(const TrainingJob& job);

}  // namespace sluice

// The epochs of a job on links in time, which an EventLearner takes on the host.
#pragma once

#include "engine/train/event_task.h"
#include "engine/train/training_strategy.h"

namespace sluice {

// The arguments outlive the strategy. Its plan covers the task's sorts and scores too.
std::unique_ptr<TrainingStrategy> PlanEventSteps(const TrainingJob& job, const EventTask& task);

}  // namespace sluice

#pragma once

#include <optional>

#include "engine/train/training_job.h"

namespace sluice {

// Plans the job both with `exact` and by mixed parts, and compares what they would read. Returns
// none if the data set has no parts, or the job has servers, learned inputs or relations.
std::optional<StrategyAdvice> AdviseStrategy(TrainingJob& job);

}  // namespace sluice

#pragma once

#include "engine/nn/objective.h"
#include "engine/train/training_job.h"

namespace sluice {

// What WarmWeights takes for a while.
uint64_t WarmWeightsFootprint(const TrainingJob& job);

// Copies to `weights` those of the run `init_from` that have the same name and fit. Feature
// columns, classes and relations go by their names, and the weights are adjusted to the data set's
// scales for features and to `scale` for real labels. Throws if that leaves a run with no table
// nothing.
void WarmWeights(const TrainingJob& job, const LabelScale& scale, const Parameters& weights);

}  // namespace sluice

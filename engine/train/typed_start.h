// How a run on a typed graph gets its encoders and, with --init-from, its first weights.
#pragma once

#include "engine/run/typed_run.h"
#include "engine/train/training_job.h"

namespace sluice {

// The model of the job. Its encoders are those of the run that it resumes, or of the run of
// --init-from, or else are fitted on what was known at the last training example's time. Every rank
// makes this call, and gets rank 0's encoders.
TypedRun StartTypedRun(const Resources& resources, const Graph& graph, const RunConfig& config,
                       bool resumes, Channel& ranks);

// Gives `weights` those of the run of --init-from, with classes matched by name. `scale` is that of
// the job's real labels.
void WarmTypedWeights(const TrainingJob& job, const LabelScale& scale, const Parameters& weights);

}  // namespace sluice

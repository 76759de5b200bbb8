// `predict` and `evaluate` for a run on links in time. Both compute on the CPU.
#pragma once

#include "engine/run/run_config.h"
#include "sluice/predict.h"

namespace sluice {

PredictReport PredictEvents(const Resources& resources, const RunConfig& config,
                            const PredictOptions& options);

EvaluateReport EvaluateEvents(const Resources& resources, const RunConfig& config,
                              const EvaluateOptions& options);

}  // namespace sluice

// Ranks a link run's held-out links again, with the vectors that it has saved.
#pragma once

#include "engine/device/devices.h"
#include "engine/run/run_config.h"
#include "sluice/predict.h"

namespace sluice {

EvaluateReport EvaluateLinks(const Resources& resources, RunConfig config,
                             const EvaluateOptions& options, const Devices& devices);

}  // namespace sluice

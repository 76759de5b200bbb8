// Scores a run's best weights on a split, with no training.
#pragma once

#include "engine/device/devices.h"
#include "sluice/predict.h"
#include "storage/resources.h"

namespace sluice {

EvaluateReport Evaluate(const Resources& resources, const Path& run, const EvaluateOptions& options,
                        const DeviceOpener& open_devices = OpenCpu);

}  // namespace sluice

// `predict` and `export` for a run on a typed data set.
#pragma once

#include "engine/device/devices.h"
#include "engine/run/run_config.h"
#include "sluice/predict.h"

namespace sluice {

PredictReport PredictTyped(const Resources& resources, const RunConfig& config,
                           const PredictOptions& options, const DeviceOpener& open_devices);

}  // namespace sluice

#pragma once

#include "engine/device/devices.h"
#include "sluice/predict.h"
#include "storage/resources.h"

namespace sluice {

PredictReport Predict(const Resources& resources, const Path& run, const PredictOptions& options,
                      const DeviceOpener& open_devices = OpenCpu);

}  // namespace sluice

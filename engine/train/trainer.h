#pragma once

#include "engine/device/devices.h"
#include "sluice/train.h"
#include "storage/resources.h"

namespace sluice {

TrainReport Train(const Resources& resources, const Path& dataset_folder,
                  const TrainOptions& options, const DeviceOpener& open_devices = OpenCpu);

}  // namespace sluice

#pragma once

#include "engine/device/devices.h"
#include "engine/run/process_group.h"
#include "sluice/train.h"
#include "storage/resources.h"

namespace sluice {

// With ranks, the monitor's stop must follow Ranks::failed too.
TrainReport Train(const Resources& resources, const Path& dataset, const TrainOptions& options,
                  const DeviceOpener& open_devices = OpenCpu, const ProcessGroup& group = {});

}  // namespace sluice

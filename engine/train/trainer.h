#pragma once

#include "engine/device/devices.h"
#include "net/ranks/ranks.h"
#include "sluice/train.h"
#include "storage/resources.h"

namespace sluice {

// The other machines of a job, and how to reach them.
struct Company {
  Ranks* ranks = nullptr;  // Null: it is alone.
  NetworkOptions network;
};

// With ranks, the monitor's stop must follow Ranks::failed too.
TrainReport Train(const Resources& resources, const Path& dataset, const TrainOptions& options,
                  const DeviceOpener& open_devices = OpenCpu, const Company& company = {});

}  // namespace sluice

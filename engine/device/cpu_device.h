#pragma once

#include <cstdint>
#include <memory>

#include "engine/device/device.h"
#include "storage/resources.h"

namespace sluice {

// With a `budget`, it takes that much from the host's at once and stays within it. With 0, it
// shares the host's.
std::unique_ptr<Device> OpenCpuDevice(const Resources& resources, uint64_t budget);

}  // namespace sluice

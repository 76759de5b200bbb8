#pragma once

#include <cstdint>
#include <memory>

#include "engine/device/device.h"
#include "storage/resources.h"

namespace sluice {

// Opens a device on the host's threads. It takes `budget` bytes from the host's budget at once and
// stays within them. With 0, it shares the host's budget.
std::unique_ptr<Device> OpenCpuDevice(const Resources& resources, uint64_t budget);

}  // namespace sluice

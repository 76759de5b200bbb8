// The devices of one job.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "engine/device/device.h"
#include "sluice/train.h"
#include "storage/resources.h"

namespace sluice {

using DeviceSpan = std::span<const std::unique_ptr<Device>>;

struct Devices {
  Device& first() const { return *list.front(); }
  // Writes the devices' names, peak memory and `context_bytes` to `profile`.
  void Record(const BufferManager& host, Profile& profile) const;

  std::vector<std::unique_ptr<Device>> list;
  uint64_t context_bytes = 0;  // Host memory that opening the devices took, outside any budget.
};

// Opens the `wanted` devices or, with none, the first GPU if there is one and else the CPU.
// `budget` is in bytes for each device; see EngineOptions::device_memory. Throws kUsage for a GPU
// that is not there.
Devices OpenDevices(const Resources& resources, std::span<const DeviceId> wanted, uint64_t budget);

// Chooses from `wanted` the device of the rank that is number `host_rank` on its machine. With none
// wanted, or only `cuda:0`, the ranks take the GPUs in turn.
std::vector<DeviceId> DeviceOfRank(std::span<const DeviceId> wanted, int host_rank);

using DeviceOpener = std::function<Devices(const Resources&)>;

// Opens one CPU device that shares the host's budget.
Devices OpenCpu(const Resources& resources);

}  // namespace sluice

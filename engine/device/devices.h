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
  // Fills in what the profile says of devices, but for the bytes uploaded.
  void Record(const BufferManager& host, Profile& profile) const;

  std::vector<std::unique_ptr<Device>> list;
  uint64_t context_bytes = 0;  // Of host memory, that opening them took outside any budget.
};

// With none wanted: the first GPU if there is one, else the CPU. `budget` is for each; see
// EngineOptions::device_memory. Throws kUsage for a GPU that is not there.
Devices OpenDevices(const Resources& resources, std::span<const DeviceId> wanted, uint64_t budget);

// The one of `wanted` for a rank that is that far down those of its host. With none wanted, or only
// `cuda:0`, the ranks take the GPUs in turn.
std::vector<DeviceId> DeviceOfRank(std::span<const DeviceId> wanted, int host_rank);

using DeviceOpener = std::function<Devices(const Resources&)>;

// One CPU that shares the host's budget.
Devices OpenCpu(const Resources& resources);

}  // namespace sluice

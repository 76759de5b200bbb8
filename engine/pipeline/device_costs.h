// What the planners of devices that sample for themselves share.
#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/device/devices.h"
#include "engine/device/uploader.h"
#include "engine/pipeline/memory_shares.h"
#include "engine/pipeline/plan.h"
#include "sluice/runtime.h"

namespace sluice {

// With everything on the device, the host reads the counts as seldom as it does the losses.
inline constexpr uint64_t kResidentLookahead = 64;

// Rough speeds, which have only to rank plans. The last two are of one core.
inline constexpr double kDiskBytesPerSecond = 3e9;
inline constexpr double kStagedBytesPerSecond = 10e9;
inline constexpr double kAddedBytesPerSecond = 3.5e9;
inline constexpr double kSampledKeysPerSecond = 17e6;

// What is left of `from` bytes, if anything.
inline uint64_t Less(uint64_t from, uint64_t taken) { return from - std::min(from, taken); }

// The bytes that are free on the device that has the fewest.
inline uint64_t LeastAvailable(DeviceSpan devices) {
  uint64_t least = UINT64_MAX;
  for (const auto& device : devices) least = std::min(least, device->memory().available());
  return least;
}

// The seconds that one pass of `bytes` to a device takes, if the host has cached that many of them.
inline double PagingSeconds(uint64_t bytes, uint64_t cached) {
  return (Real(cached) / kStagedBytesPerSecond) + (Real(bytes - cached) / kDiskBytesPerSecond);
}

// The most bytes that one slab should take of a device's `room`.
inline uint64_t SlabShareOf(uint64_t room) {
  constexpr uint64_t kSlabShare = 32;
  return std::min(room / kSlabShare, GiB(1));
}

// The size of a slab on a device that has `room` bytes, for paged columns of up to `column_bytes`
// whose rows have up to `row_bytes`.
inline uint64_t SlabBytesFor(uint64_t room, uint64_t column_bytes, uint64_t row_bytes) {
  return std::min(column_bytes, std::max({SlabShareOf(room), KiB(64), row_bytes}));
}

// The host bytes that are left for seeds and for the cache, once the job has taken `job_bytes`.
inline uint64_t HostRoom(const Resources& resources, DeviceSpan devices, const LoaderPlan& host,
                         uint64_t job_bytes) {
  return Less(
      resources.memory.available(),
      job_bytes + host.scan.Footprint() + (devices.size() * Uploader::Footprint(*devices.front())));
}

// One way to divide a device's memory, and what it is estimated to cost.
struct DeviceChoice {
  DevicePlan device;
  uint64_t window = 0;  // The batches that are sure to fit in a device's window.
  uint64_t spare = 0;   // The bytes that are left on each device.
  double seconds = 0;   // The estimated time for each batch.
  bool cached = true;   // Whether the host's cache has room for all that is paged.
};

}  // namespace sluice

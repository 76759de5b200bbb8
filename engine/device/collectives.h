#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "engine/device/devices.h"

namespace sluice {

// What the devices of one process do together.
class Collectives {
 public:
  // Of the host's budget.
  static constexpr uint64_t kFootprint = KiB(512);

  // NCCL if all are GPUs. Otherwise values go through the host, and are added in device order.
  static std::unique_ptr<Collectives> Open(BufferManager& host, DeviceSpan devices);

  virtual ~Collectives() = default;

  // Leaves the sum, the same to the bit, in the `count` floats of each device. It takes its turn
  // among their other calls.
  virtual void AllReduce(std::span<float* const> values, size_t count) = 0;
};

}  // namespace sluice

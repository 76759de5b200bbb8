#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "engine/device/devices.h"
#include "net/ranks/ranks.h"

namespace sluice {

// Collective operations among a job's devices: several in one process, or one on each rank.
class Collectives {
 public:
  // The bytes that a Collectives takes from the host's budget.
  static constexpr uint64_t kFootprint = MiB(2);

  // Uses NCCL if all the devices are GPUs. Otherwise values go through the host, where a process
  // adds its devices' in order and MPI adds the ranks'.
  static std::unique_ptr<Collectives> Open(BufferManager& host, DeviceSpan devices, Ranks& ranks);

  virtual ~Collectives() = default;

  // Leaves the sum, the same to the bit, in the `count` floats of each device. The sum takes effect
  // in order with the devices' other calls.
  virtual void AllReduce(std::span<float* const> values, size_t count) = 0;
};

}  // namespace sluice

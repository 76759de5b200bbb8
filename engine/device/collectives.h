#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "engine/device/devices.h"
#include "net/ranks/ranks.h"

namespace sluice {

// What all the devices of a job do together: those of one process, or one on each rank.
class Collectives {
 public:
  // Of the host's budget.
  static constexpr uint64_t kFootprint = MiB(2);

  // NCCL if all are GPUs. Otherwise values go through the host, where a process adds its devices'
  // in order and MPI adds the ranks'.
  static std::unique_ptr<Collectives> Open(BufferManager& host, DeviceSpan devices, Ranks& ranks);

  virtual ~Collectives() = default;

  // Leaves the sum, the same to the bit, in the `count` floats of each device. It takes its turn
  // among their other calls.
  virtual void AllReduce(std::span<float* const> values, size_t count) = 0;
};

}  // namespace sluice

// All that a GPU runs but for CUDA itself, made as unforgiving as its contract allows.
//
// - Kernels run over a warp's index space, and the products are LibTorch's.
// - Nothing that is queued runs until the host waits for it, and then on the device's own thread.
//   So a missing wait gives a wrong result every time.
// - Its memory starts as NaN, and is closed but while that thread runs. A host that touches it
//   crashes.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "engine/device/device.h"

namespace sluice::test {

struct DeviceCounts {
  std::atomic<uint64_t> waits = 0;     // Waits on the stream of kernels that found work in it.
  std::atomic<uint64_t> launches = 0;  // Kernels and products. A replay counts as one.
  std::atomic<uint64_t> replays = 0;
  std::atomic<uint64_t> bytes_sent = 0;
  std::atomic<uint64_t> bytes_read = 0;
};

std::unique_ptr<Device> OpenEmulatedGpu(uint64_t budget, std::shared_ptr<DeviceCounts> counts);

}  // namespace sluice::test

#pragma once

#include <cuda_runtime_api.h>

#include <functional>
#include <memory>
#include <span>

#include "engine/device/device.h"

namespace sluice::cuda {

// Makes a CUDA graph of `calls` for GPU `index`, which replays on `compute`. Each kernel is a node,
// whose operands a replay sets anew. Other calls are captured as `multiply` queues them on
// `capture`, a stream that nothing else uses.
std::unique_ptr<Recording> RecordGraph(int index, cudaStream_t compute, cudaStream_t capture,
                                       std::span<const DeviceCall> calls,
                                       const std::function<void(const DeviceCall&)>& multiply);

}  // namespace sluice::cuda

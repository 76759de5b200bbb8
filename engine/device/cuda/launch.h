#pragma once

#include <cuda_runtime_api.h>

#include "engine/kernels/portable/kernel.h"

namespace sluice::cuda {

// Queues `kernel` on `stream`, which belongs to this thread's current GPU.
cudaError_t Launch(const portable::Kernel& kernel, cudaStream_t stream);

}  // namespace sluice::cuda

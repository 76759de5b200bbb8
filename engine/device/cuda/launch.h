#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

#include "engine/kernels/portable/kernel.h"

namespace sluice::cuda {

// A portable kernel as CUDA takes it, for a stream or a graph. It points into `kernel`.
class KernelLaunch {
 public:
  explicit KernelLaunch(const portable::Kernel& kernel);
  KernelLaunch(const KernelLaunch&) = delete;
  KernelLaunch& operator=(const KernelLaunch&) = delete;

  // Queues the kernel on `stream`, which belongs to this thread's current GPU.
  cudaError_t On(cudaStream_t stream) const;

  cudaKernelNodeParams params{};

 private:
  size_t tasks_ = 0;
  void* arguments_[2] = {nullptr, &tasks_};
};

}  // namespace sluice::cuda

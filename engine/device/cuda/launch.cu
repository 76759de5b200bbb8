// Every portable kernel as a CUDA kernel, with a warp for each task.
#include <algorithm>
#include <type_traits>

#include "engine/device/cuda/launch.h"

namespace sluice::cuda {
namespace {

constexpr unsigned kWarpSize = 32;
constexpr unsigned kWarpsPerBlock = 8;
constexpr size_t kMostBlocks = size_t{1} << 20;
constexpr unsigned kAllLanes = 0xFFFFFFFF;

// Bodies are compiled for the host too, where these are never called.
struct WarpLanes {
  template <typename Body>
  SLUICE_PORTABLE void Each([[maybe_unused]] const Body& body) const {
#ifdef __CUDA_ARCH__
    __syncwarp();
    body(threadIdx.x);
    __syncwarp();
#endif
  }

  template <typename Share, typename Join>
  SLUICE_PORTABLE float Reduce([[maybe_unused]] const Share& share,
                               [[maybe_unused]] const Join& join) const {
    float value = 0;
#ifdef __CUDA_ARCH__
    value = share(threadIdx.x);
    for (unsigned apart = kWarpSize / 2; apart > 0; apart /= 2) {
      value = join(value, __shfl_xor_sync(kAllLanes, value, apart));
    }
#endif
    return value;
  }
};

template <typename Kernel>
__global__ void __launch_bounds__(kWarpSize* kWarpsPerBlock)
    RunTasks(const Kernel kernel, size_t tasks) {
  const size_t warps = size_t{gridDim.x} * kWarpsPerBlock;
  for (size_t task = (size_t{blockIdx.x} * kWarpsPerBlock) + threadIdx.y; task < tasks;
       task += warps) {
    kernel(task, portable::Warp<WarpLanes>{});
  }
}

}  // namespace

// A graph has no kernel of no blocks, so one with no tasks gets a block that does nothing.
KernelLaunch::KernelLaunch(const portable::Kernel& kernel) {
  static_assert(portable::Warp<WarpLanes>::kSize == kWarpSize);
  std::visit(
      [this](const auto& chosen) {
        using Kernel = std::decay_t<decltype(chosen)>;
        tasks_ = chosen.tasks();
        arguments_[0] = const_cast<Kernel*>(&chosen);
        params.func = reinterpret_cast<void*>(&RunTasks<Kernel>);
      },
      kernel);
  params.gridDim = dim3(std::clamp<size_t>(CeilDiv(tasks_, kWarpsPerBlock), 1, kMostBlocks));
  params.blockDim = dim3(kWarpSize, kWarpsPerBlock);
  params.kernelParams = arguments_;
}

cudaError_t KernelLaunch::On(cudaStream_t stream) const {
  if (tasks_ == 0) return cudaSuccess;
  return cudaLaunchKernel(params.func, params.gridDim, params.blockDim, params.kernelParams, 0,
                          stream);
}

}  // namespace sluice::cuda

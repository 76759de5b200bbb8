// Every portable kernel as a CUDA kernel, with a warp for each task.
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

template <typename Kernel>
cudaError_t LaunchOne(const Kernel& kernel, cudaStream_t stream) {
  static_assert(portable::Warp<WarpLanes>::kSize == kWarpSize);
  const size_t tasks = kernel.tasks();
  if (tasks == 0) return cudaSuccess;
  const auto blocks = static_cast<unsigned>(std::min(CeilDiv(tasks, kWarpsPerBlock), kMostBlocks));
  RunTasks<<<blocks, dim3(kWarpSize, kWarpsPerBlock), 0, stream>>>(kernel, tasks);
  return cudaGetLastError();
}

}  // namespace

cudaError_t Launch(const portable::Kernel& kernel, cudaStream_t stream) {
  return std::visit([stream](const auto& chosen) { return LaunchOne(chosen, stream); }, kernel);
}

}  // namespace sluice::cuda

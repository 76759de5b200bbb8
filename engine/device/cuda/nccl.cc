#include <nccl.h>

#include <algorithm>
#include <memory>
#include <vector>

#include "engine/device/cuda.h"
#include "engine/device/cuda/runtime.h"

namespace sluice {
namespace {

// Values pass through a buffer of this many on each GPU. NCCL may have one GPU write to another's
// buffer directly, and memory from a pool is closed to peers.
constexpr size_t kStep = MiB(16) / sizeof(float);

void Check(ncclResult_t status, std::string_view action) {
  if (status == ncclSuccess) return;
  Fail(ErrorKind::kSystem, "NCCL could not {}: {}; NCCL_DEBUG=WARN shows why", action,
       ncclGetErrorString(status));
}

class Nccl final : public Collectives {
 public:
  explicit Nccl(DeviceSpan devices) : ranks_(devices.size()) {
    for (const auto& device : devices) {
      const cuda::Using gpu(gpus_.emplace_back(device->cuda_index()));
      void* buffer = nullptr;
      cuda::Check(cudaMalloc(&buffer, kStep * sizeof(float)), "allocate a buffer for NCCL");
      buffers_.emplace_back(buffer, cudaFree);
    }
    Check(ncclCommInitAll(ranks_.data(), static_cast<int>(gpus_.size()), gpus_.data()),
          "connect the GPUs");
  }
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;
  ~Nccl() override {
    for (ncclComm_t rank : ranks_) ncclCommDestroy(rank);
  }

  void AllReduce(std::span<float* const> values, size_t count) override {
    for (size_t first = 0; first < count; first += kStep) {
      const size_t size = std::min(kStep, count - first);
      for (size_t i = 0; i < gpus_.size(); ++i) Copy(i, buffers_[i].get(), values[i] + first, size);
      ReduceBuffers(size);
      for (size_t i = 0; i < gpus_.size(); ++i) Copy(i, values[i] + first, buffers_[i].get(), size);
    }
  }

 private:
  void Copy(size_t rank, void* to, const void* from, size_t count) const {
    const cuda::Using gpu(gpus_[rank]);
    cuda::Check(cudaMemcpyAsync(to, from, count * sizeof(float), cudaMemcpyDeviceToDevice,
                                cudaStreamLegacy),
                "copy");
  }

  // One thread drives every rank, which NCCL allows only within a group.
  void ReduceBuffers(size_t count) {
    Check(ncclGroupStart(), "start an all-reduce");
    ncclResult_t status = ncclSuccess;
    for (size_t i = 0; i < ranks_.size() && status == ncclSuccess; ++i) {
      const cuda::Using gpu(gpus_[i]);
      status = ncclAllReduce(buffers_[i].get(), buffers_[i].get(), count, ncclFloat, ncclSum,
                             ranks_[i], cudaStreamLegacy);
    }
    const ncclResult_t ended = ncclGroupEnd();
    Check(status == ncclSuccess ? ended : status, "all-reduce");
  }

  std::vector<int> gpus_;
  std::vector<std::shared_ptr<void>> buffers_;
  std::vector<ncclComm_t> ranks_;
};

}  // namespace

std::unique_ptr<Collectives> OpenNccl(DeviceSpan devices) {
  return std::make_unique<Nccl>(devices);
}

}  // namespace sluice

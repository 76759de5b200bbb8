#include <nccl.h>

#include <vector>

#include "engine/device/cuda.h"
#include "engine/device/cuda/runtime.h"

namespace sluice {
namespace {

void Check(ncclResult_t status, std::string_view action) {
  if (status == ncclSuccess) return;
  Fail(ErrorKind::kSystem, "NCCL could not {}: {}; NCCL_DEBUG=WARN shows why", action,
       ncclGetErrorString(status));
}

class Nccl final : public Collectives {
 public:
  explicit Nccl(DeviceSpan devices) : ranks_(devices.size()) {
    for (const auto& device : devices) gpus_.push_back(device->cuda_index());
    Check(ncclCommInitAll(ranks_.data(), static_cast<int>(gpus_.size()), gpus_.data()),
          "connect the GPUs");
  }
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;
  ~Nccl() override {
    for (ncclComm_t rank : ranks_) ncclCommDestroy(rank);
  }

  // One thread drives every rank, which NCCL allows only within a group.
  void AllReduce(std::span<float* const> values, size_t count) override {
    Check(ncclGroupStart(), "start an all-reduce");
    ncclResult_t status = ncclSuccess;
    for (size_t i = 0; i < ranks_.size() && status == ncclSuccess; ++i) {
      const cuda::Using gpu(gpus_[i]);
      status = ncclAllReduce(values[i], values[i], count, ncclFloat, ncclSum, ranks_[i],
                             cudaStreamLegacy);
    }
    const ncclResult_t ended = ncclGroupEnd();
    Check(status == ncclSuccess ? ended : status, "all-reduce");
  }

 private:
  std::vector<int> gpus_;
  std::vector<ncclComm_t> ranks_;
};

}  // namespace

std::unique_ptr<Collectives> OpenNccl(DeviceSpan devices) {
  return std::make_unique<Nccl>(devices);
}

}  // namespace sluice

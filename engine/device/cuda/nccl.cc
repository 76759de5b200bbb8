#include <nccl.h>

#include <algorithm>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "engine/device/cuda.h"
#include "engine/device/cuda/runtime.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

// Values pass through a buffer of this many floats on each GPU. NCCL may have one GPU write to
// another's buffer directly, and memory from a pool is closed to peers.
constexpr size_t kStep = MiB(16) / sizeof(float);

void Check(ncclResult_t status, std::string_view action) {
  if (status == ncclSuccess) return;
  Fail(ErrorKind::kSystem, "NCCL could not {}: {}; NCCL_DEBUG=WARN shows why", action,
       ncclGetErrorString(status));
}

class Nccl final : public Collectives {
 public:
  Nccl(DeviceSpan devices, Ranks& processes) : processes_(processes), ranks_(devices.size()) {
    for (const auto& device : devices) {
      const cuda::Using gpu(gpus_.emplace_back(device->cuda_index()));
      streams_.push_back(static_cast<cudaStream_t>(device->cuda_stream()));
      void* buffer = nullptr;
      cuda::Check(cudaMalloc(&buffer, kStep * sizeof(float)), "allocate a buffer for NCCL");
      buffers_.emplace_back(buffer, cudaFree);
    }
    if (processes.size() == 1) {
      Check(ncclCommInitAll(ranks_.data(), static_cast<int>(gpus_.size()), gpus_.data()),
            "connect the GPUs");
      return;
    }
    ncclUniqueId id{};
    if (processes.rank() == 0) Check(ncclGetUniqueId(&id), "start");
    processes.all().Broadcast(std::as_writable_bytes(std::span(&id, 1)), 0);
    const cuda::Using gpu(gpus_.front());
    Check(ncclCommInitRank(ranks_.data(), processes.size(), id, processes.rank()),
          "connect the ranks, each of which needs a GPU of its own");
  }
  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;
  ~Nccl() override {
    // Destroying a communicator may wait for the other ranks.
    const bool failed = std::uncaught_exceptions() > 0 && processes_.size() > 1;
    for (ncclComm_t rank : ranks_) {
      if (rank != nullptr) failed ? ncclCommAbort(rank) : ncclCommDestroy(rank);
    }
  }

  void AllReduce(std::span<float* const> values, size_t count) override {
    for (size_t first = 0; first < count; first += kStep) {
      const size_t size = std::min(kStep, count - first);
      for (size_t i = 0; i < gpus_.size(); ++i) Copy(i, buffers_[i].get(), values[i] + first, size);
      ReduceBuffers(size);
      if (processes_.size() > 1) AwaitOthers();
      for (size_t i = 0; i < gpus_.size(); ++i) Copy(i, values[i] + first, buffers_[i].get(), size);
    }
  }

 private:
  void Copy(size_t rank, void* to, const void* from, size_t count) const {
    const cuda::Using gpu(gpus_[rank]);
    cuda::Check(
        cudaMemcpyAsync(to, from, count * sizeof(float), cudaMemcpyDeviceToDevice, streams_[rank]),
        "copy");
  }

  // One thread drives every GPU of the process, which NCCL allows only within a group.
  void ReduceBuffers(size_t count) {
    Check(ncclGroupStart(), "start an all-reduce");
    ncclResult_t status = ncclSuccess;
    for (size_t i = 0; i < ranks_.size() && status == ncclSuccess; ++i) {
      const cuda::Using gpu(gpus_[i]);
      status = ncclAllReduce(buffers_[i].get(), buffers_[i].get(), count, ncclFloat, ncclSum,
                             ranks_[i], streams_[i]);
    }
    const ncclResult_t ended = ncclGroupEnd();
    Check(status == ncclSuccess ? ended : status, "all-reduce");
  }

  // NCCL would wait for ever for a rank that is dead, and every later call to the GPU with it.
  void AwaitOthers() {
    const cuda::Using gpu(gpus_.front());
    const Stopwatch watch;
    try {
      for (cudaError_t status = cudaErrorNotReady; status == cudaErrorNotReady;
           std::this_thread::yield()) {
        ncclResult_t trouble = ncclSuccess;
        Check(ncclCommGetAsyncError(ranks_.front(), &trouble), "all-reduce");
        processes_.CheckPeers();
        if (trouble != ncclSuccess || watch.Seconds() > processes_.deadline_seconds()) {
          Fail(ErrorKind::kNetwork, "NCCL's all-reduce failed after {:.0f} s: {}", watch.Seconds(),
               trouble == ncclSuccess ? "it never ended" : ncclGetErrorString(trouble));
        }
        status = cudaStreamQuery(streams_.front());
        if (status != cudaErrorNotReady) cuda::Check(status, "all-reduce");
      }
    } catch (const Error&) {
      ncclCommAbort(std::exchange(ranks_.front(), nullptr));
      throw;
    }
  }

  Ranks& processes_;
  std::vector<int> gpus_;
  std::vector<cudaStream_t> streams_;  // That of each GPU's kernels.
  std::vector<std::shared_ptr<void>> buffers_;
  std::vector<ncclComm_t> ranks_;
};

}  // namespace

std::unique_ptr<Collectives> OpenNccl(DeviceSpan devices, Ranks& ranks) {
  return std::make_unique<Nccl>(devices, ranks);
}

}  // namespace sluice

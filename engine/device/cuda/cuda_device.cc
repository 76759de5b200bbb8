#include <memory>
#include <utility>

#include "engine/device/cuda.h"
#include "engine/device/cuda/graph.h"
#include "engine/device/cuda/launch.h"
#include "engine/device/cuda/products.h"
#include "engine/device/cuda/runtime.h"
#include "engine/device/staged_writes.h"

namespace sluice {
namespace {

using cuda::Check;
using cuda::Using;

constexpr int kLeastCapability = 8;
// Headroom is free GPU memory that is kept out of the budget, for what cuBLAS and NCCL allocate
// later and for gaps in the pool. These are its least size, and its default share.
constexpr uint64_t kLeastHeadroom = MiB(512);
constexpr uint64_t kHeadroomShare = 10;

class CudaEvent final : public CopyStream::Event {
 public:
  // Records an event on `stream`, which belongs to this thread's current GPU.
  explicit CudaEvent(cudaStream_t stream) {
    cudaEvent_t event = nullptr;
    Check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync),
          "create an event");
    event_.reset(event);
    Check(cudaEventRecord(event, stream), "record an event");
  }

  cudaEvent_t get() const { return event_.get(); }
  void Wait() override { Check(cudaEventSynchronize(get()), "finish a copy"); }

 private:
  std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)> event_{nullptr, cudaEventDestroy};
};

// A stream that waits for no other, the host program's default stream included.
using SharedStream = std::shared_ptr<CUstream_st>;

SharedStream NewStream(int index) {
  const Using gpu(index);
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  return {stream, cudaStreamDestroy};
}

class CudaCopyStream final : public CopyStream {
 public:
  // The copies go on `stream`, which may be `compute`.
  CudaCopyStream(int index, SharedStream compute, SharedStream stream)
      : index_(index), compute_(std::move(compute)), stream_(std::move(stream)) {}

  std::shared_ptr<void> Pin(std::span<std::byte> bytes) override {
    const Using gpu(index_);
    Check(cudaHostRegister(bytes.data(), bytes.size(), cudaHostRegisterPortable),
          "pin host memory");
    return {bytes.data(), [index = index_](void* data) {
              const Using owner(index);
              cudaHostUnregister(data);
            }};
  }

  void FollowCompute() override {
    const Using gpu(index_);
    Check(cudaStreamWaitEvent(stream_.get(), CudaEvent(compute_.get()).get()), "order its streams");
  }

  std::unique_ptr<Event> Start(std::byte* to, std::span<const std::byte> from) override {
    return Copy(to, from.data(), from.size(), cudaMemcpyHostToDevice);
  }
  std::unique_ptr<Event> StartRead(std::span<std::byte> to, const std::byte* from) override {
    return Copy(to.data(), from, to.size(), cudaMemcpyDeviceToHost);
  }

 private:
  std::unique_ptr<Event> Copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
    const Using gpu(index_);
    Check(cudaMemcpyAsync(to, from, bytes, kind, stream_.get()), "start a copy");
    return std::make_unique<CudaEvent>(stream_.get());
  }

  int index_;
  SharedStream compute_;
  SharedStream stream_;
};

// Returns `index`.
int RequireCapable(int index) {
  int capability = 0;
  Check(cudaDeviceGetAttribute(&capability, cudaDevAttrComputeCapabilityMajor, index),
        "describe itself");
  if (capability < kLeastCapability) {
    Fail(ErrorKind::kUsage,
         "cuda:{} has compute capability {}, and Sluice needs {}; pass --device cpu", index,
         capability, kLeastCapability);
  }
  return index;
}

uint64_t BudgetOn(int index, uint64_t wanted) {
  const Using gpu(index);
  size_t free = 0;
  size_t total = 0;
  Check(cudaMemGetInfo(&free, &total), "report its memory");
  const uint64_t most = free - std::min<uint64_t>(free, kLeastHeadroom);
  if (wanted > most) {
    Fail(ErrorKind::kBudget, "--device-memory is {}, but cuda:{} can spare {}; lower it",
         FormatBytes(wanted), index, FormatBytes(most));
  }
  return wanted > 0 ? wanted : RoundDown(std::min(most, free - (free / kHeadroomShare)), MiB(1));
}

// A GPU. Its kernels have a stream of their own, and its memory comes from a pool of its own in
// that stream's order, so a step allocates without waiting.
class CudaDevice final : public BlasDevice {
 public:
  CudaDevice(int index, uint64_t budget)
      : index_(RequireCapable(index)),
        compute_(NewStream(index)),
        capture_(NewStream(index)),
        products_(index, compute_.get()),
        captured_products_(index, capture_.get()),
        memory_(BudgetOn(index, budget), 0, "--device-memory"),
        writes_(std::make_unique<CudaCopyStream>(index, compute_, compute_)) {
    const Using gpu(index_);
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location.type = cudaMemLocationTypeDevice;
    properties.location.id = index_;
    Check(cudaMemPoolCreate(&pool_, &properties), "create a memory pool");
    uint64_t kept = memory_.limit();
    Check(cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &kept),
          "size its memory pool");
  }
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  ~CudaDevice() override {
    const Using gpu(index_);
    cudaStreamSynchronize(compute_.get());
    cudaMemPoolDestroy(pool_);
  }

  std::string name() const override { return Name(DeviceId{DeviceKind::kCuda, index_}); }
  BufferManager& memory() const override { return memory_; }
  int cuda_index() const override { return index_; }
  void* cuda_stream() const override { return compute_.get(); }

  DeviceBuffer Allocate(uint64_t bytes, std::string_view what) override {
    if (bytes == 0) return {};
    auto claim = std::make_shared<Reservation>(memory_.Reserve(BufferManager::Charge(bytes), what));
    const Using gpu(index_);
    void* data = nullptr;
    Check(cudaMallocFromPoolAsync(&data, bytes, pool_, compute_.get()), "allocate memory");
    const auto release = [index = index_, stream = compute_, claim](void* freed) {
      const Using owner(index);
      cudaFreeAsync(freed, stream.get());
    };
    return {static_cast<std::byte*>(data), std::shared_ptr<void>(data, release)};
  }

  void Write(void* to, std::span<const std::byte> from) override {
    writes_.Write(static_cast<std::byte*>(to), from);
  }
  void Read(std::span<std::byte> to, const void* from) override {
    const Using gpu(index_);
    Check(cudaMemcpyAsync(to.data(), from, to.size(), cudaMemcpyDeviceToHost, compute_.get()),
          "copy");
    Check(cudaStreamSynchronize(compute_.get()), "finish its work");
  }
  std::unique_ptr<CopyStream> OpenCopyStream(CopyStream::Order order) override {
    return std::make_unique<CudaCopyStream>(
        index_, compute_, order == CopyStream::Order::kAmongKernels ? compute_ : NewStream(index_));
  }

  void Run(const portable::Kernel& kernel) override {
    const Using gpu(index_);
    Check(cuda::KernelLaunch(kernel).On(compute_.get()), "start a kernel");
  }

  std::unique_ptr<Recording> Record(std::span<const DeviceCall> calls) override {
    capturing_ = true;
    const std::shared_ptr<void> end(nullptr, [this](void*) { capturing_ = false; });
    return cuda::RecordGraph(index_, compute_.get(), capture_.get(), calls,
                             [this](const DeviceCall& call) { Make(call); });
  }

 private:
  void Multiply(const Gemm& gemm) override {
    (capturing_ ? captured_products_ : products_).Multiply(gemm);
  }

  int index_;
  SharedStream compute_;
  // Other threads allocate in the order of `compute_`, so graphs are captured on another stream.
  SharedStream capture_;
  cuda::Products products_;
  cuda::Products captured_products_;
  bool capturing_ = false;
  mutable BufferManager memory_;  // Counts the bytes in use; `pool_` allocates them.
  StagedWrites writes_;
  cudaMemPool_t pool_ = nullptr;
};

}  // namespace

// For the test programs, which link the back end in place of cuda_on_demand.cc.
bool HasCudaBackEnd() { return true; }
bool LoadCudaBackEnd() { return true; }

GpuCensus CountGpus() {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess && count > 0) return {.count = count};
  cudaGetLastError();
  int driver = 0;
  cudaDriverGetVersion(&driver);
  if (driver == 0) return {.why_none = "no NVIDIA driver is installed"};
  return {.why_none =
              fmt::format("CUDA finds no GPU that it can use ({})", cudaGetErrorString(status))};
}

std::unique_ptr<Device> OpenCudaDevice(int index, uint64_t budget) {
  return std::make_unique<CudaDevice>(index, budget);
}

}  // namespace sluice

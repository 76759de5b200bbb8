#include "engine/device/cpu_device.h"

#include <algorithm>
#include <optional>

#include "engine/kernels/run_kernel.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

class CpuDevice final : public Device {
 public:
  CpuDevice(const Resources& resources, uint64_t budget)
      : pool_(resources.pool), memory_(&resources.memory) {
    if (budget == 0) return;
    resources.memory.Require(budget, "a CPU's --device-memory, which comes out of --memory,",
                             " or lower --device-memory");
    share_ = resources.memory.Reserve(budget, "the device");
    memory_ = &own_.emplace(budget, 0, "--device-memory");
  }

  std::string name() const override { return "cpu"; }
  BufferManager& memory() const override { return *memory_; }
  bool on_host() const override { return true; }

  DeviceBuffer Allocate(uint64_t bytes, std::string_view what) override {
    auto buffer = std::make_shared<Buffer>(memory_->Allocate(bytes, what));
    return {buffer->data(), buffer};
  }
  void Write(void* to, std::span<const std::byte> from) override {
    std::ranges::copy(from, static_cast<std::byte*>(to));
  }
  void Read(std::span<std::byte> to, const void* from) override {
    std::copy_n(static_cast<const std::byte*>(from), to.size(), to.begin());
  }
  std::unique_ptr<CopyStream> OpenCopyStream(CopyStream::Order /*order*/) override {
    return nullptr;
  }

  void Run(const portable::Kernel& kernel) override { RunKernel(pool_, kernel); }
  void Forward(const Layer& layer, Rows out) override { LayerForward(pool_, *memory_, layer, out); }
  void Backward(const Layer& layer, const LayerGradients& gradients) override {
    LayerBackward(pool_, *memory_, layer, gradients);
  }
  uint64_t Footprint(const Layer& layer, Pass pass) const override {
    if (pass == Pass::kForward) return ForwardFootprint(layer, pool_.threads());
    return BackwardFootprint(layer, /*to_input=*/pass == Pass::kBackward, pool_.threads());
  }

 private:
  ThreadPool& pool_;
  Reservation share_;
  std::optional<BufferManager> own_;
  BufferManager* memory_;
};

}  // namespace

std::unique_ptr<Device> OpenCpuDevice(const Resources& resources, uint64_t budget) {
  return std::make_unique<CpuDevice>(resources, budget);
}

}  // namespace sluice

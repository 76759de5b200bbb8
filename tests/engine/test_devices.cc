#include "tests/engine/test_devices.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <future>
#include <thread>

#include "engine/device/cuda.h"
#include "engine/device/torch_device.h"

namespace sluice::test {
namespace {

// Lanes and tasks run from the last to the first, which the CPU's own order would not show up.
struct LoopLanes {
  static constexpr size_t kLanes = portable::Warp<int>::kSize;

  template <typename Body>
  void Each(const Body& body) const {
    for (size_t lane = kLanes; lane-- > 0;) body(lane);
  }

  template <typename Share, typename Join>
  float Reduce(const Share& share, const Join& join) const {
    std::array<float, kLanes> values;
    Each([&](size_t lane) { values[lane] = share(lane); });
    for (size_t apart = kLanes / 2; apart > 0; apart /= 2) {
      for (size_t lane = 0; lane < apart; ++lane)
        values[lane] = join(values[lane], values[lane + apart]);
    }
    return values[0];
  }
};

class LateStream final : public CopyStream {
 public:
  explicit LateStream(std::chrono::microseconds delay) : delay_(delay) {}

  std::shared_ptr<void> Pin(std::span<std::byte> bytes) override {
    pinned_.push_back(bytes);
    return nullptr;
  }
  void FollowCompute() override {}

  std::unique_ptr<Event> Start(std::byte* to, std::span<const std::byte> from) override {
    EXPECT_TRUE(std::ranges::any_of(pinned_, [&](std::span<std::byte> bytes) {
      return from.data() >= bytes.data() &&
             from.data() + from.size() <= bytes.data() + bytes.size();
    }));
    last_ = std::async(std::launch::async, [to, from, delay = delay_, before = last_]() mutable {
      if (before.valid()) std::exchange(before, {}).wait();
      std::this_thread::sleep_for(delay);
      std::memcpy(to, from.data(), from.size());
    });
    return std::make_unique<Done>(last_);
  }

 private:
  struct Done final : Event {
    explicit Done(std::shared_future<void> of) : copy(std::move(of)) {}
    void Wait() override { copy.wait(); }

    std::shared_future<void> copy;
  };

  std::chrono::microseconds delay_;
  std::vector<std::span<std::byte>> pinned_;
  std::shared_future<void> last_;
};

class EmulatedGpu final : public TorchDevice {
 public:
  EmulatedGpu(uint64_t budget, std::chrono::microseconds delay)
      : memory_(budget, 0, "--device-memory"), delay_(delay) {}

  std::string name() const override { return "emulated"; }
  BufferManager& memory() const override { return memory_; }

  DeviceBuffer Allocate(uint64_t bytes, std::string_view what) override {
    auto buffer = std::make_shared<Buffer>(memory_.Allocate(bytes, what));
    std::ranges::fill(buffer->span(), std::byte{0xFF});
    return {buffer->data(), buffer};
  }
  void Write(void* to, std::span<const std::byte> from) override {
    std::memcpy(to, from.data(), from.size());
  }
  void Read(std::span<std::byte> to, const void* from) override {
    std::memcpy(to.data(), from, to.size());
  }
  std::unique_ptr<CopyStream> OpenCopyStream() override {
    return std::make_unique<LateStream>(delay_);
  }

  void Run(const portable::Kernel& kernel) override {
    const auto run = [](const auto& chosen) {
      for (size_t task = chosen.tasks(); task-- > 0;) chosen(task, portable::Warp<LoopLanes>{});
    };
    std::visit(run, kernel);
  }

 private:
  mutable BufferManager memory_;
  std::chrono::microseconds delay_;
};

}  // namespace

DeviceOpener Opener(const DeviceOptions& options) {
  return [options](const Resources& resources) {
    Devices emulated;
    std::vector<DeviceId> real;
    for (size_t i = 0; i < options.count; ++i) {
      if (options.hardware == Hardware::kEmulated) {
        emulated.list.push_back(std::make_unique<EmulatedGpu>(
            options.budget == 0 ? MiB(512) : options.budget, options.copy_delay));
      } else {
        real.push_back(options.hardware == Hardware::kGpu
                           ? DeviceId{DeviceKind::kCuda, static_cast<int>(i)}
                           : DeviceId{});
      }
    }
    return real.empty() ? std::move(emulated) : OpenDevices(resources, real, options.budget);
  };
}

void OnHardware::SetUp() {
  if (GetParam() != Hardware::kGpu) return;
  const GpuCensus gpus = CountGpus();
  if (gpus.count > 0) return;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
  if (std::getenv("SLUICE_TEST_GPU") != nullptr) FAIL() << gpus.why_none;
  GTEST_SKIP() << gpus.why_none;
}

size_t OnHardware::Several(size_t wanted) const {
  return GetParam() == Hardware::kGpu ? std::min<size_t>(wanted, CountGpus().count) : wanted;
}

std::string NameOf(const testing::TestParamInfo<Hardware>& info) {
  return std::array{"Cpu", "Emulated", "RealGpu"}.at(static_cast<size_t>(info.param));
}

}  // namespace sluice::test

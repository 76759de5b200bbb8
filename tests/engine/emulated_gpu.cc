#include "tests/engine/emulated_gpu.h"

#include <ATen/ops/from_blob.h>
#include <ATen/ops/mm.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <semaphore>
#include <thread>
#include <utility>
#include <vector>

#include "engine/device/blas_device.h"
#include "engine/device/staged_writes.h"
#include "tests/engine/serial_torch.h"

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

// The device's addresses. As in CUDA's pools, one that is freed is used again at once, since all
// kernels are in one order.
class ClosedMemory {
 public:
  explicit ClosedMemory(uint64_t bytes)
      : data_(static_cast<std::byte*>(
            mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0))),
        taken_{{bytes, bytes}} {
    madvise(data_, bytes, MADV_HUGEPAGE);  // Fewer pages open and close faster.
  }
  ClosedMemory(const ClosedMemory&) = delete;
  ClosedMemory& operator=(const ClosedMemory&) = delete;
  ~ClosedMemory() { munmap(data_, size()); }

  std::byte* Take(uint64_t bytes) {
    uint64_t place = 0;
    for (const auto& [begin, end] : taken_) {
      if (place + bytes <= begin) break;
      place = end;
    }
    if (place == size()) throw std::bad_alloc();
    taken_[place] = RoundUp(place + bytes, kAlignment);
    return data_ + place;
  }
  void Free(const std::byte* data) { taken_.erase(data - data_); }
  void Protect(int access) const { EXPECT_EQ(mprotect(data_, size(), access), 0); }

 private:
  static constexpr uint64_t kAlignment = 256;

  uint64_t size() const { return taken_.rbegin()->first; }

  std::byte* data_;
  std::map<uint64_t, uint64_t> taken_;  // From start to end. The last entry marks the end of all.
};

// Work that is waiting its turn.
struct LateQueue {
  // Returns how many have been added.
  uint64_t Add(std::function<void()> work) {
    waiting.push_back(std::move(work));
    return added();
  }
  uint64_t added() const { return done + waiting.size(); }

  void RunUntil(uint64_t count) {
    while (done < count) {
      const std::function<void()> work = std::move(waiting.front());
      waiting.pop_front();
      ++done;
      work();
    }
  }

  std::deque<std::function<void()>> waiting;
  uint64_t done = 0;
};

// What the device, its streams and its buffers share. The host's threads hold `mutex` to use it.
class Chip {
 public:
  Chip(uint64_t bytes, std::shared_ptr<DeviceCounts> counted)
      : memory(bytes), counts(std::move(counted)), thread_([this] { Serve(); }) {}
  Chip(const Chip&) = delete;
  Chip& operator=(const Chip&) = delete;
  ~Chip() {
    task_ = {};
    posted_.release();
  }

  void WaitFor(LateQueue& queue, uint64_t count) {
    if (queue.done >= count) return;
    if (&queue == &kernels) ++counts->waits;
    task_ = std::packaged_task<void()>([&] { queue.RunUntil(count); });
    std::future<void> ended = task_.get_future();
    memory.Protect(PROT_READ | PROT_WRITE);
    posted_.release();
    ended.wait();
    memory.Protect(PROT_NONE);
    ended.get();
  }

  std::mutex mutex;
  ClosedMemory memory;
  LateQueue kernels;
  std::shared_ptr<DeviceCounts> counts;

 private:
  void Serve() {
    for (posted_.acquire(); task_.valid(); posted_.acquire()) std::exchange(task_, {})();
  }

  std::packaged_task<void()> task_;
  std::binary_semaphore posted_{0};
  std::jthread thread_;
};

// The host memory that is pinned. As in CUDA, it is so for every device, and only once.
class PinnedRanges {
 public:
  static PinnedRanges& OfProcess() {
    static PinnedRanges ranges;
    return ranges;
  }

  std::shared_ptr<void> Pin(std::span<std::byte> bytes) {
    EXPECT_FALSE(Has(bytes.first(1)) || Has(bytes.last(1)));
    const std::scoped_lock lock(mutex_);
    sizes_[bytes.data()] = bytes.size();
    return {bytes.data(), [this](const std::byte* data) {
              const std::scoped_lock unpinning(mutex_);
              sizes_.erase(data);
            }};
  }

  bool Has(std::span<const std::byte> bytes) {
    const std::scoped_lock lock(mutex_);
    auto range = sizes_.upper_bound(bytes.data());
    if (range == sizes_.begin()) return false;
    --range;
    return bytes.data() + bytes.size() <= range->first + range->second;
  }

 private:
  std::mutex mutex_;
  std::map<const std::byte*, size_t> sizes_;
};

class LateStream final : public CopyStream {
 public:
  LateStream(std::shared_ptr<Chip> chip, bool among_kernels)
      : chip_(std::move(chip)), queue_(among_kernels ? chip_->kernels : own_) {}

  std::shared_ptr<void> Pin(std::span<std::byte> bytes) override {
    return PinnedRanges::OfProcess().Pin(bytes);
  }

  void FollowCompute() override {
    const std::scoped_lock lock(chip_->mutex);
    queue_.Add(
        [&kernels = chip_->kernels, count = chip_->kernels.added()] { kernels.RunUntil(count); });
  }

  std::unique_ptr<Event> Start(std::byte* to, std::span<const std::byte> from) override {
    EXPECT_TRUE(PinnedRanges::OfProcess().Has(from));
    const std::scoped_lock lock(chip_->mutex);
    chip_->counts->bytes_sent += from.size();
    return std::make_unique<Copied>(
        *this, queue_.Add([to, from] { std::memcpy(to, from.data(), from.size()); }));
  }

  std::unique_ptr<Event> StartRead(std::span<std::byte> to, const std::byte* from) override {
    EXPECT_TRUE(PinnedRanges::OfProcess().Has(to));
    const std::scoped_lock lock(chip_->mutex);
    chip_->counts->bytes_read += to.size();
    return std::make_unique<Copied>(
        *this, queue_.Add([to, from] { std::memcpy(to.data(), from, to.size()); }));
  }

 private:
  struct Copied final : Event {
    Copied(LateStream& of, uint64_t added) : stream(of), count(added) {}

    void Wait() override {
      const std::scoped_lock lock(stream.chip_->mutex);
      stream.chip_->WaitFor(stream.queue_, count);
    }

    LateStream& stream;
    uint64_t count;
  };

  std::shared_ptr<Chip> chip_;
  LateQueue own_;
  LateQueue& queue_;
};

// As cuBLAS does, it refuses a step that is shorter than a column.
void MultiplyByColumns(const Gemm& gemm) {
  const auto view = [](const Gemm::Operand& operand, size_t rows, size_t columns, auto type) {
    if (operand.transposed) std::swap(rows, columns);
    EXPECT_GE(operand.step, rows);
    const at::Tensor stored =
        at::from_blob(const_cast<std::byte*>(operand.data),
                      {static_cast<int64_t>(rows), static_cast<int64_t>(columns)},
                      {1, static_cast<int64_t>(operand.step)}, at::TensorOptions().dtype(type));
    return operand.transposed ? stored.t() : stored;
  };
  const SerialTorch serial;
  const at::ScalarType type = gemm.precision == Precision::kBf16 ? at::kBFloat16 : at::kFloat;
  at::Tensor c =
      view({reinterpret_cast<std::byte*>(gemm.c.data), gemm.c.step}, gemm.m, gemm.n, at::kFloat);
  at::mm_out(c, view(gemm.a, gemm.m, gemm.k, type).to(at::kFloat),
             view(gemm.b, gemm.k, gemm.n, type).to(at::kFloat));
}

class EmulatedGpu final : public BlasDevice {
 public:
  // It has more addresses than its budget, since buffers leave gaps.
  EmulatedGpu(uint64_t budget, std::shared_ptr<DeviceCounts> counts)
      : memory_(budget, 0, "--device-memory"),
        chip_(std::make_shared<Chip>(RoundUp(4 * budget, MiB(64)), std::move(counts))),
        writes_(std::make_unique<LateStream>(chip_, /*among_kernels=*/true)) {}

  std::string name() const override { return "emulated"; }
  BufferManager& memory() const override { return memory_; }

  DeviceBuffer Allocate(uint64_t bytes, std::string_view what) override {
    if (bytes == 0) return {};
    auto claim = std::make_shared<Reservation>(memory_.Reserve(BufferManager::Charge(bytes), what));
    const std::scoped_lock lock(chip_->mutex);
    std::byte* const data = chip_->memory.Take(bytes);
    chip_->kernels.Add([data, bytes] { std::memset(data, std::to_integer<int>(kNanByte), bytes); });
    const auto release = [chip = chip_, claim](const std::byte* freed) {
      const std::scoped_lock freeing(chip->mutex);
      chip->memory.Free(freed);
    };
    return {data, std::shared_ptr<std::byte>(data, release)};
  }

  void Write(void* to, std::span<const std::byte> from) override {
    writes_.Write(static_cast<std::byte*>(to), from);
  }
  void Read(std::span<std::byte> to, const void* from) override {
    const std::scoped_lock lock(chip_->mutex);
    chip_->counts->bytes_read += to.size();
    const auto copy = [&] {
      std::copy_n(static_cast<const std::byte*>(from), to.size(), to.data());
    };
    chip_->WaitFor(chip_->kernels, chip_->kernels.Add(copy));
  }
  std::unique_ptr<CopyStream> OpenCopyStream(CopyStream::Order order) override {
    return std::make_unique<LateStream>(chip_, order == CopyStream::Order::kAmongKernels);
  }

  void Run(const portable::Kernel& kernel) override {
    static constexpr auto kRun = [](const auto& chosen) {
      for (size_t task = chosen.tasks(); task-- > 0;) chosen(task, portable::Warp<LoopLanes>{});
    };
    Launch([kernel] { std::visit(kRun, kernel); });
  }

  std::unique_ptr<Recording> Record(std::span<const DeviceCall> calls) override {
    return std::make_unique<Graph>(*this, calls);
  }

 private:
  static constexpr std::byte kNanByte{0xFF};

  // As a CUDA graph does, it keeps the products that were recorded, whatever a replay is given.
  struct Graph final : Recording {
    Graph(EmulatedGpu& of, std::span<const DeviceCall> calls)
        : device(of), recorded(calls.begin(), calls.end()) {}

    void Replay(std::span<const DeviceCall> calls) override {
      ASSERT_EQ(calls.size(), recorded.size());
      for (size_t i = 0; i < calls.size(); ++i) {
        const auto* const kernel = std::get_if<portable::Kernel>(&recorded[i]);
        if (kernel == nullptr) continue;
        ASSERT_EQ(kernel->index(), std::get<portable::Kernel>(calls[i]).index());
      }
      const uint64_t launches = device.chip_->counts->launches;
      for (size_t i = 0; i < calls.size(); ++i)
        device.Make(std::holds_alternative<portable::Kernel>(calls[i]) ? calls[i] : recorded[i]);
      device.chip_->counts->launches = launches + 1;
      ++device.chip_->counts->replays;
    }

    EmulatedGpu& device;
    std::vector<DeviceCall> recorded;
  };

  void Multiply(const Gemm& gemm) override {
    Launch([gemm] { MultiplyByColumns(gemm); });
  }

  void Launch(std::function<void()> work) {
    const std::scoped_lock lock(chip_->mutex);
    ++chip_->counts->launches;
    chip_->kernels.Add(std::move(work));
  }

  mutable BufferManager memory_;
  std::shared_ptr<Chip> chip_;
  StagedWrites writes_;
};

}  // namespace

std::unique_ptr<Device> OpenEmulatedGpu(uint64_t budget, std::shared_ptr<DeviceCounts> counts) {
  return std::make_unique<EmulatedGpu>(budget, std::move(counts));
}

}  // namespace sluice::test

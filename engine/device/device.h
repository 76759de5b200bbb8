// Where a model computes: memory under a budget, and kernels over plain arrays in that memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "engine/kernels/layer.h"
#include "engine/kernels/portable/kernel.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

// Uninitialised bytes on a device. Copies share them. They may be dropped while kernels that use
// them are still queued, but not while a CopyStream writes them.
struct DeviceBuffer {
  float* floats() const { return reinterpret_cast<float*>(data); }

  std::byte* data = nullptr;
  std::shared_ptr<void> owner;
};

// A queue of copies to and from a device, which run in order. One thread at a time uses a stream.
class CopyStream {
 public:
  enum class Order { kBesideKernels, kAmongKernels };

  // The end of one copy.
  class Event {
   public:
    virtual ~Event() = default;
    virtual void Wait() = 0;
  };

  virtual ~CopyStream() = default;

  // Keeps whole pages of host memory fit for the copies of every stream and device, until the
  // result is dropped. Nothing else may have pinned them.
  virtual std::shared_ptr<void> Pin(std::span<std::byte> bytes) = 0;
  // Makes later copies wait for the kernels and allocations that are queued by now.
  virtual void FollowCompute() = 0;
  // Queues a copy. `from` is pinned, and must not change until the event has been waited for.
  virtual std::unique_ptr<Event> Start(std::byte* to, std::span<const std::byte> from) = 0;
  // Likewise from the device. `to` is pinned, and has the bytes once the event has been waited for.
  virtual std::unique_ptr<Event> StartRead(std::span<std::byte> to, const std::byte* from) = 0;
};

struct ForwardCall {
  Layer layer;
  Rows out;
};

struct BackwardCall {
  Layer layer;
  LayerGradients gradients;
};

// A call of Device::Run, Forward or Backward.
using DeviceCall = std::variant<portable::Kernel, ForwardCall, BackwardCall>;

// Calls that a device makes as one launch.
class Recording {
 public:
  virtual ~Recording() = default;

  // `calls` are those that were recorded, except that their kernels may have other operands.
  virtual void Replay(std::span<const DeviceCall> calls) = 0;
};

// A CPU or a GPU. Calls take effect in the order that they are made, and may return before they
// have. Allocate and OpenCopyStream are thread-safe; one thread at a time makes the others.
class Device {
 public:
  enum class Pass { kForward, kBackward, kBackwardToWeights };  // The last skips the input.

  virtual ~Device() = default;

  virtual std::string name() const = 0;
  // The device's memory budget. A CPU's may be the host's own.
  virtual BufferManager& memory() const = 0;
  // Whether the device's memory is the host's, so that nothing needs copying. Any other device
  // takes only a Layer that is one product, of operands that have one type and no normalisers.
  virtual bool on_host() const = 0;
  virtual int cuda_index() const { return -1; }
  virtual void* cuda_stream() const { return nullptr; }  // The cudaStream_t of a GPU's kernels.
  virtual bool computes() const { return true; }         // False for a MetaDevice.

  // Allocates on the device, and takes BufferManager::Charge(bytes) from its budget.
  virtual DeviceBuffer Allocate(uint64_t bytes, std::string_view what) = 0;
  // Write returns once `from` may change. Large uploads go through an Uploader. Read waits for all
  // that is queued, so a step of training should make none.
  virtual void Write(void* to, std::span<const std::byte> from) = 0;
  virtual void Read(std::span<std::byte> to, const void* from) = 0;
  // Returns null if on_host().
  virtual std::unique_ptr<CopyStream> OpenCopyStream(CopyStream::Order order) = 0;

  virtual void Run(const portable::Kernel& kernel) = 0;
  // A linear layer's two passes: see LayerForward and LayerBackward.
  virtual void Forward(const Layer& layer, Rows out) = 0;
  virtual void Backward(const Layer& layer, const LayerGradients& gradients) = 0;
  // The most bytes that Forward or Backward allocates for itself.
  virtual uint64_t Footprint(const Layer& layer, Pass pass) const = 0;

  // Makes whichever of the three calls `call` is.
  void Make(const DeviceCall& call) {
    if (const auto* const kernel = std::get_if<portable::Kernel>(&call)) return Run(*kernel);
    if (const auto* const pass = std::get_if<ForwardCall>(&call))
      return Forward(pass->layer, pass->out);
    Backward(std::get<BackwardCall>(call).layer, std::get<BackwardCall>(call).gradients);
  }
  // Records `calls` without making them. Returns null if the device has no such means.
  virtual std::unique_ptr<Recording> Record(std::span<const DeviceCall> /*calls*/) {
    return nullptr;
  }
  // Runs `step`, whose calls on this device are much like those of the steps before it. Any memory
  // that it uses and does not allocate must outlive it. See replayer.h.
  virtual void Repeat(const std::function<void()>& step) { step(); }
};

}  // namespace sluice

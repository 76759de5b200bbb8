// Where a model computes: memory under a budget, and kernels over plain arrays in that memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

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

// A queue of copies to a device. They run in order, alongside its kernels. One thread at a time
// uses a stream.
class CopyStream {
 public:
  // The end of one copy.
  class Event {
   public:
    virtual ~Event() = default;
    virtual void Wait() = 0;
  };

  virtual ~CopyStream() = default;

  // Keeps host memory fit to be copied from, until the result is dropped.
  virtual std::shared_ptr<void> Pin(std::span<std::byte> bytes) = 0;
  // Makes later copies wait for the kernels and allocations that are queued by now.
  virtual void FollowCompute() = 0;
  // Queues a copy. `from` is pinned, and must not change until the event has been waited for.
  virtual std::unique_ptr<Event> Start(std::byte* to, std::span<const std::byte> from) = 0;
};

// A CPU or a GPU. Calls take effect in the order that they are made, and may return before they
// have. Allocate and OpenCopyStream are thread-safe; one thread at a time makes the others.
class Device {
 public:
  enum class Pass { kForward, kBackward };

  virtual ~Device() = default;

  virtual std::string name() const = 0;
  // The device's memory budget. A CPU's may be the host's own.
  virtual BufferManager& memory() const = 0;
  // Whether the device's memory is the host's, so that nothing needs copying. Only such a device
  // takes a Layer that has a bias, ReLU, or input other than plain floats.
  virtual bool on_host() const = 0;
  virtual int cuda_index() const { return -1; }
  virtual bool computes() const { return true; }  // False for a MetaDevice.

  // Allocates on the device, and takes BufferManager::Charge(bytes) from its budget.
  virtual DeviceBuffer Allocate(uint64_t bytes, std::string_view what) = 0;
  // Write returns once `from` may change. Large uploads go through an Uploader. Read waits for all
  // that is queued, so a step of training should make none.
  virtual void Write(void* to, std::span<const std::byte> from) = 0;
  virtual void Read(std::span<std::byte> to, const void* from) = 0;
  // Returns null if on_host().
  virtual std::unique_ptr<CopyStream> OpenCopyStream() = 0;

  virtual void Run(const portable::Kernel& kernel) = 0;
  // A linear layer's two passes: see LayerForward and LayerBackward.
  virtual void Forward(const Layer& layer, Rows out) = 0;
  virtual void Backward(const Layer& layer, const LayerGradients& gradients) = 0;
  // The most bytes that Forward or Backward allocates for itself.
  virtual uint64_t Footprint(const Layer& layer, Pass pass) const = 0;
};

}  // namespace sluice

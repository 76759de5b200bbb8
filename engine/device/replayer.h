// Replays the steps of training, each as one launch: on a GPU, as a CUDA graph.
//
// Within Device::Repeat the calls are only listed. Allocation i of a step gets buffer i, which is
// kept, so equal shapes give equal addresses. A *form* is the kinds of a step's kernels and all the
// operands of its products. The second step of a form is recorded, and later ones replay that with
// their own kernels' operands. The calls are the same either way, and so are the results.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "engine/device/device.h"

namespace sluice {

// Stands in for a device, and passes every call on. Unlike the device's, its Allocate is for one
// thread at a time.
class Replayer final : public Device {
 public:
  // It keeps up to `room` bytes on `real`, beyond what a step takes. Once a step's buffers come to
  // more, or a step reads from the device, it replays no more.
  Replayer(Device& real, uint64_t room) : real_(real), room_(real.on_host() ? 0 : room) {}

  std::string name() const override { return real_.name(); }
  BufferManager& memory() const override { return real_.memory(); }
  bool on_host() const override { return real_.on_host(); }

  DeviceBuffer Allocate(uint64_t bytes, std::string_view what) override;
  void Write(void* to, std::span<const std::byte> from) override;
  void Read(std::span<std::byte> to, const void* from) override;
  std::unique_ptr<CopyStream> OpenCopyStream(CopyStream::Order order) override {
    return real_.OpenCopyStream(order);
  }

  void Run(const portable::Kernel& kernel) override;
  void Forward(const Layer& layer, Rows out) override;
  void Backward(const Layer& layer, const LayerGradients& gradients) override;
  uint64_t Footprint(const Layer& layer, Pass pass) const override {
    return real_.Footprint(layer, pass);
  }
  void Repeat(const std::function<void()>& step) override;

  uint64_t replays() const { return replays_; }

 private:
  struct Slot {
    DeviceBuffer buffer;
    uint64_t bytes = 0;
  };

  void Add(const DeviceCall& call);
  void Launch();
  // Makes the calls that are listed, and passes on all later ones.
  void GiveUp();

  Device& real_;
  uint64_t room_;
  bool listing_ = false;
  uint64_t replays_ = 0;
  std::vector<DeviceCall> calls_;
  std::vector<Slot> slots_;
  uint64_t held_ = 0;  // What `slots_` cost the device's budget.
  // The slots that this step has allocated since its last call, which no listed call can name.
  Range fresh_;
  std::map<std::vector<uint64_t>, std::unique_ptr<Recording>> forms_;  // Null if seen only once.
};

}  // namespace sluice

#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "engine/device/device.h"

namespace sluice {

// Stands in for a device, computes nothing, and counts the memory that the real one would take. A
// model that is run on it at the largest shapes thus gives its own footprint.
class MetaDevice final : public Device {
 public:
  explicit MetaDevice(const Device& real) : real_(real) {}

  // An address for operands, which are never read.
  std::byte* nowhere() { return &nowhere_; }
  uint64_t used() const { return used_; }
  uint64_t peak() const { return peak_; }

  std::string name() const override { return real_.name(); }
  BufferManager& memory() const override { return real_.memory(); }
  bool on_host() const override { return real_.on_host(); }
  bool computes() const override { return false; }

  DeviceBuffer Allocate(uint64_t bytes, std::string_view /*what*/) override {
    const uint64_t charge = BufferManager::Charge(bytes);
    Reach(charge);
    used_ += charge;
    return {nowhere(),
            std::shared_ptr<void>(nowhere(), [this, charge](void*) { used_ -= charge; })};
  }
  void Write(void* /*to*/, std::span<const std::byte> /*from*/) override {}
  void Read(std::span<std::byte> /*to*/, const void* /*from*/) override {}
  std::unique_ptr<CopyStream> OpenCopyStream(CopyStream::Order /*order*/) override {
    return nullptr;
  }

  void Run(const portable::Kernel& /*kernel*/) override {}
  void Forward(const Layer& layer, Rows /*out*/) override {
    Reach(Footprint(layer, Pass::kForward));
  }
  void Backward(const Layer& layer, const LayerGradients& gradients) override {
    Reach(Footprint(layer, gradients.input[0] ? Pass::kBackward : Pass::kBackwardToWeights));
  }
  uint64_t Footprint(const Layer& layer, Pass pass) const override {
    return real_.Footprint(layer, pass);
  }

 private:
  void Reach(uint64_t more) { peak_ = std::max(peak_, used_ + more); }

  const Device& real_;
  alignas(float) std::byte nowhere_{};
  uint64_t used_ = 0;
  uint64_t peak_ = 0;
};

}  // namespace sluice

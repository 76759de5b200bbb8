#pragma once

#include "engine/device/device.h"

namespace sluice {

// A device whose products are LibTorch's, on its default stream. Without a
// cuda_index() they run on the CPU, which is how tests cover them.
class TorchDevice : public Device {
 public:
  bool on_host() const final { return false; }

  void Forward(const Layer& layer, Rows out) final;
  void Backward(const Layer& layer, const LayerGradients& gradients) final;
  uint64_t Footprint(const Layer& layer, Pass pass) const final;
};

// Has LibTorch load what it needs on that GPU, so that it is not mistaken for free memory.
void WarmUpTorch(int cuda_index);

}  // namespace sluice

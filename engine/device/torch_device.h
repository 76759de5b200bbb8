#pragma once

#include "engine/device/device.h"

namespace sluice {

// A device whose matrix products are LibTorch's, on the default stream. A CPU device is not one.
// Without a cuda_index() the products run on the CPU, which is how tests cover them.
class TorchDevice : public Device {
 public:
  bool on_host() const final { return false; }

  void Forward(const Layer& layer, Rows out) override;
  void Backward(const Layer& layer, const LayerGradients& gradients) override;
  uint64_t Footprint(const Layer& layer, Pass pass) const final;
};

// Has LibTorch load what it needs on GPU `cuda_index`, so that the memory it takes is not counted
// as free.
void WarmUpTorch(int cuda_index);

}  // namespace sluice

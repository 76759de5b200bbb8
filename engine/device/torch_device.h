#pragma once

#include <cstddef>

#include "engine/device/device.h"

namespace sluice {

// out = a * b, with sums in fp32.
struct MatrixProduct {
  // A stored matrix of that many rows, or its transpose. Both operands have one type.
  struct Operand {
    size_t rows = 0;
    Columns columns;
    bool transposed = false;

    size_t height() const { return transposed ? columns.count : rows; }
    size_t width() const { return transposed ? rows : columns.count; }
  };

  Operand a;
  Operand b;
  Rows out;
  Precision precision = Precision::kFp32;
};

// A device whose matrix products are LibTorch's. A CPU device is not one.
class TorchDevice : public Device {
 public:
  bool on_host() const final { return false; }

  void Forward(const Layer& layer, Rows out) final;
  void Backward(const Layer& layer, const LayerGradients& gradients) final;
  uint64_t Footprint(const Layer& /*layer*/, Pass /*pass*/) const final { return 0; }

 protected:
  virtual void Multiply(const MatrixProduct& product) = 0;
};

// Computes `product` with LibTorch: on this thread's current stream of GPU `cuda_index`, or if that
// is negative on the CPU, which is how tests cover it. It never uses TF32.
void MultiplyWithTorch(int cuda_index, const MatrixProduct& product);

}  // namespace sluice

#pragma once

#include <cstddef>

#include "engine/device/device.h"

namespace sluice {

// c = op(a) * op(b) as BLAS takes it: every matrix is stored by columns, `step` elements apart, and
// op transposes an operand or leaves it. `c` has m rows and n columns, and its sums are in fp32.
struct Gemm {
  struct Operand {
    const std::byte* data = nullptr;
    size_t step = 0;
    bool transposed = false;
  };

  size_t m = 0;
  size_t n = 0;
  size_t k = 0;
  Operand a;
  Operand b;
  Rows c;
  Precision precision = Precision::kFp32;  // With kBf16 the operands are bf16, and else floats.
};

// A device whose layers are products of a BLAS. A CPU device is not one.
class BlasDevice : public Device {
 public:
  bool on_host() const final { return false; }

  void Forward(const Layer& layer, Rows out) final;
  void Backward(const Layer& layer, const LayerGradients& gradients) final;
  uint64_t Footprint(const Layer& /*layer*/, Pass /*pass*/) const final { return 0; }

 protected:
  virtual void Multiply(const Gemm& gemm) = 0;
};

}  // namespace sluice

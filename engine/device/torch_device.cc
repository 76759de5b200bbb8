#include "engine/device/torch_device.h"

#include <ATen/ops/addmm.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/zeros.h>
#include <c10/core/StreamGuard.h>

#include <algorithm>
#include <optional>

#include "engine/device/serial_torch.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

at::Device PlaceOf(int cuda_index) {
  return cuda_index < 0 ? at::Device(at::kCPU) : at::Device(at::kCUDA, cuda_index);
}

// Runs `work` on the default stream, whichever the calling thread has chosen for itself.
template <typename Work>
void WithTorch(at::Device place, const Work& work) {
  try {
    const SerialTorch serial;
    std::optional<c10::StreamGuard> stream;
    if (place.is_cuda()) stream.emplace(c10::Stream(c10::Stream::DEFAULT, place));
    work();
  } catch (const c10::Error& error) {
    Fail(ErrorKind::kSystem, "{}: {}", place.str(), error.what_without_backtrace());
  }
}

at::Tensor View(at::Device place, ConstRows values, size_t rows, size_t columns) {
  return at::from_blob(
      const_cast<float*>(values.data), {static_cast<int64_t>(rows), static_cast<int64_t>(columns)},
      {static_cast<int64_t>(values.step), 1}, at::TensorOptions(place).dtype(at::kFloat));
}

class Products {
 public:
  // The bytes of temporaries for any of the layer's products, on an input of `inputs` columns.
  static uint64_t Footprint(const Layer& layer, size_t inputs) {
    if (layer.precision == Precision::kFp32) return 0;
    uint64_t bytes = 0;
    uint64_t largest = 0;
    for (const uint64_t count : {layer.input.rows * inputs, layer.outputs() * inputs,
                                 layer.input.rows * layer.outputs()}) {
      bytes += ChargeFor<at::BFloat16>(count);
      largest = std::max(largest, count);
    }
    return bytes + ChargeFor<float>(largest);
  }

  Products(Device& device, Precision precision)
      : device_(device), place_(PlaceOf(device.cuda_index())), precision_(precision) {}

  at::Device place() const { return place_; }

  // out = a * b, or out += a * b if `add`.
  void Multiply(const at::Tensor& a, const at::Tensor& b, at::Tensor out, bool add) const {
    if (precision_ == Precision::kFp32) {
      add ? at::addmm_out(out, out, a, b) : at::mm_out(out, a, b);
      return;
    }
    const at::Tensor left = Narrowed(a);
    const at::Tensor right = Narrowed(b);
    at::Tensor product = Temporary(out.sizes(), at::kFloat);
    // Only on a GPU can LibTorch give a bf16 product's sums as floats.
    place_.is_cuda() ? at::mm_out(product, left, right, at::kFloat)
                     : at::mm_out(product, left.to(at::kFloat), right.to(at::kFloat));
    add ? out.add_(product) : out.copy_(product);
  }

 private:
  at::Tensor Temporary(at::IntArrayRef sizes, at::ScalarType type) const {
    const DeviceBuffer buffer =
        device_.Allocate(sizes[0] * sizes[1] * at::elementSize(type), "a bf16 product");
    return at::from_blob(
        buffer.data, sizes, [buffer](void*) {}, at::TensorOptions(place_).dtype(type));
  }

  // A bf16 copy of `matrix`. The copy of a transposed matrix is transposed too.
  at::Tensor Narrowed(const at::Tensor& matrix) const {
    const bool transposed = matrix.stride(1) != 1;
    const at::Tensor rows = transposed ? matrix.t() : matrix;
    const at::Tensor narrow = Temporary(rows.sizes(), at::kBFloat16).copy_(rows);
    return transposed ? narrow.t() : narrow;
  }

  Device& device_;
  at::Device place_;
  Precision precision_;
};

}  // namespace

void TorchDevice::Forward(const Layer& layer, Rows out) {
  const Products products(*this, layer.precision);
  const at::Device place = products.place();
  WithTorch(place, [&] {
    for (size_t half = 0; half < 2 && layer.input.halves[half].count > 0; ++half) {
      const size_t inputs = layer.input.halves[half].count;
      products.Multiply(
          View(place, layer.input.halves[half].floats(), layer.input.rows, inputs),
          View(place, layer.weights.halves[half].floats(), layer.outputs(), inputs).t(),
          View(place, out, layer.input.rows, layer.outputs()), /*add=*/half > 0);
    }
  });
}

void TorchDevice::Backward(const Layer& layer, const LayerGradients& gradients) {
  const Products products(*this, layer.precision);
  const at::Device place = products.place();
  const size_t rows = layer.input.rows;
  const size_t outputs = layer.outputs();
  WithTorch(place, [&] {
    const at::Tensor upstream = View(place, gradients.upstream, rows, outputs);
    for (size_t half = 0; half < 2 && layer.input.halves[half].count > 0; ++half) {
      const size_t inputs = layer.input.halves[half].count;
      products.Multiply(upstream.t(), View(place, layer.input.halves[half].floats(), rows, inputs),
                        View(place, gradients.weights[half], outputs, inputs), /*add=*/false);
      if (!gradients.input[half]) continue;
      products.Multiply(upstream, View(place, layer.weights.halves[half].floats(), outputs, inputs),
                        View(place, gradients.input[half], rows, inputs), /*add=*/false);
    }
  });
}

uint64_t TorchDevice::Footprint(const Layer& layer, Pass /*pass*/) const {
  return Products::Footprint(layer,
                             std::max(layer.input.halves[0].count, layer.input.halves[1].count));
}

void WarmUpTorch(int cuda_index) {
  try {
    const at::Tensor small = at::zeros({16, 16}, PlaceOf(cuda_index));
    at::mm(small, small);
  } catch (const c10::Error& error) {
    Fail(ErrorKind::kSystem, "LibTorch cannot use cuda:{}: {}; pass --device cpu", cuda_index,
         error.what_without_backtrace());
  }
}

}  // namespace sluice

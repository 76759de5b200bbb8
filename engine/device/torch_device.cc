#include "engine/device/torch_device.h"

#include <ATen/Context.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/mm.h>

#include "engine/device/serial_torch.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

at::Tensor View(at::Device place, const MatrixProduct::Operand& operand) {
  const Columns& columns = operand.columns;
  const at::Tensor stored = at::from_blob(
      const_cast<std::byte*>(columns.data), {static_cast<int64_t>(operand.rows), columns.count},
      {static_cast<int64_t>(columns.row_bytes / ElementBytes(columns.type)), 1},
      at::TensorOptions(place).dtype(columns.type == FeatureType::kF32 ? at::kFloat
                                                                       : at::kBFloat16));
  return operand.transposed ? stored.t() : stored;
}

}  // namespace

void TorchDevice::Forward(const Layer& layer, Rows out) {
  Multiply({{layer.input.rows, layer.input.halves[0]},
            {layer.outputs(), layer.weights.halves[0], /*transposed=*/true},
            out,
            layer.precision});
}

void TorchDevice::Backward(const Layer& layer, const LayerGradients& gradients) {
  const size_t rows = layer.input.rows;
  Multiply({{rows, gradients.upstream, /*transposed=*/true},
            {rows, layer.input.halves[0]},
            gradients.weights[0],
            layer.precision});
  if (!gradients.input[0]) return;
  Multiply({{rows, gradients.upstream},
            {layer.outputs(), layer.weights.halves[0]},
            gradients.input[0],
            layer.precision});
}

void MultiplyWithTorch(int cuda_index, const MatrixProduct& product) {
  const at::Device place =
      cuda_index < 0 ? at::Device(at::kCPU) : at::Device(at::kCUDA, cuda_index);
  try {
    const SerialTorch serial;
    const at::NoTF32Guard whatever_the_host_has_set;
    const at::Tensor a = View(place, product.a);
    const at::Tensor b = View(place, product.b);
    at::Tensor out = View(place, {product.a.height(), Columns::Of(product.out, product.b.width())});
    if (a.scalar_type() == at::kFloat) {
      at::mm_out(out, a, b);
    } else if (place.is_cuda()) {
      at::mm_out(out, a, b, at::kFloat);
    } else {  // Only on a GPU can LibTorch give a bf16 product's sums as floats.
      at::mm_out(out, a.to(at::kFloat), b.to(at::kFloat));
    }
  } catch (const c10::Error& error) {
    Fail(ErrorKind::kSystem, "{}: {}", place.str(), error.what_without_backtrace());
  }
}

}  // namespace sluice

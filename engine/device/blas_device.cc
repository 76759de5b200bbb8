// BLAS sees a matrix of rows as its transpose, so it is asked for each product's transpose.
#include "engine/device/blas_device.h"

namespace sluice {
namespace {

Gemm::Operand OperandOf(const Columns& columns, bool transposed = false) {
  return {columns.data, columns.row_bytes / ElementBytes(columns.type), transposed};
}

}  // namespace

void BlasDevice::Forward(const Layer& layer, Rows out) {
  Multiply({layer.outputs(), layer.input.rows, layer.input.columns(),
            OperandOf(layer.weights.halves[0], /*transposed=*/true),
            OperandOf(layer.input.halves[0]), out, layer.precision});
}

void BlasDevice::Backward(const Layer& layer, const LayerGradients& gradients) {
  const size_t rows = layer.input.rows;
  const size_t inputs = layer.input.columns();
  Multiply({inputs, layer.outputs(), rows, OperandOf(layer.input.halves[0]),
            OperandOf(gradients.upstream, /*transposed=*/true), gradients.weights[0],
            layer.precision});
  if (!gradients.input[0]) return;
  Multiply({inputs, rows, layer.outputs(), OperandOf(layer.weights.halves[0]),
            OperandOf(gradients.upstream), gradients.input[0], layer.precision});
}

}  // namespace sluice

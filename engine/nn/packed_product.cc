#include "engine/nn/packed_product.h"

#include <algorithm>
#include <bit>

namespace sluice {
namespace {

constexpr size_t kTensorCoreStep = 8;  // Tensor cores want multiples of this many rows and columns.

Value Pack(Tape& tape, size_t in_rows, size_t rows, const Columns& left, const Columns& right) {
  const FeatureType type =
      tape.precision() == Precision::kBf16 ? FeatureType::kBf16 : FeatureType::kF32;
  const uint32_t width = left.count + right.count;
  const size_t row_bytes = RoundUp(width, kTensorCoreStep) * ElementBytes(type);
  const DeviceBuffer storage = tape.device().Allocate(rows * row_bytes, "activations");
  tape.device().Run(portable::PackOperand{in_rows, left, right, rows, storage.data, row_bytes, type,
                                          tape.precision() == Precision::kTf32});
  return {.rows = rows, .columns = {storage.data, row_bytes, width, type}, .storage = storage};
}

// Adds the columns of `both` to the gradients of the two values that were packed side by side.
void Unpack(Device& device, ConstRows both, const Value& left, const Value& right) {
  for (const auto& [value, rows] : {std::pair(&left, both), {&right, both.From(left.width())}}) {
    if (!value->gradient) continue;
    Columns more = Columns::Of(rows, value->width());
    more.normalisers = value->columns.normalisers;
    const auto [to, add] = TargetFor(device, *value);
    device.Run(portable::Convert{value->rows, more, to, add});
  }
}

}  // namespace

size_t PaddedRows(size_t rows) {
  return RoundUp(rows, std::max(std::bit_floor(rows) / 16, kTensorCoreStep));
}

void MultiplyPacked(Tape& tape, const Affine& affine, const Value& out) {
  const size_t rows = PaddedRows(out.rows);
  const size_t outputs = affine.weights.rows;
  const Value input = Pack(tape, out.rows, rows, affine.input.columns, affine.root_input.columns);
  const Value weights =
      Pack(tape, outputs, outputs, affine.weights.columns, affine.root_weights.columns);
  const Layer layer{.input = {rows, {input.columns}},
                    .weights = {outputs, {weights.columns}},
                    .precision = tape.precision()};
  tape.device().Forward(layer, out.floats());
  if (!out.gradient) return;
  Affine shells = affine;
  for (Value* value : {&shells.input, &shells.root_input}) *value = value->WithoutValues();
  tape.OnBackward(
      [&tape, a = std::move(shells), layer, input, weights, result = out.WithoutValues()] {
        Device& device = tape.device();
        const Value upstream = Pack(tape, result.rows, input.rows,
                                    Columns::Of(GradientOf(device, result), result.width()), {});
        const Value of_weights = tape.NewValue(weights.rows, weights.width(), false);
        const Value of_input = a.input.gradient || a.root_input.gradient
                                   ? tape.NewValue(input.rows, input.width(), false)
                                   : Value{};
        device.Backward(layer, {.upstream = upstream.columns,
                                .weights = {of_weights.floats()},
                                .input = {of_input.floats()}});
        Unpack(device, of_weights.floats(), a.weights, a.root_weights);
        if (!of_input.empty()) Unpack(device, of_input.floats(), a.input, a.root_input);
      });
}

}  // namespace sluice

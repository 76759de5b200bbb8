// A linear layer over a range of rows, on one thread, with what surrounds it fused in: the mean's
// division on the way in; bias, ReLU and dropout on the way out; and their gradients.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "engine/kernels/edges.h"
#include "sluice/train.h"
#include "storage/base/arithmetic.h"
#include "storage/memory/buffer_manager.h"

namespace sluice {

inline constexpr size_t kRowStep = 6;      // Rows in a register tile.
inline constexpr size_t kColumnStep = 16;  // Floats in the widest vector.
inline constexpr size_t kTileRows = 96;    // Rows in a cache tile.

constexpr size_t PaddedColumns(size_t columns) { return RoundUp(columns, kColumnStep); }

// Weights, laid out for this processor's products.
struct PackedWeights {
  // The floats of space that packing takes.
  static size_t Floats(size_t depth, size_t columns);
  static uint64_t Footprint(size_t depth, size_t columns) {
    return ChargeFor<float>(Floats(depth, columns));
  }

  // `weights` is f32, [outputs, inputs]. The forward pass multiplies by its transpose, and the
  // backward pass by `weights` itself.
  static PackedWeights ForForward(BufferManager& memory, const Matrix& weights,
                                  Precision precision);
  // These two pack into `space`, which outlives the result.
  static PackedWeights ForForward(float* space, const Matrix& weights, Precision precision);
  static PackedWeights ForBackward(float* space, const Matrix& weights, Precision precision);

  float* words = nullptr;
  size_t depth = 0;
  size_t columns = 0;
  Precision precision = Precision::kFp32;
  Array<float> owned;  // The words, unless they are in the caller's space.
};

// The bytes that record which of a row's outputs passed ReLU and dropout.
size_t MaskRowBytes(size_t outputs);
// The scratch space, in floats, for one call of DenseForward or DenseBackward.
size_t DenseScratchFloats(size_t inputs, size_t outputs);

struct DenseForwardJob {
  Matrix input;
  const PackedWeights* weights = nullptr;
  const float* bias = nullptr;  // Optional.
  bool relu = false;
  Dropout dropout;          // After ReLU, and only with it.
  uint8_t* mask = nullptr;  // Optional, with ReLU: MaskRowBytes for each row of the input.
};

// Writes the outputs of `rows`, from out[0].
void DenseForward(const DenseForwardJob& job, Range rows, Rows out, float* scratch);

struct DenseBackwardJob {
  Matrix input;
  uint32_t outputs = 0;
  Precision precision = Precision::kFp32;

  // With `next`, `upstream` is the gradient of the next layer's accumulators, and else that of the
  // outputs. `mask`, which `next` needs, and `dropout_scale` are those of the forward pass.
  ConstRows upstream;
  const Edges* next = nullptr;
  const uint8_t* mask = nullptr;
  float dropout_scale = 1;

  // To get the input's gradient too: the packed weights, and where the gradient of each half of the
  // input goes. That gradient is of the stored values, before their normalisers.
  const PackedWeights* weights = nullptr;
  std::array<Rows, 2> input_gradient;
};

// The layout of a parameter gradient: row i holds output i's weights, and the bias follows.
struct GradientShape {
  GradientShape(size_t inputs, size_t outputs)
      : columns(PaddedColumns(inputs)),
        bias(RoundUp(outputs, kRowStep) * columns),
        size(bias + PaddedColumns(outputs)) {}

  size_t columns;
  size_t bias;  // The offset of the bias, in floats.
  size_t size;
};

// Writes the share of the parameter gradient that comes from `rows`, which is not empty.
void DenseBackward(const DenseBackwardJob& job, Range rows, float* gradient, float* scratch);

// The vector unit in use, such as "AVX2", and whether it multiplies bf16 itself.
std::string_view VectorUnit();
bool HasNativeBf16();

}  // namespace sluice

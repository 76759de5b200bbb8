// A linear layer over a range of rows, on one thread, with what surrounds it fused in: the mean's
// division on the way in; bias, ReLU and dropout on the way out; and their gradients.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "engine/kernels/block.h"
#include "sluice/train.h"
#include "storage/base/arithmetic.h"
#include "storage/base/keyed_random.h"

namespace sluice {

inline constexpr size_t kRowStep = 6;      // Rows in a register tile.
inline constexpr size_t kColumnStep = 16;  // Floats in the widest vector.
inline constexpr size_t kTileRows = 96;    // Rows in a cache tile.

constexpr size_t PaddedColumns(size_t columns) { return RoundUp(columns, kColumnStep); }

// Columns of a row-major matrix.
struct Columns {
  const std::byte* data = nullptr;
  size_t row_bytes = 0;
  uint32_t count = 0;
  FeatureType type = FeatureType::kF32;
  const float* scales = nullptr;  // One for each row. A row whose scale is 0 is not read.

  static Columns Of(const float* values, uint32_t count) {
    return {reinterpret_cast<const std::byte*>(values), count * sizeof(float), count};
  }
};

// Up to two sets of columns, side by side.
struct Matrix {
  size_t columns() const { return parts[0].count + parts[1].count; }

  size_t rows = 0;
  std::array<Columns, 2> parts;
};

// [means | roots] of `accumulators`.
Matrix MeansAndRoots(const Accumulators& accumulators, const float* scales);

// Weights, laid out for this processor's products.
struct PackedWeights {
  static uint64_t Footprint(size_t depth, size_t columns);

  // `weights` is f32, [outputs, inputs]. Forward multiplies by its transpose, and backward by it.
  static PackedWeights ForForward(BufferManager& memory, const Matrix& weights,
                                  Precision precision);
  static PackedWeights ForBackward(BufferManager& memory, const Matrix& weights,
                                   Precision precision);

  Array<float> words;
  size_t depth = 0;
  size_t columns = 0;
  Precision precision = Precision::kFp32;
};

// Whether a value is dropped is a function of the key, its row and its column.
struct Dropout {
  float scale() const { return static_cast<float>(1 / (1 - rate)); }

  double rate = 0;
  RandomKey key{0};
};

// The bytes that record which of a row's outputs passed ReLU and dropout.
size_t MaskRowBytes(size_t outputs);
// The scratch floats that one call of either pass needs.
size_t DenseScratchFloats(size_t inputs, size_t outputs);

struct DenseForwardJob {
  Matrix input;
  const PackedWeights* weights = nullptr;
  const float* bias = nullptr;  // Optional.
  Columns addend;               // Optional: added to the product.
  bool relu = false;
  Dropout dropout;          // After ReLU, and only with it.
  uint8_t* mask = nullptr;  // Optional, with ReLU: MaskRowBytes for each row of the input.
};

// Writes the outputs of `rows`, packed, from out[0].
void DenseForward(const DenseForwardJob& job, Range rows, float* out, float* scratch);

struct DenseBackwardJob {
  Matrix input;
  uint32_t outputs = 0;
  Precision precision = Precision::kFp32;

  // With a block, `upstream` is the gradient of the next layer's accumulators, and `mask` and
  // `dropout_scale` are those of the forward pass. Without, it is the gradient of the outputs.
  const float* upstream = nullptr;
  const Block* block = nullptr;
  const uint8_t* mask = nullptr;
  float dropout_scale = 1;

  // Optional: the gradient of the input before scaling, [input.rows, input.columns()].
  const PackedWeights* weights = nullptr;
  float* input_gradient = nullptr;
};

// The layout of a parameter gradient: row i holds output i's weights, and the bias follows.
struct GradientShape {
  GradientShape(size_t inputs, size_t outputs)
      : columns(PaddedColumns(inputs)),
        bias(RoundUp(outputs, kRowStep) * columns),
        size(bias + PaddedColumns(outputs)) {}

  size_t columns;
  size_t bias;  // Where it starts.
  size_t size;
};

// Writes the share of the parameter gradient that comes from `rows`, which is not empty.
void DenseBackward(const DenseBackwardJob& job, Range rows, float* gradient, float* scratch);

// The vector unit in use, such as "AVX2", and whether it multiplies bf16 itself.
std::string_view VectorUnit();
bool HasNativeBf16();

}  // namespace sluice

// Both passes go tile by tile, so that a row is fetched from memory once and every step on it
// happens in cache. Neither a layer's scaled input nor the gradient of its output ever exists
// whole.
#include "engine/kernels/dense.h"

#include <algorithm>

#include "engine/kernels/pull.h"
#include "engine/kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/kernels/dense.cc"
#include <hwy/foreach_target.h>

#include "engine/kernels/lanes-inl.h"
#include "engine/kernels/product-inl.h"
#include "engine/kernels/sparse-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {

constexpr size_t kMaskBytesPerVector = CeilDiv(kLanes, 8);
constexpr size_t kGradientPrefetchEdges = 4;

// The floats from one scratch row to the next. The slack keeps rows out of one another's cache
// sets, and lets whole vectors run past the end.
constexpr size_t RowStep(size_t columns) { return RoundUp(columns, 2 * kColumnStep) + kColumnStep; }

size_t MaskBytes(size_t outputs) { return PaddedColumns(outputs) / kLanes * kMaskBytesPerVector; }

// One thread's scratch space, cut up.
struct Scratch {
  Scratch(float* data, size_t inputs, size_t outputs)
      : step(RowStep(std::max(inputs, outputs))),
        row(data),
        next_row(row + step),
        input_tile(next_row + step),
        output_tile(input_tile + (kTileRows * RowStep(inputs))),
        gradient_rows(output_tile + OutputTileFloats(outputs)) {}

  static size_t OutputTileFloats(size_t outputs) {
    static_assert(SparseTile::SpaceFor(1) <= kTileRows);
    return kTileRows * RowStep(outputs);
  }

  size_t step;
  float* row;
  float* next_row;
  float* input_tile;     // kTileRows input rows.
  float* output_tile;    // kTileRows output rows, dense or sparse.
  float* gradient_rows;  // 2 * kTileRows rows of output gradients.
};

size_t ScratchFloats(size_t inputs, size_t outputs) {
  return (2 * RowStep(std::max(inputs, outputs))) + Scratch::OutputTileFloats(outputs) +
         (kTileRows * (RowStep(inputs) + (2 * RowStep(outputs))));
}

// Loads one row of `half`, times its normaliser. It writes whole vectors, so up to a vector of
// zeros follows the columns.
HWY_INLINE void LoadColumns(const Columns& half, size_t row, float* out) {
  const float scale = half.normalisers == nullptr ? 1 : half.normalisers[row];
  if (scale == 0) {
    std::fill_n(out, RoundUp(half.count, kLanes), 0.0F);
    return;
  }
  WithElement(half.type, [&](auto element) HWY_ATTR {
    const auto* from = reinterpret_cast<decltype(element) const*>(half.data + row * half.row_bytes);
    ForVectors(half.count, [&](size_t c, auto extent) HWY_ATTR {
      Store(hn::Mul(Load(from + c, extent), hn::Set(kFloats, scale)), out + c, Whole{});
    });
  });
}

HWY_INLINE void ZeroPadding(float* row, size_t columns) {
  if (columns % (2 * kColumnStep) != 0) {
    std::fill(row + columns, row + RoundUp(columns, 2 * kColumnStep), 0.0F);
  }
}

void LoadDeferredRow(const Matrix& matrix, size_t row, float* out) {
  const portable::Pull& job = *matrix.deferred;
  Columns sums = Columns::Of({out, 0}, job.into.dim);
  sums.normalisers = matrix.halves[0].normalisers;
  PullSums(job, row, out);
  LoadColumns(sums, row, out);
  if (matrix.halves[1].count > 0) {
    const Columns table{job.table, sums.count * ElementBytes(job.type), sums.count, job.type};
    LoadColumns(table, job.RowOf(job.RootKey(row)), out + sums.count);
  }
  ZeroPadding(out, matrix.columns());
}

// Loads a row of `matrix` as floats, zero-padded.
void LoadRow(const Matrix& matrix, size_t row, float* out) {
  if (matrix.deferred != nullptr) return LoadDeferredRow(matrix, row, out);
  LoadColumns(matrix.halves[0], row, out);
  LoadColumns(matrix.halves[1], row, out + matrix.halves[0].count);
  ZeroPadding(out, matrix.columns());
}

Readahead RowsAfter(const Matrix& matrix, Range tile) {
  const Columns& half = matrix.halves[0];
  return {.next = half.data + (tile.end * half.row_bytes),
          .bytes = std::min<size_t>(tile.size(), matrix.rows - tile.end) * half.row_bytes};
}

RightOperand OperandOf(const PackedWeights& weights) {
  return {.data = weights.words,
          .depth = Encoding(weights.precision).WordsFor(weights.depth),
          .columns = PaddedColumns(weights.columns)};
}

void Pack(const Matrix& weights, bool transpose, float* rows, const PackedWeights& packed) {
  const Encoding encoding(packed.precision);
  const RightOperand operand = OperandOf(packed);
  const auto load = [&](size_t k, float* out) HWY_ATTR {
    if (k == packed.depth) {
      std::fill_n(out, operand.columns, 0.0F);
    } else if (transpose) {
      const bool second = k >= weights.halves[0].count;
      const Columns& half = weights.halves[second];
      const float* from =
          reinterpret_cast<const float*>(half.data) + k - (second ? weights.halves[0].count : 0);
      const size_t step = half.row_bytes / sizeof(float);
      for (size_t n = 0; n < weights.rows; ++n) out[n] = from[n * step];
      ZeroPadding(out, weights.rows);
    } else {
      LoadRow(weights, k, out);
    }
  };
  float* next = rows + RowStep(packed.columns);
  for (size_t word = 0; word < operand.depth; ++word) {
    load(word * encoding.values_per_word(), rows);
    if (encoding.pairs()) load((2 * word) + 1, next);
    operand.SetRow(encoding, word, rows, next);
  }
}

size_t PackScratchFloats(size_t columns) { return 2 * RowStep(columns); }

// Dropout::Bits, for a vector of columns.
HWY_INLINE hn::Vec<Words> DropoutBits(uint64_t row_key, size_t column) {
  auto x = hn::Iota(kWords, static_cast<uint32_t>(row_key + column));
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<16>(x)), hn::Set(kWords, 0x9E3779B1));
  x = hn::Xor3(x, hn::ShiftRight<15>(x), hn::Set(kWords, static_cast<uint32_t>(row_key >> 32)));
  x = hn::Mul(x, hn::Set(kWords, 0x85EBCA77));
  return hn::Mul(hn::Xor(x, hn::ShiftRight<13>(x)), hn::Set(kWords, 0xC2B2AE3D));
}

// Bias, ReLU and dropout in one pass over a row of the product.
HWY_INLINE void Activate(const DenseForwardJob& job, size_t row, const float* product, float* out) {
  const size_t outputs = job.weights->columns;
  const float* bias = job.bias;
  const bool relu = job.relu;
  const bool drops = job.dropout.rate > 0;
  const uint64_t row_key = job.dropout.RowKey(row);
  const auto threshold = hn::Set(kWords, job.dropout.threshold());
  const Vector scale = hn::Set(kFloats, job.dropout.scale());
  uint8_t* mask = job.mask == nullptr ? nullptr : job.mask + (row * MaskBytes(outputs));
  ForVectors(outputs, [&](size_t c, auto extent) HWY_ATTR {
    Vector value = Load(product + c, Whole{});
    if (bias != nullptr) value = hn::Add(value, Load(bias + c, extent));
    if (relu) {
      // Written so that a NaN passes, and reaches the loss.
      auto passes = hn::Not(hn::Le(value, hn::Zero(kFloats)));
      if (drops) {
        const auto dropped = hn::Lt(DropoutBits(row_key, c), threshold);
        passes = hn::AndNot(hn::RebindMask(kFloats, dropped), passes);
      }
      value = hn::IfThenElseZero(passes, hn::Mul(value, scale));
      if (mask != nullptr) {
        hn::StoreMaskBits(kFloats, passes, mask + (c / kLanes * kMaskBytesPerVector));
      }
    }
    Store(value, out + c, extent);
  });
}

void Forward(const DenseForwardJob& job, Range rows, Rows out, float* scratch_data) {
  const size_t inputs = job.input.columns();
  const size_t outputs = job.weights->columns;
  const Encoding encoding(job.weights->precision);
  const RightOperand weights = OperandOf(*job.weights);
  const Scratch scratch(scratch_data, inputs, outputs);
  const size_t step = RowStep(weights.depth);
  for (Range tile{rows.begin, 0}; tile.begin < rows.end; tile.begin = tile.end) {
    tile.end = std::min(tile.begin + kTileRows, rows.end);
    for (size_t r = 0; r < tile.size(); ++r) {
      float* words = scratch.input_tile + (r * step);
      if (job.weights->precision != Precision::kBf16) {
        LoadRow(job.input, tile.begin + r, words);
      } else {
        LoadRow(job.input, tile.begin + r, scratch.row);
        encoding.Along(scratch.row, inputs, words);
      }
    }
    Multiply(encoding, {scratch.input_tile, tile.size(), step, 1}, weights, scratch.output_tile,
             /*accumulate=*/false, RowsAfter(job.input, tile));
    for (size_t r = 0; r < tile.size(); ++r) {
      Activate(job, tile.begin + r, scratch.output_tile + (r * weights.columns),
               out[tile.begin + r - rows.begin]);
    }
  }
}

// The gradient of a row's outputs before activation, zero-padded. It is added to `bias_gradient`.
HWY_INLINE void OutputGradient(const DenseBackwardJob& job, size_t row, float* out,
                               float* bias_gradient) {
  const size_t outputs = job.outputs;
  const uint8_t* mask = job.mask == nullptr ? nullptr : job.mask + (row * MaskBytes(outputs));
  const Vector scale = hn::Set(kFloats, job.dropout_scale);
  const auto emit = [&](size_t c, Vector value) HWY_ATTR {
    Store(value, out + c, Whole{});
    Store(hn::Add(Load(bias_gradient + c, Whole{}), value), bias_gradient + c, Whole{});
  };
  const auto emit_passed = [&](size_t c, Vector value) HWY_ATTR {
    const auto passed = hn::LoadMaskBits(kFloats, mask + (c / kLanes * kMaskBytesPerVector));
    emit(c, hn::IfThenElseZero(passed, hn::Mul(value, scale)));
  };
  if (job.next == nullptr) {
    ForVectors(outputs, [&, from = job.upstream[row]](size_t c, auto extent) HWY_ATTR {
      mask == nullptr ? emit(c, Load(from + c, extent)) : emit_passed(c, Load(from + c, extent));
    });
  } else {
    const Edges& edges = *job.next;
    const auto gradient_at = [&](size_t edge) HWY_ATTR {
      const Target target = edges.targets[edge];
      return job.upstream[target.destination()] + (target.root() * outputs);
    };
    const Range list = edges.OutOf(row);
    const size_t last_edge = edges.offsets[edges.sources] - 1;
    for (size_t edge = list.begin; edge < list.end; ++edge) {
      const float* from = gradient_at(edge);
      const float* later_from = gradient_at(std::min(edge + kGradientPrefetchEdges, last_edge));
      const bool plain = edges.edge_weights == nullptr || edges.targets[edge].root();
      const Vector weight = hn::Set(kFloats, plain ? 1 : edges.edge_weights[edges.places[edge]]);
      ForVectors(outputs, [&](size_t c, auto extent) HWY_ATTR {
        __builtin_prefetch(later_from + c);
        Vector sum = hn::Mul(weight, Load(from + c, extent));
        if (edge > list.begin) sum = hn::Add(Load(out + c, Whole{}), sum);
        if (edge + 1 < list.end) {
          Store(sum, out + c, Whole{});
        } else {
          emit_passed(c, sum);
        }
      });
    }
  }
  ZeroPadding(out, outputs);
}

// Multiplies the tile's output gradients, in scratch.gradient_rows, by the weights.
void InputGradient(const DenseBackwardJob& job, Range tile, const Scratch& scratch) {
  const RightOperand weights = OperandOf(*job.weights);
  const size_t step = RowStep(job.outputs);
  for (size_t first = 0; first < tile.size(); first += kTileRows) {
    const size_t rows = std::min(kTileRows, tile.size() - first);
    Multiply(Encoding(job.precision), {scratch.gradient_rows + (first * step), rows, step, 1},
             weights, scratch.input_tile, /*accumulate=*/false);
    for (size_t r = 0; r < rows; ++r) {
      const size_t row = tile.begin + first + r;
      const float* from = scratch.input_tile + (r * weights.columns);
      for (size_t index = 0; index < job.input.halves.size() && job.input_gradient[index];
           ++index) {
        const Columns& half = job.input.halves[index];
        float* const to = job.input_gradient[index][row];
        const Vector scale =
            hn::Set(kFloats, half.normalisers == nullptr ? 1 : half.normalisers[row]);
        ForVectors(half.count, [&](size_t c, auto extent) HWY_ATTR {
          Store(hn::Mul(Load(from + c, extent), scale), to + c, extent);
        });
        from += half.count;
      }
    }
  }
}

// The next two functions add one tile's share of the weights' gradient, by a dense and by a sparse
// product. `gradient_of(row, out)` writes a row's output gradient.
template <typename GradientOf>
void DenseShare(const DenseBackwardJob& job, Range tile, const Scratch& scratch,
                const GradientOf& gradient_of, float* out, bool accumulate) {
  const Encoding encoding(job.precision);
  const RightOperand inputs{scratch.input_tile, encoding.WordsFor(tile.size()),
                            PaddedColumns(job.input.columns())};
  const size_t step = RowStep(job.outputs);
  for (size_t word = 0; word < inputs.depth; ++word) {
    // Fills scratch.row, and for pairs scratch.next_row.
    const auto load_word = [&](const auto& load) HWY_ATTR {
      const size_t row = tile.begin + (word * encoding.values_per_word());
      load(row, scratch.row);
      if (!encoding.pairs()) return;
      if (row + 1 < tile.end) {
        load(row + 1, scratch.next_row);
      } else {
        std::fill_n(scratch.next_row, scratch.step, 0.0F);
      }
    };
    load_word([&](size_t row, float* values) HWY_ATTR { LoadRow(job.input, row, values); });
    inputs.SetRow(encoding, word, scratch.row, scratch.next_row);
    load_word(gradient_of);
    encoding.Across(scratch.row, scratch.next_row, job.outputs,
                    scratch.output_tile + (word * step));
  }
  Multiply(encoding, {scratch.output_tile, job.outputs, 1, step}, inputs, out, accumulate,
           RowsAfter(job.input, tile));
}

template <typename GradientOf>
void SparseShare(const DenseBackwardJob& job, Range tile, const Scratch& scratch,
                 const GradientOf& gradient_of, float* out, bool accumulate) {
  const Encoding encoding(job.precision);
  const size_t inputs = job.input.columns();
  const SparseTile gradients(scratch.output_tile, job.outputs, RowStep(job.outputs));
  for (size_t r = 0; r < tile.size(); ++r) {
    float* const input = scratch.input_tile + (r * RowStep(inputs));
    float* const gradient = gradients.Row(r);
    LoadRow(job.input, tile.begin + r, input);
    gradient_of(tile.begin + r, gradient);
    if (job.precision == Precision::kBf16) {
      encoding.Along(input, inputs, input);
      encoding.Along(gradient, job.outputs, gradient);
    }
    gradients.Mark(r);
  }
  gradients.MultiplyTransposed(scratch.input_tile, RowStep(inputs), PaddedColumns(inputs), out,
                               accumulate, RowsAfter(job.input, tile));
}

void Backward(const DenseBackwardJob& job, Range rows, float* gradient, float* scratch_data) {
  const size_t inputs = job.input.columns();
  const Encoding encoding(job.precision);
  const Scratch scratch(scratch_data, inputs, job.outputs);
  float* bias_gradient = gradient + GradientShape(inputs, job.outputs).bias;
  std::fill_n(bias_gradient, PaddedColumns(job.outputs), 0.0F);
  // A bf16 dot product needs its two rows together, and is as fast without skipping.
  const bool sparse = job.mask != nullptr && !encoding.pairs();
  const size_t tile_rows = sparse ? SparseTile::kRows : kTileRows * encoding.values_per_word();
  for (Range tile{rows.begin, 0}; tile.begin < rows.end; tile.begin = tile.end) {
    tile.end = std::min(tile.begin + tile_rows, rows.end);
    const auto gradient_of = [&](size_t row, float* out) HWY_ATTR {
      OutputGradient(job, row, out, bias_gradient);
      if (!job.input_gradient[0]) return;
      encoding.Along(out, job.outputs,
                     scratch.gradient_rows + ((row - tile.begin) * RowStep(job.outputs)));
    };
    if (sparse) {
      SparseShare(job, tile, scratch, gradient_of, gradient, tile.begin > rows.begin);
    } else {
      DenseShare(job, tile, scratch, gradient_of, gradient, tile.begin > rows.begin);
    }
    if (job.input_gradient[0]) InputGradient(job, tile, scratch);
  }
}

int64_t UnitInUse() { return HWY_TARGET; }
bool UnitHasPairs() { return kHasPairs; }

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sluice {

HWY_EXPORT(Backward);
HWY_EXPORT(Forward);
HWY_EXPORT(MaskBytes);
HWY_EXPORT(Pack);
HWY_EXPORT(UnitHasPairs);
HWY_EXPORT(UnitInUse);

namespace {

size_t WordsOf(size_t depth, size_t columns) { return depth * PaddedColumns(columns); }

PackedWeights Packed(float* space, const Matrix& weights, Precision precision, bool transpose) {
  PackedWeights packed{.depth = transpose ? weights.columns() : weights.rows,
                       .columns = transpose ? weights.rows : weights.columns(),
                       .precision = precision};
  packed.words = space;
  HWY_DYNAMIC_DISPATCH(Pack)(weights, transpose, space + WordsOf(packed.depth, packed.columns),
                             packed);
  return packed;
}

}  // namespace

// Two rows of scratch space follow the words.
size_t PackedWeights::Floats(size_t depth, size_t columns) {
  return WordsOf(depth, columns) + HWY_STATIC_DISPATCH(PackScratchFloats)(columns);
}

PackedWeights PackedWeights::ForForward(BufferManager& memory, const Matrix& weights,
                                        Precision precision) {
  auto space = memory.AllocateArray<float>(Floats(weights.columns(), weights.rows), "weights");
  PackedWeights packed = ForForward(space.data(), weights, precision);
  packed.owned = std::move(space);
  return packed;
}

PackedWeights PackedWeights::ForForward(float* space, const Matrix& weights, Precision precision) {
  return Packed(space, weights, precision, /*transpose=*/true);
}

PackedWeights PackedWeights::ForBackward(float* space, const Matrix& weights, Precision precision) {
  return Packed(space, weights, precision, /*transpose=*/false);
}

size_t MaskRowBytes(size_t outputs) { return HWY_DYNAMIC_DISPATCH(MaskBytes)(outputs); }

size_t DenseScratchFloats(size_t inputs, size_t outputs) {
  return HWY_STATIC_DISPATCH(ScratchFloats)(inputs, outputs);
}

void DenseForward(const DenseForwardJob& job, Range rows, Rows out, float* scratch) {
  HWY_DYNAMIC_DISPATCH(Forward)(job, rows, out, scratch);
}

void DenseBackward(const DenseBackwardJob& job, Range rows, float* gradient, float* scratch) {
  HWY_DYNAMIC_DISPATCH(Backward)(job, rows, gradient, scratch);
}

std::string_view VectorUnit() { return hwy::TargetName(HWY_DYNAMIC_DISPATCH(UnitInUse)()); }

bool HasNativeBf16() { return HWY_DYNAMIC_DISPATCH(UnitHasPairs)(); }

}  // namespace sluice
#endif

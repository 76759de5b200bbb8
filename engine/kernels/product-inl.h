// A matrix product for tiles that sit in cache, after Goto and van de Geijn (2008): a few rows of
// the result stay in registers while a packed panel of the right operand streams past.
//
// Operands are arrays of 32-bit words. A word is one float or, where the processor has a bf16 dot
// product, two bf16 values that are neighbours along the summed dimension. Each result is summed in
// ascending order along that dimension, so it does not depend on how the work is tiled.
//
// Highway includes this once for each vector unit.
#if defined(SLUICE_KERNELS_PRODUCT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SLUICE_KERNELS_PRODUCT_INL_H
#undef SLUICE_KERNELS_PRODUCT_INL_H
#else
#define SLUICE_KERNELS_PRODUCT_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstring>

#include "engine/kernels/dense.h"
#include "engine/kernels/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {

// The vectors in a row of a register tile: as many as the processor has registers for.
inline constexpr size_t kPanelVectors = HWY_ARCH_X86 && kLanes < 16 ? 2 : 4;
inline constexpr size_t kPanelColumns = kPanelVectors * kLanes;
inline constexpr size_t kDepthBlock = 256;

// Intel's bf16 dot product has about half the throughput of its multiply-add on floats.
#if HWY_NATIVE_DOT_BF16 && HWY_TARGET == HWY_AVX3_ZEN4
inline constexpr bool kHasPairs = true;
#else
inline constexpr bool kHasPairs = false;
#endif

using Pairs = hn::Repartition<hwy::bfloat16_t, Floats>;
inline constexpr Pairs kPairs;

// How values become operand words at one precision.
class Encoding {
 public:
  explicit Encoding(Precision precision) : narrow_(precision == Precision::kBf16) {}

  bool pairs() const { return kHasPairs && narrow_; }
  size_t values_per_word() const { return pairs() ? 2 : 1; }
  size_t WordsFor(size_t values) const { return CeilDiv(values, values_per_word()); }

  // Encodes a row that runs along the summed dimension, zero-padded to kColumnStep.
  void Along(const float* values, size_t count, float* words) const {
    if (!pairs()) {
      Across(values, values, count, words);
      return;
    }
    for (size_t i = 0; i < count; i += 2 * kLanes) {
      const auto pair = hn::OrderedDemote2To(kPairs, hn::LoadU(kFloats, values + i),
                                             hn::LoadU(kFloats, values + i + kLanes));
      hn::StoreU(hn::BitCast(kFloats, pair), kFloats, words + (i / 2));
    }
  }

  // Encodes a row that runs across the summed dimension and, for pairs, the row after it.
  void Across(const float* values, const float* next, size_t count, float* words) const {
    if (pairs()) {
      const hn::RebindToUnsigned<Pairs> halves;
      const auto lane = hn::Iota(halves, 0);
      const auto odd = hn::And(lane, hn::Set(halves, 1));
      const auto interleave = hn::IndicesFromVec(
          halves, hn::Add(hn::ShiftRight<1>(lane), hn::Mul(odd, hn::Set(halves, kLanes))));
      for (size_t i = 0; i < count; i += kLanes) {
        const auto both = hn::OrderedDemote2To(kPairs, hn::LoadU(kFloats, values + i),
                                               hn::LoadU(kFloats, next + i));
        const auto pair = hn::TableLookupLanes(hn::BitCast(halves, both), interleave);
        hn::StoreU(hn::BitCast(kFloats, pair), kFloats, words + i);
      }
      return;
    }
    for (size_t i = 0; i < count; i += kLanes) {
      const Vector word = hn::LoadU(kFloats, values + i);
      hn::StoreU(narrow_ ? Rounded(word) : word, kFloats, words + i);
    }
  }

 private:
  bool narrow_;
};

// The left operand: word (row, k) is at data[row * row_step + k * depth_step]. Rows up to the next
// multiple of kRowStep must be readable.
struct LeftOperand {
  const float* data;
  size_t rows;
  size_t row_step;
  size_t depth_step;
};

// The right operand, in panels of kPanelColumns, each of them row-major.
struct RightOperand {
  size_t WidthAt(size_t column) const { return std::min(kPanelColumns, columns - column); }
  float* At(size_t k, size_t column) const {
    return data + (column * depth) + (k * WidthAt(column));
  }

  // Stores word row `k`; see Encoding::Across.
  void SetRow(Encoding encoding, size_t k, const float* values, const float* next) const {
    for (size_t column = 0; column < columns; column += kPanelColumns) {
      encoding.Across(values + column, next + column, WidthAt(column), At(k, column));
    }
  }

  float* data;
  size_t depth;    // The length of the summed dimension, in words.
  size_t columns;  // A multiple of kColumnStep.
};

// Memory to pull into cache a little at a time while the arithmetic runs.
struct Readahead {
  const std::byte* next = nullptr;
  size_t bytes = 0;
};

struct RegisterTile {
  LeftOperand left;
  const float* right;
  size_t depth;
  float* out;
  size_t out_step;
  bool accumulate;
  const std::byte* readahead;
  size_t readahead_step;
};

template <bool kUsePairs>
HWY_INLINE Vector MultiplyAdd(Vector left, Vector right, Vector sum) {
  if constexpr (kUsePairs) {
    Vector unused = hn::Zero(kFloats);  // The native instruction needs only one accumulator.
    return hn::ReorderWidenMulAccumulate(kFloats, hn::BitCast(kPairs, left),
                                         hn::BitCast(kPairs, right), sum, unused);
  } else {
    return hn::MulAdd(left, right, sum);
  }
}

template <bool kUsePairs, size_t kVectors>
HWY_NOINLINE void MultiplyTile(const RegisterTile& tile) {
  Vector sums[kRowStep][kVectors];
  float* const out = tile.out;
  const size_t out_step = tile.out_step;
#pragma GCC unroll 8
  for (size_t r = 0; r < kRowStep; ++r) {
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      sums[r][v] = tile.accumulate ? hn::LoadU(kFloats, out + (r * out_step) + (v * kLanes))
                                   : hn::Zero(kFloats);
    }
  }
  const float* left = tile.left.data;
  const float* right = tile.right;
  const std::byte* readahead = tile.readahead;
  for (size_t k = tile.depth; k > 0; --k) {
    __builtin_prefetch(readahead, 0, 2);
    Vector columns[kVectors];
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) columns[v] = hn::LoadU(kFloats, right + (v * kLanes));
#pragma GCC unroll 8
    for (size_t r = 0; r < kRowStep; ++r) {
      const Vector word = hn::Set(kFloats, left[r * tile.left.row_step]);
#pragma GCC unroll 4
      for (size_t v = 0; v < kVectors; ++v) {
        sums[r][v] = MultiplyAdd<kUsePairs>(word, columns[v], sums[r][v]);
      }
    }
    left += tile.left.depth_step;
    right += kVectors * kLanes;
    readahead += tile.readahead_step;
  }
#pragma GCC unroll 8
  for (size_t r = 0; r < kRowStep; ++r) {
#pragma GCC unroll 4
    for (size_t v = 0; v < kVectors; ++v) {
      hn::StoreU(sums[r][v], kFloats, out + (r * out_step) + (v * kLanes));
    }
  }
}

template <bool kUsePairs>
inline constexpr std::array kTileKernels = {MultiplyTile<kUsePairs, 1>, MultiplyTile<kUsePairs, 2>,
                                            MultiplyTile<kUsePairs, 3>, MultiplyTile<kUsePairs, 4>};

// out = left * right, or out += it. `out` is row-major with right.columns columns, and has room
// for left.rows rounded up to kRowStep.
inline void Multiply(Encoding encoding, const LeftOperand& left, const RightOperand& right,
                     float* out, bool accumulate, Readahead readahead = {}) {
  // NOLINTNEXTLINE(misc-redundant-expression): they differ where there is a bf16 dot product.
  const auto& kernels = encoding.pairs() ? kTileKernels<kHasPairs> : kTileKernels<false>;
  const size_t steps =
      CeilDiv(left.rows, kRowStep) * CeilDiv(right.columns, kPanelColumns) * right.depth;
  RegisterTile tile{
      .left = left,
      .out_step = right.columns,
      .readahead = readahead.bytes > 0 ? readahead.next : reinterpret_cast<const std::byte*>(out),
      .readahead_step = std::min(CeilDiv(readahead.bytes, steps), kCacheLine)};
  for (size_t k = 0; k < right.depth; k += kDepthBlock) {
    tile.depth = std::min(kDepthBlock, right.depth - k);
    tile.accumulate = accumulate || k > 0;
    for (size_t column = 0; column < right.columns; column += kPanelColumns) {
      const auto kernel = kernels[(right.WidthAt(column) / kLanes) - 1];
      tile.right = right.At(k, column);
      for (size_t row = 0; row < left.rows; row += kRowStep) {
        tile.left.data = left.data + (row * left.row_step) + (k * left.depth_step);
        tile.out = out + (row * right.columns) + column;
        kernel(tile);
        tile.readahead += tile.depth * tile.readahead_step;
      }
    }
  }
}

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

// A product whose left operand is mostly zeros, for the gradient of a layer's weights.
//
// ReLU and dropout leave a quarter or so of an output gradient. Each value that is left multiplies
// one input row, which comes from the first-level cache as fast as it can be multiplied, so the
// zeros are skipped at little cost. Sums run in the order of the dense product, and have the same
// values.
//
// Highway includes this once for each vector unit.
#if defined(SLUICE_KERNELS_SPARSE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef SLUICE_KERNELS_SPARSE_INL_H
#undef SLUICE_KERNELS_SPARSE_INL_H
#else
#define SLUICE_KERNELS_SPARSE_INL_H
#endif

#include <algorithm>
#include <array>
#include <span>

#include "engine/kernels/product-inl.h"

HWY_BEFORE_NAMESPACE();
namespace sluice::HWY_NAMESPACE {

// Some rows of the sparse operand, which are stored whole, and of the other operand.
struct SparseOperands {
  const float* values;  // One column of the sparse operand.
  size_t value_step;
  const float* rows;  // A panel of the other operand.
  size_t row_step;
};

// Sets the first kVectors vectors of `out` to the sum of value * row over the rows whose bits are
// set in `nonzero`, or adds that sum to them if `accumulate`.
template <size_t kVectors>
HWY_INLINE void AddScaledRows(uint64_t nonzero, const SparseOperands& in, float* out,
                              bool accumulate) {
  Vector sums[kVectors];
#pragma GCC unroll 8
  for (size_t v = 0; v < kVectors; ++v) {
    sums[v] = accumulate ? hn::LoadU(kFloats, out + (v * kLanes)) : hn::Zero(kFloats);
  }
  for (; nonzero != 0; nonzero &= nonzero - 1) {
    const size_t r = hwy::Num0BitsBelowLS1Bit_Nonzero64(nonzero);
    const Vector value = hn::Set(kFloats, in.values[r * in.value_step]);
    const float* row = in.rows + (r * in.row_step);
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(value, hn::LoadU(kFloats, row + (v * kLanes)), sums[v]);
    }
  }
#pragma GCC unroll 8
  for (size_t v = 0; v < kVectors; ++v) hn::StoreU(sums[v], kFloats, out + (v * kLanes));
}

// A few rows that are mostly zeros, with a word for each column that says which rows are not.
class SparseTile {
 public:
  // A panel of that many rows of the other operand stays in the first-level cache.
  static constexpr size_t kRows = 64;

  // The floats that a tile takes, if its rows are `step` apart.
  static constexpr size_t SpaceFor(size_t step) { return (kRows + 2) * step; }

  SparseTile(float* space, size_t columns, size_t step)
      : columns_(columns),
        step_(step),
        values_(space),
        halves_(reinterpret_cast<uint32_t*>(space + (kRows * step))) {
    std::fill_n(halves_, 2 * step, 0);
  }

  // The caller writes a row here, zero-padded to a whole vector, and then calls Mark.
  float* Row(size_t row) const { return values_ + (row * step_); }

  void Mark(size_t row) const {
    const float* const values = Row(row);
    uint32_t* const half = halves_ + (row / 32 * step_);
    const auto bit = hn::Set(kWords, 1U << (row % 32));
    for (size_t c = 0, end = columns_; c < end; c += kLanes) {
      const auto kept = hn::Ne(hn::LoadU(kFloats, values + c), hn::Zero(kFloats));
      const auto more = hn::IfThenElseZero(hn::RebindMask(kWords, kept), bit);
      hn::StoreU(hn::Or(hn::LoadU(kWords, half + c), more), kWords, half + c);
    }
  }

  // out = transpose(this) * rows, or out += it. Both have `width` columns, a multiple of
  // kColumnStep, and `rows` are `row_step` apart.
  void MultiplyTransposed(const float* rows, size_t row_step, size_t width, float* out,
                          bool accumulate, Readahead readahead) const {
    constexpr std::array kPanels = {&SparseTile::MultiplyPanel<1>, &SparseTile::MultiplyPanel<2>,
                                    &SparseTile::MultiplyPanel<3>, &SparseTile::MultiplyPanel<4>,
                                    &SparseTile::MultiplyPanel<5>, &SparseTile::MultiplyPanel<6>,
                                    &SparseTile::MultiplyPanel<7>, &SparseTile::MultiplyPanel<8>};
    constexpr size_t kPanel = kPanels.size() * kLanes;
    readahead.bytes = CeilDiv(readahead.bytes, CeilDiv(width, kPanel));
    for (size_t first = 0; first < width; first += kPanel, readahead.next += readahead.bytes) {
      (this->*kPanels[(std::min(kPanel, width - first) / kLanes) - 1])(
          {values_, step_, rows + first, row_step}, {out + first, width}, accumulate, readahead);
    }
  }

 private:
  template <size_t kVectors>
  HWY_NOINLINE void MultiplyPanel(SparseOperands in, Rows out, bool accumulate,
                                  Readahead readahead) const {
    const size_t each = CeilDiv(readahead.bytes, columns_);
    for (size_t column = 0; column < columns_; ++column, ++in.values, readahead.next += each) {
      for (size_t at = 0; at < each; at += kCacheLine)
        __builtin_prefetch(readahead.next + at, 0, 2);
      AddScaledRows<kVectors>(halves_[column] | (uint64_t{halves_[step_ + column]} << 32), in,
                              out[column], accumulate);
    }
  }

  size_t columns_;
  size_t step_;
  float* values_;
  uint32_t* halves_;  // Each column's bits for the first 32 rows, and then those for the rest.
};

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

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

struct Nonzero {
  uint32_t offset;  // Where the value's row starts in the other operand, in floats.
  float value;
};

// Sets the first kVectors vectors of `out` to the sum of value * rows[offset], or adds that sum to
// them if `accumulate`.
template <size_t kVectors>
HWY_NOINLINE void AddScaledRows(std::span<const Nonzero> list, const float* rows, float* out,
                                bool accumulate) {
  Vector sums[kVectors];
#pragma GCC unroll 8
  for (size_t v = 0; v < kVectors; ++v) {
    sums[v] = accumulate ? hn::LoadU(kFloats, out + (v * kLanes)) : hn::Zero(kFloats);
  }
  for (const Nonzero& nonzero : list) {
    const Vector value = hn::Set(kFloats, nonzero.value);
    const float* row = rows + nonzero.offset;
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(value, hn::LoadU(kFloats, row + (v * kLanes)), sums[v]);
    }
  }
#pragma GCC unroll 8
  for (size_t v = 0; v < kVectors; ++v) hn::StoreU(sums[v], kFloats, out + (v * kLanes));
}

// The nonzero values of up to kTileRows rows, kept column by column.
class SparseTile {
 public:
  static constexpr size_t SpaceFor(size_t columns) {
    return (PaddedColumns(columns) * ((2 * kColumnSlots) + 2)) + kColumnStep;
  }

  SparseTile(float* space, size_t columns)
      : columns_(columns),
        nonzeros_(reinterpret_cast<Nonzero*>(space)),
        sizes_(reinterpret_cast<uint32_t*>(nonzeros_ + (PaddedColumns(columns) * kColumnSlots))),
        found_(sizes_ + PaddedColumns(columns)) {}

  void Clear() { std::fill_n(sizes_, columns_, 0); }

  // `values` is zero-padded to a whole vector.
  void AddRow(const float* values, uint32_t offset) {
    size_t count = 0;
    for (size_t c = 0; c < columns_; c += kLanes) {
      const auto kept = hn::Ne(hn::LoadU(kFloats, values + c), hn::Zero(kFloats));
      count += hn::CompressStore(hn::Iota(kWords, static_cast<uint32_t>(c)),
                                 hn::RebindMask(kWords, kept), kWords, found_ + count);
    }
    for (const uint32_t column : std::span(found_, count)) {
      nonzeros_[(column * kColumnSlots) + sizes_[column]++] = {offset, values[column]};
    }
  }

  // out = transpose(this) * rows, or out += it. Both have `width` columns, a multiple of
  // kColumnStep.
  void MultiplyTransposed(const float* rows, size_t width, float* out, bool accumulate,
                          Readahead readahead) const {
    constexpr std::array kKernels = {AddScaledRows<1>, AddScaledRows<2>, AddScaledRows<3>,
                                     AddScaledRows<4>, AddScaledRows<5>, AddScaledRows<6>,
                                     AddScaledRows<7>, AddScaledRows<8>};
    constexpr size_t kPanel = kKernels.size() * kLanes;
    const size_t each = CeilDiv(readahead.bytes, CeilDiv(width, kPanel) * columns_);
    for (size_t first = 0; first < width; first += kPanel) {
      const auto kernel = kKernels[(std::min(kPanel, width - first) / kLanes) - 1];
      for (size_t column = 0; column < columns_; ++column, readahead.next += each) {
        for (size_t at = 0; at < each; at += kCacheLine)
          __builtin_prefetch(readahead.next + at, 0, 2);
        float* sums = out + (column * width) + first;
        Prefetch(sums + width, kPanel * sizeof(float));
        Prefetch(nonzeros_ + ((column + 1) * kColumnSlots), 4 * kCacheLine);
        kernel({nonzeros_ + (column * kColumnSlots), sizes_[column]}, rows + first, sums,
               accumulate);
      }
    }
  }

 private:
  // A column takes an odd number of cache lines.
  static constexpr size_t kColumnSlots = kTileRows + 8;

  size_t columns_;
  Nonzero* nonzeros_;
  uint32_t* sizes_;
  uint32_t* found_;
};

}  // namespace sluice::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif

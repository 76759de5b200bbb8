// Copying, converting and adding up rows.
#pragma once

#include <bit>

#include "engine/kernels/matrix.h"
#include "engine/kernels/portable/team.h"
#include "storage/base/arithmetic.h"

namespace sluice::portable {

constexpr float FromBf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

constexpr bool IsNan(uint32_t bits) { return (bits & 0x7FFFFFFFU) > 0x7F800000U; }

// Rounds `value` to the nearest bf16. Ties go to even.
constexpr uint16_t ToBf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (IsNan(bits)) return 0x7FC0;
  return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

// Decodes a finite f16. A data set holds no other.
constexpr float FromF16(uint16_t bits) {
  const float size = std::bit_cast<float>((bits & 0x7FFFU) << 13) * 0x1p112F;
  return (bits & 0x8000U) != 0 ? -size : size;
}

constexpr float FromHalf(uint16_t bits, FeatureType type) {
  return type == FeatureType::kF16 ? FromF16(bits) : FromBf16(bits);
}

SLUICE_PORTABLE inline float ElementOf(const std::byte* row, FeatureType type, size_t column) {
  if (type == FeatureType::kF32) return reinterpret_cast<const float*>(row)[column];
  return FromHalf(reinterpret_cast<const uint16_t*>(row)[column], type);
}

// As ElementOf, for four columns from `column` on.
SLUICE_PORTABLE inline Quad QuadOf(const std::byte* row, FeatureType type, size_t column) {
  if (type == FeatureType::kF32) return Quad::Load(reinterpret_cast<const float*>(row) + column);
  const auto bits = Packet<uint16_t, kQuad>::Load(reinterpret_cast<const uint16_t*>(row) + column);
  Quad values;
  for (size_t i = 0; i < kQuad; ++i) values.at[i] = FromHalf(bits.at[i], type);
  return values;
}

// StoreAs and StoreQuadAs write to a row of kF32 or kBf16.
SLUICE_PORTABLE inline void StoreAs(float value, std::byte* row, FeatureType type, size_t column) {
  if (type == FeatureType::kF32) {
    reinterpret_cast<float*>(row)[column] = value;
  } else {
    reinterpret_cast<uint16_t*>(row)[column] = ToBf16(value);
  }
}

SLUICE_PORTABLE inline void StoreQuadAs(const Quad& values, std::byte* row, FeatureType type,
                                        size_t column) {
  if (type == FeatureType::kF32) return values.Store(reinterpret_cast<float*>(row) + column);
  Packet<uint16_t, kQuad> bits;
  for (size_t i = 0; i < kQuad; ++i) bits.at[i] = ToBf16(values.at[i]);
  bits.Store(reinterpret_cast<uint16_t*>(row) + column);
}

// Sets `out` to `in` times its normalisers, as floats, or adds that to `out` if `add`. An `in` with
// no data stands for zeros.
struct Convert {
  constexpr size_t tasks() const { return rows; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    float* const to = out[row];
    const float scale = in.normalisers == nullptr ? 1 : in.normalisers[row];
    if (in.data == nullptr || scale == 0) {
      if (!add) team.For(in.count, [=](size_t c) { to[c] = 0; });
      return;
    }
    const std::byte* const from = in.data + (row * in.row_bytes);
    const auto* const floats = reinterpret_cast<const float*>(from);
    if (in.type != FeatureType::kF32) {
      team.For(in.count, [=, type = in.type, keep = add](size_t c) {
        to[c] = (keep ? to[c] : 0) + (scale * ElementOf(from, type, c));
      });
    } else if (add) {
      team.For(in.count, [=](size_t c) { to[c] += scale * floats[c]; });
    } else {
      team.For(in.count, [=](size_t c) { to[c] = scale * floats[c]; });
    }
  }

  size_t rows = 0;
  Columns in;
  Rows out;
  bool add = false;
};

// Sets `out` to the sum of `first` and `second`, times `scale`. A null operand is left out, and
// `out` may be either.
struct CombineFloats {
  static constexpr size_t kTaskValues = 1024;

  constexpr size_t tasks() const { return CeilDiv(count, kTaskValues); }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t task, const Team& team) const {
    const size_t start = task * kTaskValues;
    team.For(Least(count - start, kTaskValues), [&](size_t i) {
      const float one = first == nullptr ? 0 : first[start + i];
      out[start + i] = scale * (second == nullptr ? one : one + second[start + i]);
    });
  }

  size_t count = 0;
  const float* first = nullptr;
  const float* second = nullptr;
  float* out = nullptr;
  float scale = 1;
};

// Cuts the rows of `in` into `chunks` ranges. Row i of `out` is the sum of range i.
struct SumRows {
  static constexpr size_t kStrip = 128;  // Columns in a task.

  constexpr size_t tasks() const { return chunks * CeilDiv(columns, kStrip); }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t task, const Team& team) const {
    const Range mine = ShareOf(rows, chunks, task % chunks);
    const size_t first = task / chunks * kStrip;
    const size_t count = columns - first < kStrip ? columns - first : kStrip;
    team.Combine(out[task % chunks] + first, count, mine.size(),
                 [&](size_t i) { return Term{in[mine.begin + i] + first}; });
  }

  size_t rows = 0;
  size_t columns = 0;
  size_t chunks = 1;
  ConstRows in;
  Rows out;
};

// Sets `total` to the sum of `terms`, in order and in double precision.
struct SumTerms {
  static constexpr size_t tasks() { return 1; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t /*task*/, const Team& team) const {
    team.Once([&] {
      double sum = 0;
      for (size_t i = 0; i < count; ++i) sum += terms[i];
      *total = sum;
    });
  }

  size_t count = 0;
  const float* terms = nullptr;
  double* total = nullptr;
};

}  // namespace sluice::portable

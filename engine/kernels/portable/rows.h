// Copying, converting and adding up rows.
#pragma once

#include <bit>

#include "engine/kernels/matrix.h"
#include "engine/kernels/portable/team.h"
#include "storage/base/arithmetic.h"

namespace sluice::portable {

constexpr float FromBf16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

// To the nearest, ties to even. `value` is finite.
constexpr uint16_t ToBf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
}

// For finite values, which are all that a data set holds.
constexpr float FromF16(uint16_t bits) {
  const float size = std::bit_cast<float>((bits & 0x7FFFU) << 13) * 0x1p112F;
  return (bits & 0x8000U) != 0 ? -size : size;
}

SLUICE_PORTABLE inline float ElementOf(const std::byte* row, FeatureType type, size_t column) {
  if (type == FeatureType::kF32) return reinterpret_cast<const float*>(row)[column];
  const uint16_t bits = reinterpret_cast<const uint16_t*>(row)[column];
  return type == FeatureType::kF16 ? FromF16(bits) : FromBf16(bits);
}

// out = in, scaled and as floats; or out += it. With no data in `in`, it stands for zeros.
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

// Row i of `out` is the sum of part i of the rows of `in`.
struct SumRows {
  static constexpr size_t kStrip = 128;  // Columns in a task.

  constexpr size_t tasks() const { return parts * CeilDiv(columns, kStrip); }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t task, const Team& team) const {
    const Range mine = ShareOf(rows, parts, task % parts);
    const size_t first = task / parts * kStrip;
    const size_t count = columns - first < kStrip ? columns - first : kStrip;
    team.Combine(out[task % parts] + first, count, mine.size(),
                 [&](size_t i) { return Term{in[mine.begin + i] + first}; });
  }

  size_t rows = 0;
  size_t columns = 0;
  size_t parts = 1;
  ConstRows in;
  Rows out;
};

}  // namespace sluice::portable

// The operands of a GPU's matrix products.
#pragma once

#include "engine/kernels/portable/rows.h"

namespace sluice::portable {

// Rounds `value` to the nearest number with TF32's ten bits of fraction. Ties go to even.
constexpr float ToTf32(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (IsNan(bits)) return value;
  return std::bit_cast<float>((bits + 0xFFF + ((bits >> 13) & 1)) & ~0x1FFFU);
}

// Writes `left` and `right` side by side, times their normalisers and in the product's own type.
// The rows of `out` from `in_rows` on become zeros.
struct PackOperand {
  constexpr size_t tasks() const { return rows; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    std::byte* const to = out + (row * row_bytes);
    Pack(left, row, to, team);
    Pack(right, row, to + (size_t{left.count} * ElementBytes(type)), team);
  }

  template <typename Team>
  SLUICE_PORTABLE void Pack(const Columns& half, size_t row, std::byte* to,
                            const Team& team) const {
    const bool scaled = row < in_rows && half.normalisers != nullptr;
    const float scale = scaled ? half.normalisers[row] : static_cast<float>(row < in_rows);
    const std::byte* const from = scale == 0 ? nullptr : half.data + (row * half.row_bytes);
    const size_t quads = half.count / kQuad;
    team.For(quads, [&](size_t quad) {
      Quad values = from == nullptr ? Quad{} : QuadOf(from, half.type, quad * kQuad);
      for (float& value : values.at) value = Rounded(scale * value);
      StoreQuadAs(values, to, type, quad * kQuad);
    });
    team.For(half.count % kQuad, [&](size_t more) {
      const size_t c = (quads * kQuad) + more;
      StoreAs(from == nullptr ? 0 : Rounded(scale * ElementOf(from, half.type, c)), to, type, c);
    });
  }

  constexpr float Rounded(float value) const { return tf32 ? ToTf32(value) : value; }

  size_t in_rows = 0;
  Columns left;
  Columns right;
  size_t rows = 0;
  std::byte* out = nullptr;
  size_t row_bytes = 0;
  FeatureType type = FeatureType::kF32;  // kF32 or kBf16.
  bool tf32 = false;
};

}  // namespace sluice::portable

// Views of rows of numbers. They may point into any device's memory.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include "sluice/feature_type.h"
#include "storage/base/keyed_random.h"

namespace sluice {
namespace portable {
struct Pull;
}

// Rows of floats, `step` floats apart. A view with no data stands for an operand that is left out.
template <typename Float>
struct RowsOf {
  constexpr Float* operator[](size_t row) const { return data + (row * step); }
  constexpr explicit operator bool() const { return data != nullptr; }
  constexpr RowsOf From(size_t column) const { return {data + column, step}; }
  template <std::same_as<const float> Const>
  // NOLINTNEXTLINE(google-explicit-constructor): as a pointer converts.
  constexpr operator RowsOf<Const>() const {
    return {data, step};
  }

  Float* data = nullptr;
  size_t step = 0;
};

using Rows = RowsOf<float>;
using ConstRows = RowsOf<const float>;

// Columns of a row-major matrix.
struct Columns {
  static Columns Of(ConstRows rows, uint32_t count) {
    return {reinterpret_cast<const std::byte*>(rows.data), rows.step * sizeof(float), count};
  }
  static Columns Of(const float* values, uint32_t count) { return Of({values, count}, count); }

  bool plain() const { return type == FeatureType::kF32 && normalisers == nullptr; }
  // Requires plain().
  ConstRows floats() const {
    return {reinterpret_cast<const float*>(data), row_bytes / sizeof(float)};
  }

  const std::byte* data = nullptr;
  size_t row_bytes = 0;
  uint32_t count = 0;
  FeatureType type = FeatureType::kF32;
  // What each row is multiplied by. Null if all are 1. A row whose normaliser is 0 is not read.
  const float* normalisers = nullptr;
};

// One set of columns, or two side by side, such as a layer's neighbour sums and its roots.
struct Matrix {
  size_t columns() const { return halves[0].count + halves[1].count; }

  size_t rows = 0;
  std::array<Columns, 2> halves;
  // If set, the halves hold no values. They are this job's sums and any roots, which a layer on the
  // host adds up again each time that it needs a row.
  const portable::Pull* deferred = nullptr;
};

// Whether a value is dropped is a function of the key, its row and its column.
struct Dropout {
  constexpr float scale() const { return static_cast<float>(1 / (1 - rate)); }
  constexpr uint32_t threshold() const { return static_cast<uint32_t>(rate * 0x1p32); }
  constexpr uint64_t RowKey(uint64_t row) const { return key.With(row).bits(); }

  // A value's random bits, by multiplying and xor-shifting. The value is dropped if they are below
  // threshold().
  static constexpr uint32_t Bits(uint64_t row_key, uint32_t column) {
    uint32_t x = static_cast<uint32_t>(row_key) + column;
    x = (x ^ (x >> 16)) * 0x9E3779B1;
    x = (x ^ (x >> 15) ^ static_cast<uint32_t>(row_key >> 32)) * 0x85EBCA77;
    return (x ^ (x >> 13)) * 0xC2B2AE3D;
  }

  double rate = 0;
  RandomKey key{0};
};

}  // namespace sluice

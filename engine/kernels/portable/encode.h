// From the raw cells, ages and degrees of a typed batch to what a model multiplies.
// storage/dataset/field.h says what a cell holds.
#pragma once

#include <bit>

#include "engine/kernels/portable/sparse_product.h"

namespace sluice::portable {

// A field of `width` floats. It gives (value - centre) * scale for each, and then a flag that is 1
// if the field is missing. A missing value gives 0.
struct NumberField {
  uint32_t cell = 0;  // The field's first cell in a row.
  uint32_t width = 1;
  uint32_t log = 0;  // Whether a value is first replaced by SignedLog of it.
  float centre = 0;
  float scale = 1;
};

SLUICE_PORTABLE inline float SignedLog(float x) { return copysignf(log1pf(fabsf(x)), x); }

// Writes what each field gives, side by side. With no fields it writes the single number 1.
struct EncodeNumbers {
  static constexpr float kClip = 5;  // No number is larger in size.

  constexpr size_t tasks() const { return rows; }

  SLUICE_PORTABLE static float Standardised(const NumberField& field, float value) {
    const float scaled = (value - field.centre) * field.scale;
    const float above = scaled < -kClip ? -kClip : scaled;
    const float clipped = above > kClip ? kClip : above;
    return std::isnan(clipped) ? 0 : clipped;
  }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    float* to = out[row];
    if (count == 0) team.Once([=] { *to = 1; });
    for (size_t f = 0; f < count; ++f) {
      const NumberField field = fields[f];
      const uint32_t* const from = cells + (row * step) + field.cell;
      if (field.width > 1) {
        team.For(field.width,
                 [=](size_t c) { to[c] = Standardised(field, std::bit_cast<float>(from[c])); });
      }
      team.Once([=] {
        const auto first = std::bit_cast<float>(from[0]);
        to[0] = Standardised(field, field.log != 0 ? SignedLog(first) : first);
        to[field.width] = std::isnan(first) ? 1 : 0;
      });
      to += field.width + 1;
    }
  }

  size_t rows = 0;
  const uint32_t* cells = nullptr;
  size_t step = 0;  // The cells in a row.
  const NumberField* fields = nullptr;
  size_t count = 0;  // The number of fields.
  Rows out;
};

// A field of one 32-bit code, or of the 16-bit codes of words, that has some rows of a table of
// embeddings. If it has buckets, a code takes the row code % buckets. If not, entry i of its
// vocabulary takes the row i + 1, and all other codes share row 0.
struct CodeField {
  uint32_t cell = 0;   // The field's first cell in a row.
  uint32_t words = 0;  // The most words of a text, or 0 for a category.
  uint32_t first_row = 0;
  uint32_t buckets = 0;
  uint32_t first_code = 0;  // Where the field's vocabulary, which ascends, starts among all.
  uint32_t codes = 0;       // The size of the field's vocabulary.
};

// Writes the entries of a SparseMatrix that adds up each row's embeddings: one entry for a
// category, and `words` entries for a text, whose embeddings are averaged.
struct EncodeCodes {
  constexpr size_t tasks() const { return rows; }

  constexpr uint32_t RowOf(const CodeField& field, uint32_t code) const {
    if (field.buckets > 0) return field.first_row + (code % field.buckets);
    if (field.codes == 0) return field.first_row;
    const uint32_t* const known = vocabularies + field.first_code;
    uint32_t low = 0;
    for (uint32_t left = field.codes; left > 1; left -= left / 2) {
      low += known[low + (left / 2)] <= code ? left / 2 : 0;
    }
    return field.first_row + (known[low] == code ? low + 1 : 0);
  }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    size_t entry = row * width;
    for (size_t f = 0; f < count; ++f) {
      const CodeField field = fields[f];
      const uint32_t* const from = cells + (row * step) + field.cell;
      if (field.words == 0) {
        team.Once([&] {
          indices[entry] = RowOf(field, from[0]);
          weights[entry] = 1;
        });
        ++entry;
        continue;
      }
      const auto word = [=](size_t i) { return (from[i / 2] >> (i % 2 * 16)) & 0xFFFF; };
      const float words = team.Sum(field.words, [=](size_t i) { return word(i) == 0 ? 0.F : 1.F; });
      team.For(field.words, [&](size_t i) {
        indices[entry + i] = word(i) == 0 ? kNoIndex : RowOf(field, word(i));
        weights[entry + i] = word(i) == 0 ? 0 : 1 / words;
      });
      entry += field.words;
    }
  }

  size_t rows = 0;
  const uint32_t* cells = nullptr;
  size_t step = 0;  // The cells in a row.
  const CodeField* fields = nullptr;
  size_t count = 0;  // The number of fields.
  const uint32_t* vocabularies = nullptr;
  size_t width = 0;  // The entries of a row.
  uint32_t* indices = nullptr;
  float* weights = nullptr;
};

// Writes each node's row in a table of the first `known` nodes, or kNoIndex if it has none.
struct EncodeNodes {
  constexpr size_t tasks() const { return rows; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t row, const Team& team) const {
    team.Once(
        [&] { indices[row] = nodes[row] < known ? static_cast<uint32_t>(nodes[row]) : kNoIndex; });
  }

  size_t rows = 0;
  const uint64_t* nodes = nullptr;
  uint64_t known = 0;
  uint32_t* indices = nullptr;
};

// For each list, writes the mean of exp(-age * rate) at each rate if there are `ages`, and then
// log(1 + degree) if there are `degrees`. An age below 0 counts as 0.
struct EncodeAges {
  static constexpr size_t kRates = 8;

  constexpr size_t tasks() const { return lists.lists; }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t list, const Team& team) const {
    float* const to = out[list];
    if (degrees != nullptr) {
      team.Once([&] { to[ages == nullptr ? 0 : kRates] = log1pf(degrees[list]); });
    }
    if (ages == nullptr) return;
    const Range entries = lists.Entries(list);
    const float share = 1 / static_cast<float>(entries.size());
    team.For(kRates, [=](size_t r) { to[r] = 0; });
    for (size_t entry = entries.begin; entry < entries.end; ++entry) {
      team.For(kRates, [&, age = ages[entry] < 0 ? 0 : ages[entry]](size_t r) {
        to[r] += share * ExpOfNegative(-age * rates[r]);
      });
    }
  }

  SparseMatrix lists;  // Only the lists' extents are read.
  const float* ages = nullptr;
  const float* degrees = nullptr;
  std::array<float, kRates> rates{};
  Rows out;
};

}  // namespace sluice::portable

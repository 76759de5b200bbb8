// A field: one column of a user's table that is a feature, as a typed graph stores it.
//
// All the fields of a node or an edge lie side by side in one row of 4-byte *cells*. A cell depends
// on the user's value alone, and never on other rows. So rows that come later change no cell, and
// whatever is learnt from a column, such as its mean or its vocabulary, belongs to a run.
//
//   number, log      a float as it was given, or NaN if it is missing
//   date             the same, in days since 1970
//   vector           `width` floats, all NaN if it is missing
//   category, hash   a *code*: 32 bits of a hash of the value's text, or 0 if it is missing
//   text             the 16-bit codes of its first kTextWords distinct words, and then zeros
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "sluice/dataset.h"

namespace sluice {

inline constexpr uint32_t kCellBytes = 4;
inline constexpr uint32_t kTextWords = 64;
inline constexpr uint32_t kTextCells = kTextWords / 2;
inline constexpr size_t kMostNamedCategories = 4096;

struct Field {
  std::string name;  // The column's header.
  ColumnEncoding encoding = ColumnEncoding::kNumber;
  uint32_t width = 1;  // The cells that it takes.
  // For a category: the first kMostNamedCategories values that were met. They are for people, and
  // no result depends on them.
  std::vector<std::string> categories;

  bool operator==(const Field&) const = default;
};

// The cells in a row of these fields.
inline uint32_t CellsOf(std::span<const Field> fields) {
  uint32_t cells = 0;
  for (const Field& field : fields) cells += field.width;
  return cells;
}

}  // namespace sluice

// What the first values of a column look like, and the encoding that suits them.
#pragma once

#include <cstdint>
#include <optional>

#include "storage/dataset/field.h"
#include "storage/dataset/time.h"
#include "storage/input/table.h"

namespace sluice {

// The rows whose values decide a column's encoding. It is a count, so the budget has no say.
inline constexpr uint64_t kTalliedRows = 4096;

// It counts the kinds of the values and never how many differ, since later rows change that.
struct ValueTally {
  void Add(const Cell& cell, char decimal, const TimeStyle& style);

  // The encoding for `column` of `table`, whose values these are. Nothing if there were none.
  std::optional<ColumnEncoding> Encoding(const TableInfo& table, size_t column) const;

  uint32_t values = 0;         // The cells that are not missing. The next seven count some of them.
  uint32_t numbers = 0;        // Those with units or thousands separators count too.
  uint32_t digits = 0;         // Numbers that are texts of digits alone.
  uint32_t codes = 0;          // Numbers such as 02134, whose zeros show that they are names.
  uint32_t dates = 0;          // Those that need a time_format count too.
  uint32_t number_lists = 0;   // Lists of numbers.
  uint32_t word_lists = 0;     // Lists of anything else.
  uint32_t phrases = 0;        // Texts of several words.
  uint32_t first_length = 0;   // The items in the first list of numbers.
  uint32_t other_lengths = 0;  // The lists of numbers that have another length.
};

}  // namespace sluice

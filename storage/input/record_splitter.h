// Cuts one record of delimited text into cells.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "storage/input/cell.h"

namespace sluice {

struct Syntax {
  // What divides cells. A space stands for any run of spaces and tabs.
  std::string separator = ",";
  bool quotes = true;  // RFC 4180: a quoted cell may hold separators, line ends, and "" for ".
};

struct Record {
  size_t bytes = 0;  // The record's length. 0 if a quote is still open where the text ends.
  uint64_t lines = 1;
  size_t cells = 0;
  size_t filled = 0;     // Cells up to the last that is not empty.
  bool quoted = false;   // Whether any cell was quoted.
  bool escaped = false;  // Whether a cell still holds a doubled quote. See Unescape.
  bool stray = false;    // Whether text follows a closing quote.

  bool blank() const { return filled == 0 && !quoted; }
};

// Splits the first record of `text`, which ends in '\n' and has TextBuffer::kPadding readable bytes
// after that. Spaces round a cell are not part of it. Cells beyond `out` are only counted.
Record SplitRecord(std::string_view text, const Syntax& syntax, std::span<Cell> out);

// Turns "" into " in the quoted cells of a record, in place. `text` is what they point into.
void Unescape(std::span<char> text, std::span<Cell> cells);

}  // namespace sluice

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "storage/input/record_splitter.h"
#include "storage/input/text_buffer.h"

namespace sluice {

struct SampleRow {
  uint64_t line = 0;
  Record record;
  // The row's cells. A very wide row keeps only its start, unless it is among the first few.
  std::vector<Cell> cells;
};

// The first lines of a file, to try separators on. Valid until its window next moves.
class TextSample {
 public:
  // Extends `window` until it holds the sample. Comments too long to hold are consumed.
  TextSample(TextBuffer& window, std::string comments);

  // The rows that are neither blank nor comments.
  std::vector<SampleRow> Split(const Syntax& syntax) const;
  void FailIfQuoteIsOpen(const Syntax& syntax) const;

 private:
  bool IsSkipped(std::string_view text) const;

  const TextBuffer& window_;
  std::string comments_;
  std::string_view text_;
};

// The later half of `rows`, which is past any title and header.
std::span<const SampleRow> BodyOf(std::span<const SampleRow> rows);

// Whether a cell is a number, with either decimal mark, or says that one is missing.
bool LooksNumeric(const Cell& cell);

[[noreturn]] void FailOpenQuote(const std::string& name, uint64_t line);

}  // namespace sluice

#include "storage/input/record_splitter.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace sluice {
namespace {

constexpr uint64_t kOnes = 0x0101'0101'0101'0101;

// The first of `a`, `b` and '\n', eight bytes at a time.
const char* FindEnd(const char* at, char a, char b) {
  for (;; at += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, at, sizeof word);
    // The lowest mark is on the first byte that equals `c`.
    const auto marks = [word](char c) {
      const uint64_t difference = word ^ (kOnes * static_cast<uint8_t>(c));
      return (difference - kOnes) & ~difference & (kOnes << 7);
    };
    const uint64_t found = marks(a) | marks(b) | marks('\n');
    if (found != 0) return at + (std::countr_zero(found) / 8);
  }
}

// Spaces, control characters, and the bytes of a no-break space among others.
bool MayBeSpace(char c) { return static_cast<signed char>(c) <= ' '; }

// The quote that closes a cell which starts at `at`, or `end`.
const char* FindClosingQuote(const char* at, const char* end, Record& record) {
  for (;; at += 2) {
    at = std::find(at, end, '"');
    if (at == end || at[1] != '"') return at;
    record.escaped = true;
  }
}

}  // namespace

Record SplitRecord(std::string_view text, const Syntax& syntax, std::span<Cell> out) {
  const char separator = syntax.separator[0];
  const size_t width = syntax.separator.size();
  const bool runs = width == 1 && separator == ' ';
  const char* const end = text.data() + text.size();
  const auto find_end = [&](const char* at) {
    at = FindEnd(at, separator, runs ? '\t' : separator);
    while (width > 1 && *at != '\n' && !std::string_view(at, end).starts_with(syntax.separator)) {
      at = FindEnd(at + 1, separator, separator);
    }
    return at;
  };
  const auto skip_spaces = [&](const char* at) {
    while ((*at == ' ' || *at == '\t' || *at == '\r') && (runs || *at != separator)) ++at;
    return at;
  };
  Record record;
  const char* at = text.data();
  for (;; at += width) {
    at = skip_spaces(at);
    if (runs && *at == '\n') break;
    const char* const start = at;
    std::string_view cell;
    if (*at == '"' && syntax.quotes) {
      const char* close = FindClosingQuote(at + 1, end, record);
      if (close == end) return {};
      cell = {at + 1, close};
      record.quoted = true;
      record.lines += std::ranges::count(cell, '\n');
      at = find_end(close);
      record.stray |= skip_spaces(close + 1) < at;
    } else {
      at = find_end(at);
      cell = {start, at};
      if (!cell.empty() && (MayBeSpace(cell.front()) || MayBeSpace(cell.back()))) cell = Trim(cell);
    }
    if (record.cells < out.size()) out[record.cells] = Cell::Text(cell);
    ++record.cells;
    if (!cell.empty()) record.filled = record.cells;
    if (*at == '\n') break;
  }
  record.bytes = at + 1 - text.data();
  return record;
}

void Unescape(std::span<char> text, std::span<Cell> cells) {
  for (Cell& cell : cells) {
    if (cell.null() || cell.chars == text.data() || cell.chars[-1] != '"') continue;
    char* const start = &text[cell.chars - text.data()];
    char* out = start;
    for (size_t i = 0; i < cell.size; i += start[i] == '"' ? 2 : 1) *out++ = start[i];
    cell.size = out - start;
  }
}

}  // namespace sluice

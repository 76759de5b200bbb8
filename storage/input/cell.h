// One value of a user's table, and the ways to read it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sluice {

// A cell's text and lists point into their reader's memory.
struct Cell {
  enum class Kind : uint8_t { kNull, kText, kSigned, kUnsigned, kReal, kList, kTime };

  static Cell Text(std::string_view text) {
    return {.kind = text.empty() ? Kind::kNull : Kind::kText,
            .size = static_cast<uint32_t>(text.size()),
            .chars = text.data()};  // NOLINT(bugprone-suspicious-stringview-data-usage)
  }
  // An integer's cell. Only a value below zero is kSigned.
  static Cell Integer(int64_t value) {
    return {.kind = value < 0 ? Kind::kSigned : Kind::kUnsigned,
            .bits = static_cast<uint64_t>(value)};
  }
  static Cell Unsigned(uint64_t value) { return {.kind = Kind::kUnsigned, .bits = value}; }
  // A real's cell. `width` is the bytes of the type in which the file holds it.
  static Cell Real(double value, uint32_t width) {
    return {.kind = Kind::kReal, .size = width, .real = value};
  }
  static Cell List(std::span<const Cell> list) {
    return {.kind = Kind::kList, .size = static_cast<uint32_t>(list.size()), .items = list.data()};
  }
  // A date or a timestamp, in microseconds since 1970. Only TableRequest::time_cells gives these.
  static Cell Instant(int64_t microseconds) {
    return {.kind = Kind::kTime, .bits = static_cast<uint64_t>(microseconds)};
  }

  bool null() const { return kind == Kind::kNull; }
  std::string_view text() const { return {chars, size}; }
  std::span<const Cell> list() const { return {items, size}; }

  Kind kind = Kind::kNull;
  uint32_t size = 0;
  union {
    const char* chars = nullptr;
    uint64_t bits;
    double real;
    const Cell* items;
  };
};

// The value of `text`, if that is exactly how the value is written: "7", but not "007" or "+7".
inline std::optional<uint64_t> ParseCanonical(std::string_view text) {
  if (text.empty() || text.size() > 20 || (text[0] == '0' && text.size() > 1)) return std::nullopt;
  if (text.size() == 20 && text > "18446744073709551615") return std::nullopt;
  uint64_t value = 0;
  for (const char c : text) {
    if (c < '0' || c > '9') return std::nullopt;
    value = (value * 10) + (c - '0');
  }
  return value;
}

// As ParseCanonical, for an integer that may have a sign.
std::optional<int64_t> IntegerOf(std::string_view word);

// Parses a number with the given decimal mark, or true or false. No thousands separators.
std::optional<double> ParseNumber(std::string_view text, char decimal);
// Whether `text` is one of the ways to write that a value is missing: NA, null, NaN, \N, ? and so
// on.
bool IsMissing(std::string_view text);
// Whether `text` is exactly how programs write a null. It is stricter than IsMissing, for where any
// other word is a value.
bool IsNullWord(std::string_view text);
// A cell as a number: NaN for a missing value, and nothing for a list, a time, or text that is not
// a number.
std::optional<double> NumberOf(const Cell& cell, char decimal);

// Whether `text` is an integer with thousands separators: "1,234", "12 345 678".
bool IsGroupedInteger(std::string_view text);
// Whether `cell` is text such as "1,234.5" or "12 %": meant as a number, though not read as one.
bool IsDecoratedNumber(const Cell& cell);

// A cell as text. Numbers are written in `spare`, whole ones without a point. So are times,
// in ISO 8601 and UTC, as a bare date at midnight.
using Digits = std::array<char, 32>;
std::string_view TextOf(const Cell& cell, Digits& spare);

// Appends the items of a list: a list cell, or text such as "[1, 2]" or "a|b", cut at any of
// `separators`. Any other cell is a list of one, and a null is a list of none. It stops once
// `items` has more than kMaxFeatureColumns.
void AppendItems(const Cell& cell, std::string_view separators, std::vector<Cell>& items);
bool IsBracketed(const Cell& cell);

std::string_view Trim(std::string_view text);
// Removes the first word from `text`, and the spaces round it.
std::string_view TakeWord(std::string_view& text);
// Whether `word` is one of `words`, each of which has a space before it and after it.
bool IsAmong(std::string_view word, std::string_view words);
std::string Lower(std::string_view text);
// Text for a message: in quotes, shortened, and with control characters escaped.
std::string Quote(std::string_view text);
std::string Quote(const Cell& cell);

}  // namespace sluice

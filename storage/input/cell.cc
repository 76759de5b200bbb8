#include "storage/input/cell.h"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "storage/base/limits.h"

namespace sluice {
namespace {

char LowerChar(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

bool SameWord(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {}, LowerChar);
}

}  // namespace

std::optional<int64_t> IntegerOf(std::string_view word) {
  int64_t value = 0;
  const bool canonical = word != "-0" && ParseCanonical(word.substr(word.starts_with('-') ? 1 : 0));
  if (!canonical || std::from_chars(word.begin(), word.end(), value).ec != std::errc()) {
    return std::nullopt;
  }
  return value;
}

std::optional<double> ParseNumber(std::string_view text, char decimal) {
  constexpr std::string_view kMinusSign = "\u2212";
  const bool minus = text.starts_with(kMinusSign);
  if (minus) text.remove_prefix(kMinusSign.size());
  const fast_float::parse_options options(
      fast_float::chars_format::general | fast_float::chars_format::allow_leading_plus, decimal);
  double value = 0;
  const char* begin = text.data();
  const char* end = begin + text.size();
  const auto result = fast_float::from_chars_advanced(begin, end, value, options);
  if (result.ptr == end && result.ec != std::errc::invalid_argument) return minus ? -value : value;
  if (SameWord(text, "true")) return 1;
  if (SameWord(text, "false")) return 0;
  return std::nullopt;
}

bool IsMissing(std::string_view text) {
  constexpr std::array<std::string_view, 9> kWords = {"",     "na",  "n/a",  "nan", "null",
                                                      "none", "\\n", "#n/a", "<na>"};
  return text.size() <= 4 &&
         std::ranges::any_of(kWords, [&](std::string_view word) { return SameWord(text, word); });
}

bool IsNullWord(std::string_view text) {
  constexpr std::array<std::string_view, 8> kWords = {"\\N", "NULL", "null", "NaN",
                                                      "nan", "N/A",  "#N/A", "<NA>"};
  return text.size() <= 4 && std::ranges::count(kWords, text) > 0;
}

std::optional<double> NumberOf(const Cell& cell, char decimal) {
  constexpr double kMissing = std::numeric_limits<double>::quiet_NaN();
  switch (cell.kind) {
    case Cell::Kind::kNull:
      return kMissing;
    case Cell::Kind::kSigned:
      return static_cast<double>(static_cast<int64_t>(cell.bits));
    case Cell::Kind::kUnsigned:
      return static_cast<double>(cell.bits);
    case Cell::Kind::kReal:
      return cell.real;
    case Cell::Kind::kText:
      if (const auto number = ParseNumber(cell.text(), decimal)) return number;
      if (IsMissing(cell.text())) return kMissing;
      break;
    case Cell::Kind::kList:
      break;
  }
  return std::nullopt;
}

std::string_view TextOf(const Cell& cell, Digits& spare) {
  const auto write = [&](auto value) {
    return std::string_view(spare.data(), std::to_chars(spare.begin(), spare.end(), value).ptr);
  };
  switch (cell.kind) {
    case Cell::Kind::kText:
      return cell.text();
    case Cell::Kind::kSigned:
      return write(static_cast<int64_t>(cell.bits));
    case Cell::Kind::kUnsigned:
      return write(cell.bits);
    case Cell::Kind::kReal:
      if (std::abs(cell.real) < 0x1p63 && cell.real == std::trunc(cell.real)) {
        return write(static_cast<int64_t>(cell.real));
      }
      return cell.size == sizeof(double) ? write(cell.real) : write(static_cast<float>(cell.real));
    case Cell::Kind::kList:
      return "[...]";
    case Cell::Kind::kNull:
      break;
  }
  return {};
}

bool IsBracketed(const Cell& cell) {
  if (cell.kind != Cell::Kind::kText) return false;
  const std::string_view text = cell.text();
  return (text.starts_with('[') && text.ends_with(']')) ||
         (text.starts_with('{') && text.ends_with('}'));
}

void AppendItems(const Cell& cell, std::string_view separators, std::vector<Cell>& items) {
  if (cell.kind == Cell::Kind::kList) {
    std::copy_n(cell.items, std::min(cell.size, kMaxFeatureColumns + 1), std::back_inserter(items));
    return;
  }
  if (cell.kind != Cell::Kind::kText) {
    if (!cell.null()) items.push_back(cell);
    return;
  }
  std::string_view rest =
      Trim(IsBracketed(cell) ? cell.text().substr(1, cell.size - 2) : cell.text());
  while (!rest.empty() && items.size() <= kMaxFeatureColumns) {
    const bool quoted = rest[0] == '\'' || rest[0] == '"';
    const size_t close = quoted ? rest.find(rest[0], 1) : std::string_view::npos;
    const bool closed = close != std::string_view::npos;
    const size_t end = std::min(rest.find_first_of(separators, closed ? close : 0), rest.size());
    items.push_back(Cell::Text(closed ? rest.substr(1, close - 1) : Trim(rest.substr(0, end))));
    rest = Trim(rest.substr(std::min(end + 1, rest.size())));
  }
}

bool IsUtf8(std::string_view text) {
  uint8_t all = 0;
  for (const char c : text) all |= static_cast<uint8_t>(c);
  for (size_t at = 0; all >= 0x80 && at < text.size();) {
    const auto lead = static_cast<uint8_t>(text[at++]);
    if (lead < 0x80) continue;
    const int more = std::countl_one(lead) - 1;
    if (more < 1 || more > 3 || at + more > text.size()) return false;
    uint32_t code = lead & (0x3F >> more);
    for (int i = 0; i < more; ++i, ++at) {
      if ((text[at] & 0xC0) != 0x80) return false;
      code = (code << 6) | (text[at] & 0x3F);
    }
    constexpr std::array<uint32_t, 4> kLeast = {0, 0x80, 0x800, 0x10000};
    if (code < kLeast[more] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return false;
  }
  return true;
}

std::string_view Trim(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\u00A0";
  const auto blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  for (size_t before = SIZE_MAX; text.size() < before;) {
    before = text.size();
    while (!text.empty() && blank(text.front())) text.remove_prefix(1);
    while (!text.empty() && blank(text.back())) text.remove_suffix(1);
    if (text.starts_with(kNoBreakSpace)) text.remove_prefix(kNoBreakSpace.size());
    if (text.ends_with(kNoBreakSpace)) text.remove_suffix(kNoBreakSpace.size());
  }
  return text;
}

std::string_view TakeWord(std::string_view& text) {
  text = Trim(text);
  const auto space = std::ranges::find_if(text, [](char c) { return c == ' ' || c == '\t'; });
  const std::string_view word(text.begin(), space);
  text = Trim(text.substr(word.size()));
  return word;
}

std::string Lower(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), LowerChar);
  return lower;
}

std::string Quote(std::string_view text) {
  constexpr size_t kLongest = 64;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

std::string Quote(const Cell& cell) {
  Digits spare;
  return Quote(TextOf(cell, spare));
}

}  // namespace sluice

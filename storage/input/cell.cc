#include "storage/input/cell.h"

#include <fast_float/fast_float.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <limits>

#include "storage/base/limits.h"

namespace sluice {
namespace {

char LowerChar(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

bool SameWord(std::string_view text, std::string_view lower) {
  return std::ranges::equal(text, lower, {}, LowerChar);
}

bool AreDigits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string_view IsoText(int64_t microseconds, Digits& spare) {
  namespace chrono = std::chrono;
  constexpr int64_t kFurthest = int64_t{1} << 59;  // Within the years that <chrono> counts.
  if (microseconds < -kFurthest || microseconds > kFurthest) return "a time out of range";
  const chrono::sys_time<chrono::microseconds> time{chrono::microseconds(microseconds)};
  const chrono::sys_days day = chrono::floor<chrono::days>(time);
  const chrono::year_month_day date(day);
  char* end =
      fmt::format_to(spare.data(), "{:04}-{:02}-{:02}", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  if (time == day) return {spare.data(), end};
  const chrono::hh_mm_ss clock(time - day);
  end = fmt::format_to(end, "T{:02}:{:02}:{:02}", clock.hours().count(), clock.minutes().count(),
                       clock.seconds().count());
  if (const int64_t fraction = clock.subseconds().count(); fraction != 0) {
    end = fraction % 1000 == 0 ? fmt::format_to(end, ".{:03}", fraction / 1000)
                               : fmt::format_to(end, ".{:06}", fraction);
  }
  *end++ = 'Z';
  return {spare.data(), end};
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
  return text.empty() ||
         (text.size() <= 7 &&
          IsAmong(Lower(text),
                  " na n/a nan null none \\n <na> ? - -- . #n/a #div/0! #num! #value! "));
}

bool IsNullWord(std::string_view text) {
  return text.size() <= 4 && IsAmong(text, " \\N NULL null NaN nan N/A #N/A <NA> ");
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
    case Cell::Kind::kTime:
      break;
  }
  return std::nullopt;
}

bool IsGroupedInteger(std::string_view text) {
  const size_t lead = text.find_first_not_of("0123456789");
  if (lead == 0 || lead > 3 || text[0] == '0') return false;
  const std::string_view mark = text.substr(lead, text.find_first_of("0123456789", lead) - lead);
  if (mark != " " && !IsAmong(mark, " , . ' _ \u00A0 \u2009 \u202F \u2019 ")) return false;
  for (text.remove_prefix(lead); text.starts_with(mark);) {
    text.remove_prefix(mark.size());
    const std::string_view group = text.substr(0, text.find(mark));
    text.remove_prefix(group.size());
    const bool lakhs = group.size() == 2 && mark == "," && !text.empty();  // 12,34,567 in India.
    if (!AreDigits(group) || (group.size() != 3 && !lakhs)) return false;
  }
  return true;
}

bool IsDecoratedNumber(const Cell& cell) {
  if (cell.kind != Cell::Kind::kText) return false;
  std::string_view text = cell.text();
  for (size_t before = SIZE_MAX; text.size() < before;) {
    before = text.size();
    for (const std::string_view sign :
         {"-", "+", "(", ")", "%", "$", "\u20AC", "\u00A3", "\u00A5", "\u20B9", "\u202F"}) {
      if (text.starts_with(sign)) text.remove_prefix(sign.size());
      if (text.ends_with(sign)) text.remove_suffix(sign.size());
    }
    text = Trim(text);
  }
  const auto whole = [](std::string_view part) {
    return AreDigits(part) || IsGroupedInteger(part);
  };
  const size_t point = text.find_last_of(".,");
  return whole(text) || (point != std::string_view::npos && text.find(text[point]) == point &&
                         whole(text.substr(0, point)) && AreDigits(text.substr(point + 1)));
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
    case Cell::Kind::kTime:
      return IsoText(static_cast<int64_t>(cell.bits), spare);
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

bool IsAmong(std::string_view word, std::string_view words) {
  if (word.empty() || word.find(' ') != std::string_view::npos) return false;
  for (size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    if (words[at - 1] == ' ' && words[at + word.size()] == ' ') return true;
  }
  return false;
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

#include "storage/schema/times.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <clocale>
#include <cmath>
#include <cstring>
#include <ctime>

#include "storage/base/fail.h"

namespace sluice {
namespace {

using Wide = __int128_t;

constexpr Time kOneMinute = 60 * kOneSecond;
constexpr Time kOneHour = 60 * kOneMinute;
constexpr Time kStartOfYear1 = -719'162 * kOneDay;
constexpr Time kStartOfYear10000 = 2'932'897 * kOneDay;
constexpr int kNanosecondsPerTick = 1000;

struct NamedUnit {
  Time unit;
  std::string_view plural;
  std::string_view others;  // Its other names, as IsAmong takes them.
};
constexpr std::array<NamedUnit, 7> kTimeUnits = {{
    {kNanosecondUnit, "nanoseconds", " ns nanosecond "},
    {1, "microseconds", " us microsecond "},
    {1000, "milliseconds", " ms millisecond "},
    {kOneSecond, "seconds", " s second "},
    {kOneMinute, "minutes", " min minute "},
    {kOneHour, "hours", " h hour "},
    {kOneDay, "days", " d day "},
}};

std::optional<Time> WithinYears(Wide time) {
  if (time < kStartOfYear1 || time >= kStartOfYear10000) return std::nullopt;
  return static_cast<Time>(time);
}

// Quotients of any sign, for a positive divisor.
Wide RoundedUp(Wide dividend, Wide divisor) {
  return (dividend / divisor) + (dividend % divisor > 0 ? 1 : 0);
}
Wide RoundedDown(Wide dividend, Wide divisor) { return -RoundedUp(-dividend, divisor); }

std::optional<Time> TimeOfCount(Wide count, Time unit) {
  return WithinYears(unit == kNanosecondUnit ? RoundedUp(count, kNanosecondsPerTick)
                                             : count * unit);
}

std::optional<Time> StartOfDay(int year, int month, int day) {
  const std::chrono::year_month_day date{std::chrono::year(year), std::chrono::month(month),
                                         std::chrono::day(day)};
  if (!date.ok()) return std::nullopt;
  return std::chrono::sys_days(date).time_since_epoch().count() * kOneDay;
}

// Reads text from the front.
class TimeText {
 public:
  explicit TimeText(std::string_view text) : rest_(text) {}

  bool done() const { return rest_.empty(); }
  std::string_view rest() const { return rest_; }
  bool AtDigit() const { return !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9'; }
  int TakeDigit() {
    const int digit = rest_[0] - '0';
    rest_.remove_prefix(1);
    return digit;
  }

  bool Take(char mark) {
    if (rest_.empty() || rest_[0] != mark) return false;
    rest_.remove_prefix(1);
    return true;
  }

  // A number of `least` to `most` digits, or -1.
  int TakeNumber(int least, int most) {
    int value = 0;
    int digits = 0;
    for (; digits < most && AtDigit(); ++digits) value = (value * 10) + TakeDigit();
    return digits < least ? -1 : value;
  }

  // The digits after a second's decimal mark, in microseconds rounded up.
  Time TakeFraction() {
    Time fraction = 0;
    for (Time worth = kOneSecond / 10; worth > 0 && AtDigit(); worth /= 10)
      fraction += TakeDigit() * worth;
    bool more = false;
    while (AtDigit()) more |= TakeDigit() != 0;
    return fraction + (more ? 1 : 0);
  }

 private:
  std::string_view rest_;
};

// "09:30", "9:30:15.25", or without colons if `compact`.
std::optional<Time> TakeClock(TimeText& text, bool compact) {
  const auto next = [&] { return compact ? text.AtDigit() : text.Take(':'); };
  const int hour = text.TakeNumber(compact ? 2 : 1, 2);
  const int minute = next() ? text.TakeNumber(2, 2) : -1;
  const bool has_seconds = next();
  const int second = has_seconds ? text.TakeNumber(2, 2) : 0;
  if (hour < 0 || minute < 0 || minute > 59 || second < 0 || second > 60) return std::nullopt;
  Time clock = (hour * kOneHour) + (minute * kOneMinute) + (second * kOneSecond);
  if (has_seconds && (text.Take('.') || text.Take(','))) {
    if (!text.AtDigit()) return std::nullopt;
    clock += text.TakeFraction();
  }
  if (hour > 23 && clock != kOneDay) return std::nullopt;
  return clock;
}

// How far ahead of UTC the zone is that ends `text`.
std::optional<Time> TakeZone(TimeText& text) {
  text.Take(' ');
  const std::string_view name = text.rest();
  if (name.empty() || name == "Z" || name == "z" || name == "UTC" || name == "GMT") return 0;
  const bool behind = text.Take('-');
  if (!behind && !text.Take('+')) return std::nullopt;
  const int hours = text.TakeNumber(2, 2);
  const int minutes = text.Take(':') || !text.done() ? text.TakeNumber(2, 2) : 0;
  if (!text.done() || hours < 0 || hours > 23 || minutes < 0 || minutes > 59) return std::nullopt;
  return (behind ? -1 : 1) * ((hours * kOneHour) + (minutes * kOneMinute));
}

// A date that starts with its year can be read in only one way, so slashes will do for hyphens.
std::optional<Time> ParseIso(std::string_view given) {
  TimeText text(given);
  const int year = text.TakeNumber(4, 4);
  if (year < 0 || text.done()) return std::nullopt;
  const char mark = text.rest()[0];
  const bool compact = !text.Take('-') && !text.Take('/');
  const int month = text.TakeNumber(compact ? 2 : 1, 2);
  const int day = compact || text.Take(mark) ? text.TakeNumber(compact ? 2 : 1, 2) : -1;
  if (month < 0 || day < 0 || (compact && text.done())) return std::nullopt;
  const std::optional<Time> start = StartOfDay(year, month, day);
  if (!start) return std::nullopt;
  if (text.done()) return WithinYears(*start);
  if (!text.Take('T') && !text.Take(' ') && !text.Take('t')) return std::nullopt;
  const std::optional<Time> clock = TakeClock(text, compact);
  if (!clock) return std::nullopt;
  const std::optional<Time> zone = text.done() ? 0 : TakeZone(text);
  if (!zone) return std::nullopt;
  return WithinYears(*start + *clock - *zone);
}

// A decimal count of `unit`, worked out exactly.
std::optional<Time> ParseCount(std::string_view given, Time unit) {
  constexpr int kMostDigits = 24;  // Each part, times a day's microseconds, fits a Wide.
  TimeText text(given);
  const bool negative = text.Take('-');
  if (!negative) text.Take('+');
  if (!text.AtDigit()) return std::nullopt;
  Wide whole = 0;
  for (int i = 0; i < kMostDigits && text.AtDigit(); ++i) whole = (whole * 10) + text.TakeDigit();
  if (text.done()) return TimeOfCount(negative ? -whole : whole, unit);
  Wide fraction = 0;
  Wide scale = 1;
  if (text.Take('.')) {
    for (int i = 0; i < kMostDigits && text.AtDigit(); ++i, scale *= 10)
      fraction = (fraction * 10) + text.TakeDigit();
  }
  if (text.done()) {
    const Wide ticks = std::max<Time>(unit, 1);
    const Wide sign = negative ? -1 : 1;
    const Wide count = (sign * whole * ticks) + RoundedUp(sign * fraction * ticks, scale);
    return TimeOfCount(count, unit == kNanosecondUnit ? unit : 1);
  }
  // A spreadsheet's 1.7E+09 has lost its last digits, so an exponent needs enough of them.
  constexpr Wide kLeastScale = 100'000'000;
  const std::optional<double> number = scale < kLeastScale ? std::nullopt : ParseNumber(given, '.');
  if (!number || !(std::abs(*number) < 0x1p80)) return std::nullopt;
  return ParseCount(fmt::format("{:.6f}", *number), unit);
}

// The C library reads all of the format but %f.
std::optional<Time> ParseByFormat(std::string_view given, const std::string& format) {
  constexpr int kLeastYear = 1000;  // %Y would take the 26 of "03/04/26" for the year 26.
  static const locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  std::string text(given);
  const size_t fraction_at = format.find("%f");
  std::tm parts{.tm_mday = 1};
  const char* rest =
      strptime_l(text.c_str(), format.substr(0, fraction_at).c_str(), &parts, c_locale);
  Time fraction = 0;
  if (rest != nullptr && fraction_at != std::string::npos) {
    TimeText digits(rest);
    if (!digits.AtDigit()) return std::nullopt;
    fraction = digits.TakeFraction();
    // %I and %p work together only within one call. A mark takes the fraction's place.
    text.replace(rest - text.c_str(), std::strlen(rest) - digits.rest().size(), "#");
    rest = strptime_l(text.c_str(), std::string(format).replace(fraction_at, 2, "#").c_str(),
                      &parts, c_locale);
  }
  const int year = parts.tm_year + 1900;
  if (rest != text.data() + text.size() || year < kLeastYear) return std::nullopt;
  const std::optional<Time> start = StartOfDay(year, parts.tm_mon + 1, parts.tm_mday);
  if (!start) return std::nullopt;
  return WithinYears(*start + (parts.tm_hour * kOneHour) + (parts.tm_min * kOneMinute) +
                     ((parts.tm_sec - parts.tm_gmtoff) * kOneSecond) + fraction);
}

std::string FormatTimeAsCount(Time time, Time unit) {
  if (unit == kNanosecondUnit) return fmt::to_string(Wide{time} * kNanosecondsPerTick);
  if (time % unit == 0) return fmt::to_string(time / unit);
  // Twelve places are finer than a microsecond in any unit, and parsing rounds up again.
  constexpr int64_t kScale = 1'000'000'000'000;
  const Wide scaled = RoundedDown(Wide{time} * kScale, unit);
  const Wide size = scaled < 0 ? -scaled : scaled;
  std::string text =
      fmt::format("{}{}.{:012}", scaled < 0 ? "-" : "", size / kScale, size % kScale);
  text.erase(text.find_last_not_of('0') + 1);
  return text;
}

}  // namespace

std::optional<Time> TimeUnitNamed(std::string_view name) {
  const std::string lower = Lower(name);
  for (const NamedUnit& named : kTimeUnits) {
    if (lower == named.plural || IsAmong(lower, named.others)) return named.unit;
  }
  return std::nullopt;
}

std::string FaultOfTimeFormat(std::string_view format) {
  std::string used;
  for (size_t at = format.find('%'); at != std::string_view::npos; at = format.find('%', at + 2)) {
    const std::string_view letter = format.substr(at + 1, 1);
    if (!IsAmong(letter, " Y y m d e b B h j a A H I M S f p z F D T R % "))
      return fmt::format("has {}, which is not read", Quote(format.substr(at, 2)));
    used += letter;
  }
  const auto has = [&](std::string_view any) {
    return used.find_first_of(any) != std::string::npos;
  };
  if (!has("YyFD")) return "has no year; write a pattern such as \"%d/%m/%Y %H:%M\"";
  if (has("de") && !has("mbBh")) return "has a day but no month, which is %m";
  if (has("I") != has("p")) return "needs both %I and %p for a clock of 12 hours";
  return "";
}

std::optional<Time> ParseTime(std::string_view text, const TimeStyle& style) {
  if (!style.format.empty()) return ParseByFormat(Trim(text), style.format);
  if (const std::optional<Time> time = ParseIso(text)) return time;
  if (const std::optional<Time> time = ParseCount(text, style.unit)) return time;
  const std::string_view trimmed = Trim(text);
  return trimmed.size() < text.size() ? ParseTime(trimmed, style) : std::nullopt;
}

std::optional<Time> ParseTime(const Cell& cell, const TimeStyle& style) {
  using enum Cell::Kind;
  if (cell.kind == kTime) return WithinYears(static_cast<int64_t>(cell.bits));
  if (cell.kind == kText) return ParseTime(cell.text(), style);
  if (style.format.empty()) {
    if (cell.kind == kUnsigned) return TimeOfCount(cell.bits, style.unit);
    if (cell.kind == kSigned) return TimeOfCount(static_cast<int64_t>(cell.bits), style.unit);
  }
  // A real goes by its shortest digits, so that it gives what its text in a CSV file would.
  Digits spare;
  const std::string_view text = TextOf(cell, spare);
  if (cell.kind == kReal && text.find('e') != std::string_view::npos)
    return ParseTime(fmt::format("{:.20f}", cell.real), style);
  return ParseTime(text, style);
}

bool LooksLikeLocalDate(std::string_view given) {
  TimeText text(given);
  const int first = text.TakeNumber(1, 2);
  if (first < 1 || first > 31 || text.done()) return false;
  const char mark = text.rest()[0];
  if (!text.Take('/') && !text.Take('.') && !text.Take('-')) return false;
  const int second = text.TakeNumber(1, 2);
  if (second < 1 || second > 31 || std::min(first, second) > 12 || !text.Take(mark)) return false;
  const size_t left = text.rest().size();
  text.TakeNumber(2, 4);
  const size_t digits = left - text.rest().size();
  // With points or hyphens and no century it may as well be a version or a code.
  return (digits == 4 || (digits == 2 && mark == '/')) && (text.done() || text.Take(' '));
}

std::string WhyNoTime(const Cell& cell, const TimeStyle& style) {
  if (const auto number = NumberOf(cell, '.'); number && std::isnan(*number))
    return "is empty, and every row needs a time; give it one, or take the row out";
  if (cell.kind == Cell::Kind::kTime) return "is beyond the years 1 to 9999";
  Digits spare;
  const std::string_view text = TextOf(cell, spare);
  std::string why = "is no time; write it as 2026-10-01T09:30:00Z, or give the table a time_format";
  if (!style.format.empty()) {
    why = "does not fit the time_format " + Quote(style.format);
  } else if (LooksLikeLocalDate(text)) {
    why = R"(may start with the day or the month; give the table a time_format such as "%d/%m/%Y")"
          R"( or "%m/%d/%Y")";
  } else if (text.find_first_of("eE") != std::string_view::npos && ParseNumber(text, '.')) {
    why = "may have lost digits; export the times in full";
  } else if (ParseNumber(text, '.')) {
    const auto unit = std::ranges::find(kTimeUnits, style.unit, &NamedUnit::unit);
    why = fmt::format(
        "as {} is beyond the years 1 to 9999; give the table a time_unit such as ms, us or ns",
        unit == kTimeUnits.end() ? "a time" : unit->plural);
  }
  return fmt::format("is {}, which {}", Quote(text), why);
}

Time ParseGivenTime(std::string_view text, const TimeStyle& style, std::string_view what) {
  text = Trim(text);
  if (const std::optional<Time> time = ParseIso(text)) return *time;
  if (const std::optional<Time> time = ParseTime(text, style)) return *time;
  if (const auto time = style.numbers ? ParseCount(text, style.unit) : std::nullopt) return *time;
  Fail(ErrorKind::kInput,
       "{} is {}, which is no time; write it as 2026-10-01 or 2026-10-01T09:30:00Z, or as the "
       "table writes its times",
       what, Quote(text));
}

bool IsNumericTime(const Cell& cell, const TimeStyle& style) {
  return style.format.empty() && cell.kind != Cell::Kind::kTime &&
         (cell.kind != Cell::Kind::kText || !ParseIso(Trim(cell.text())));
}

std::string FormatTime(Time time, const TimeStyle& style) {
  if (time == kAlways || time == kEndOfTime) return "";
  if (style.numbers) return FormatTimeAsCount(time, style.unit);
  Digits spare;
  return std::string(TextOf(Cell::Instant(time), spare));
}

}  // namespace sluice

// When a row became known.
#pragma once

#include <cstdint>
#include <limits>
#include <string>

namespace sluice {

// Microseconds since 1970-01-01 00:00 UTC.
using Time = int64_t;

inline constexpr Time kOneSecond = 1'000'000;
inline constexpr Time kOneDay = 86'400 * kOneSecond;
// The time of a row that has always been known.
inline constexpr Time kAlways = std::numeric_limits<Time>::min();
// The time of an example that has none, and so sees every row.
inline constexpr Time kEndOfTime = std::numeric_limits<Time>::max();

// The earliest and the latest of some times, both included. By default it is that of no times.
struct TimeSpan {
  Time first = kEndOfTime;
  Time last = kAlways;
};

// How a table writes its times.
struct TimeStyle {
  Time unit = kOneSecond;  // What a number counts.
  std::string format;      // A pattern as strptime takes them. Empty for ISO 8601.
  bool numbers = false;    // Whether the table's times were numbers, as its results' then are.

  bool operator==(const TimeStyle&) const = default;
};

}  // namespace sluice

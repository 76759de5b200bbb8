// Times as tables and people write them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "storage/dataset/time.h"
#include "storage/input/cell.h"

namespace sluice {

// The TimeStyle::unit of a table whose numbers count nanoseconds.
inline constexpr Time kNanosecondUnit = 0;

// The TimeStyle::unit that a schema's `time_unit` names, such as "ms" or "days".
std::optional<Time> TimeUnitNamed(std::string_view name);
// What is wrong with a `time_format`, or an empty text if nothing is.
std::string FaultOfTimeFormat(std::string_view format);

// The time that `text` gives: by the style's format if it has one, and otherwise as ISO 8601 (UTC
// unless it names a zone) or as a number of the style's units since 1970. What is finer than a
// microsecond is rounded up. Nothing if the text is missing, is no time, or is beyond the years 1
// to 9999. Neither kAlways nor kEndOfTime is ever returned.
std::optional<Time> ParseTime(std::string_view text, const TimeStyle& style);
// The same for a cell, which may also be a Parquet date or timestamp.
std::optional<Time> ParseTime(const Cell& cell, const TimeStyle& style);

// Whether `given` starts as "03/04/2026" or "3.4.26" does, with the year last.
bool LooksLikeLocalDate(std::string_view given);

// Why ParseTime gave nothing, and a remedy. It follows a place and a column's name:
// `is "03/04/2026", which could be either of two days; give the table a time_format ...`.
std::string WhyNoTime(const Cell& cell, const TimeStyle& style);

// A time that a person gives for a table of this style, as in `valid_from` or --at. It may be in
// the table's style or in ISO 8601. Throws kInput with a message that starts with `what`.
Time ParseGivenTime(std::string_view text, const TimeStyle& style, std::string_view what);

// Whether a cell that ParseTime accepts is a number. Set TimeStyle::numbers from a table's first.
bool IsNumericTime(const Cell& cell, const TimeStyle& style);

// A number of the style's units if it has `numbers`. Otherwise ISO 8601 in UTC: "2026-10-01" at
// midnight, and else "2026-10-01T09:30:00Z", with a fraction if there is one. ParseGivenTime reads
// it back exactly. Empty for kAlways and kEndOfTime.
std::string FormatTime(Time time, const TimeStyle& style = {});

}  // namespace sluice

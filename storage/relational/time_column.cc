#include "storage/relational/time_column.h"

#include <chrono>

namespace sluice {
namespace {

constexpr int64_t kFirstLikelyYear = 1900;
constexpr int64_t kLastLikelyYear = 2100;
// Counts of seconds below the first are from a start of their own, and those above the second are
// from 1970.
constexpr Time kEndOfSmallCounts = 365 * kOneDay;
constexpr Time kStartOfRealDates = 3 * kEndOfSmallCounts;

}  // namespace

bool TimeColumn::SpellsDay(Time time) {
  const int64_t digits = time / kOneSecond;
  const int64_t year = digits / 10'000;
  return time % kOneSecond == 0 && year >= kFirstLikelyYear && year <= kLastLikelyYear &&
         (std::chrono::year(static_cast<int>(year)) / static_cast<int>(digits / 100 % 100) /
          static_cast<int>(digits % 100))
             .ok();
}

// Read as seconds, such times would put all of a table's rows before every example.
void TimeColumn::Finish(const TablesJob& job) const {
  faults_.Report(job);
  if (!started_) return;
  const std::string place = fmt::format("{}: column {}", where_, Quote(name_));
  const bool unsure = numbers_ && !has_style_;
  if (unsure && all_spell_days_) {
    job.faults.push_back(fmt::format(
        "{} has times such as {}, which may be days or seconds; give its table time_format: "
        "\"%Y%m%d\" or time_unit: seconds",
        place, span_.first / kOneSecond));
    return;
  }
  TableClocks& clocks = job.clocks;
  const bool clashed = !clocks.small_counts.empty() && !clocks.dates.empty();
  if (unsure && span_.last < kEndOfSmallCounts) clocks.small_counts = place;
  if (span_.first >= kStartOfRealDates)
    clocks.dates = fmt::format("column {} at {}", Quote(name_), where_);
  if (job.plan.sets.latest_time >= 10 * kStartOfRealDates) clocks.dates = "the parent";
  if (clashed || clocks.small_counts.empty() || clocks.dates.empty()) return;
  job.faults.push_back(fmt::format(
      "{} has small numbers, which as seconds are in 1970, but {} has real dates; give its table a "
      "time_unit, or a time_format such as \"%Y\"",
      clocks.small_counts, clocks.dates));
}

}  // namespace sluice

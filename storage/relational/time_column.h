#pragma once

#include <algorithm>
#include <cstddef>

#include "storage/relational/tables_job.h"
#include "storage/schema/table_reader.h"
#include "storage/schema/times.h"

namespace sluice {

// Parses a table's column of times, and tallies those that are missing or are no times.
class TimeColumn {
 public:
  TimeColumn(const TableReader& table, const Mention& column, const TableFile& file)
      : name_(column.name),
        where_(column.where),
        column_(table.Find(column)),
        style_(file.time_style),
        has_style_(file.has_time_style) {}

  size_t column() const { return column_; }

  // The time of one row of `batch`, which is from `shard`. It is 0 after a fault.
  Time Read(const TableInfo& shard, const CellBatch& batch, size_t row) {
    const Cell& cell = batch.row(row)[column_];
    const std::optional<Time> time = ParseTime(cell, style_);
    if (!time) {
      faults_.Note([&] {
        return fmt::format("{}: column {} {}", shard.Where(batch.lines[row]), Quote(name_),
                           WhyNoTime(cell, style_));
      });
      return 0;
    }
    if (!std::exchange(started_, true)) numbers_ = IsNumericTime(cell, style_);
    span_ = {std::min(span_.first, *time), std::max(span_.last, *time)};
    if (numbers_ && !has_style_ && all_spell_days_) all_spell_days_ = SpellsDay(*time);
    return *time;
  }

  bool numbers() const { return numbers_; }  // Whether the first time was a number.
  // Reports the faults, among which are numbers that can hardly be the seconds they were read as.
  void Finish(const TablesJob& job) const;

 private:
  // Whether a count of seconds has the digits of a day, as 20261001 does.
  static bool SpellsDay(Time time);

  std::string name_;
  std::string where_;
  size_t column_;
  TimeStyle style_;
  bool has_style_;
  TimeSpan span_;
  bool all_spell_days_ = true;
  bool started_ = false;
  bool numbers_ = false;
  FaultTally faults_;
};

}  // namespace sluice

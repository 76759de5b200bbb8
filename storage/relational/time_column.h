#pragma once

#include <cstddef>

#include "storage/relational/tables_job.h"
#include "storage/schema/table_reader.h"
#include "storage/schema/times.h"

namespace sluice {

// Parses a table's column of times, and tallies those that are missing or are no times.
class TimeColumn {
 public:
  TimeColumn(const TableReader& table, const Mention& column, TimeStyle style)
      : name_(column.name), column_(table.Find(column)), style_(std::move(style)) {}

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
    return *time;
  }

  bool numbers() const { return numbers_; }  // Whether the first time was a number.
  const FaultTally& faults() const { return faults_; }

 private:
  std::string name_;
  size_t column_;
  TimeStyle style_;
  bool started_ = false;
  bool numbers_ = false;
  FaultTally faults_;
};

}  // namespace sluice

// Splits that go by time.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "storage/dataset/task_table.h"
#include "storage/format/random_reader.h"
#include "storage/schema/schema_file.h"

namespace sluice {

struct Periods {
  // The Split of an example at `time`, or kNoSplit.
  uint8_t SplitOf(Time time) const { return std::ranges::upper_bound(ends, time) - ends.begin(); }

  std::array<Time, 3> ends{};  // By Split: the first time that is after it.
};

// The periods of `valid_from` and `test_from`, if the task is split so. Throws kInput unless they
// are times, in order.
std::optional<Periods> GivenPeriods(const TaskSchema& schema, const TaskTable& task);

// The periods that the examples of `task` have now.
Periods StoredPeriods(const TaskTable& task);

// The periods that come nearest to `shares` of `count` ascending times, and part no two that are
// equal. Nothing if there are too few distinct times to give each share one.
std::optional<Periods> PeriodsOfShares(const std::array<double, 3>& shares, RandomReader& times,
                                       uint64_t count);

}  // namespace sluice

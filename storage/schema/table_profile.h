// What one pass over a table shows of each column, in a fixed amount of memory.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "storage/resources.h"
#include "storage/schema/schema_file.h"
#include "storage/schema/value_tally.h"

namespace sluice {

// The values of a column that have the smallest hashes, each with its exact count. They are a
// uniform sample of the distinct values, however often each comes (Beyer et al. 2007).
class DistinctSample {
 public:
  static constexpr size_t kSize = 1024;

  void Add(uint64_t hash);

  const std::map<uint64_t, uint64_t>& counts() const { return counts_; }  // By hash.
  // The number of distinct values: exact below kSize, and otherwise within about 3%.
  double Distinct() const;
  bool HasRepeats() const;

 private:
  std::map<uint64_t, uint64_t> counts_;
};

// The patterns that are tried on dates whose year is last. Each day-first one precedes its rival.
inline constexpr std::array kLocalDateFormats = {
    "%d/%m/%Y",          "%m/%d/%Y",          "%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M",
    "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %H:%M:%S", "%d.%m.%Y",       "%d.%m.%Y %H:%M:%S"};

struct ColumnProfile {
  // Whether every row has a value of its own, as far as the sample shows.
  bool unique() const { return may_be_key && missing == 0 && !sample.HasRepeats(); }

  std::string name;
  std::optional<ColumnEncoding> encoding;  // What import would choose. Nothing if it has no values.
  uint64_t missing = 0;
  bool may_be_key = true;  // Whether its values are all whole numbers or words.
  bool whole = true;       // Whether they are all whole numbers.
  DistinctSample sample;   // Filled only while `may_be_key` holds.
  // The next three describe its numbers. `sum` also adds up its dates, in microseconds.
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  double sum = 0;
  double sum_of_logs = 0;       // The sum of log(1 + x) over its numbers.
  bool local_dates = false;     // Whether it has dates whose year is last.
  uint32_t misfit_formats = 0;  // Bit i is set if kLocalDateFormats[i] fails on one of those.
  std::array<double, kLocalDateFormats.size()>
      local_sums{};  // Their sum, as each format reads them.
};

struct TableProfile {
  std::string name;  // The name of its type.
  std::string path;  // Its file or folder, as the schema gives it.
  TableFile file;
  uint64_t rows = 0;
  std::vector<ColumnProfile> columns;
  Reservation memory;
};

// Reads all of `table.file`, and fills in the rest. Throws kInput if it is no table.
void ProfileTable(const Resources& resources, TableProfile& table);

// A hash of a cell as a key, which is equal for 7, 7.0 and "7". 0 for a missing value.
uint64_t KeyHashOf(const Cell& cell);

}  // namespace sluice

// What the stages of an import of tables work with, and the stages themselves.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "storage/input/data_check.h"
#include "storage/relational/table_spool.h"
#include "storage/relational/tables_plan.h"
#include "storage/segments/draft.h"

namespace sluice {

// The memory that a stage leaves free, so that a message can look up its line and its id.
inline constexpr uint64_t kMessageMemory = KiB(512);

// The columns of times that have been read, of two kinds that cannot share a clock. Each member is
// the place of one such column, or empty.
struct TableClocks {
  std::string small_counts;  // Numbers with no unit, which as seconds are all in 1970.
  std::string dates;
};

struct TablesJob {
  BufferManager& memory() const { return resources.memory; }
  TypedSets& sets() const { return draft.sets(); }
  SpooledTable& spooled(size_t table) const { return spool.tables()[table]; }
  // The memory for a sort that starts now, and beside which nothing more is allocated.
  uint64_t SortMemory() const { return memory().available() - kMessageMemory; }

  // Calls visit(row) for each of `rows`, and reports them as the progress of `stage`.
  template <typename Visit>
  void ForEachRow(uint64_t rows, std::string_view stage, const Visit& visit) const {
    constexpr uint64_t kRowsBetweenReports = 65'536;
    for (uint64_t row = 0; row < rows;) {
      resources.monitor.CheckStop();
      for (const uint64_t end = std::min(rows, row + kRowsBetweenReports); row < end; ++row) {
        visit(row);
      }
      resources.monitor.Report({stage, "rows", row, rows});
    }
  }

  const Resources& resources;
  const TablesPlan& plan;
  Draft& draft;
  TableSpool& spool;
  DataCheck& check;
  // What is wrong with the input and has no flag for a remedy, a line for each. The job goes on for
  // a while, so that one run reports it all.
  std::vector<std::string>& faults;
  TableClocks& clocks;
};

// Counts the rows that have one fault, and keeps the first one's message.
class FaultTally {
 public:
  template <typename Describe>
  void Note(const Describe& describe) {
    if (count_++ == 0) first_ = describe();
  }
  uint64_t count() const { return count_; }
  // Adds a line to the job's faults, if there were any.
  void Report(const TablesJob& job) const {
    if (count_ == 0) return;
    job.faults.push_back(count_ == 1 ? first_ : fmt::format("{} ({} such rows)", first_, count_));
  }

 private:
  uint64_t count_ = 0;
  std::string first_;
};

// Stage 1. Parses one of the plan's tables into the spool, and completes the descriptions of its
// fields and tasks in the draft.
void ReadTable(const TablesJob& job, size_t table);

// Stage 2. Gives every key that names the set `id` its node, and writes the new nodes.
void WriteNodes(const TablesJob& job, NodeSetId id);

// Stage 3. Puts a task's examples in their splits.
void WriteExamples(const TablesJob& job, uint32_t task);
// After the examples of an append: stores the rows that change the parent's nodes.
void WriteChanges(const TablesJob& job);

// Stage 4. Writes the edges of a node table's foreign keys.
void WriteForeignKeys(const TablesJob& job, size_t table);
// Writes a table of edges, and returns how many repeats it dropped.
uint64_t WriteEdgeTable(const TablesJob& job, size_t table);

}  // namespace sluice

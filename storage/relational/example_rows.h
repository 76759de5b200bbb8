// The spooled examples of one task, from all the tables that have some.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "storage/relational/example_file.h"
#include "storage/relational/stored_rows.h"

namespace sluice {

struct ExampleRow {
  size_t table = 0;  // An index into the plan's tables.
  uint64_t row = 0;
  TimedNode at;
  NodeId dst = 0;            // A link's destination.
  uint8_t split = kNoSplit;  // See ExampleCursor::split.
  std::span<const std::byte> label;
};

class ExampleRows {
 public:
  // The memory that ForEach takes.
  static uint64_t Footprint() {
    return (3 * NodeCursor::Footprint(kBufferBytes)) + PiecewiseReader::Footprint();
  }

  ExampleRows(const TablesJob& job, uint32_t task) : job_(job), task_(job.sets().tasks[task]) {
    for (size_t table = 0; table < job.plan.tables.size(); ++table) {
      const std::vector<PlannedExamples>& examples = job.plan.tables[table].examples;
      for (size_t i = 0; i < examples.size(); ++i) {
        if (examples[i].task != task) continue;
        sources_.emplace_back(table, i);
        rows_ += job.spooled(table).rows;
      }
    }
  }

  uint64_t rows() const { return rows_; }  // No fewer than the examples.

  // Calls visit(ExampleRow) for each row that has a label and whose nodes are known.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    for (const auto& [index, place] : sources_) {
      const SpooledTable& table = job_.spooled(index);
      ExampleCursor examples(job_, table.examples[place], task_, kBufferBytes);
      NodeCursor nodes(job_.spool, table.keys[0], kBufferBytes);
      std::optional<NodeCursor> ends;
      if (task_.info.links) ends.emplace(job_.spool, table.keys[1], kBufferBytes);
      PiecewiseReader first_times = FirstTimesOf(job_.plan.tables[index], place);
      job_.ForEachRow(table.rows, "placing examples", [&, from = index](uint64_t row) {
        const NodeId node = nodes.Next();
        const NodeId dst = ends ? ends->Next() : 0;
        if (!examples.Next() || node == kNoNode || dst == kNoNode) return;
        const Time first = first_times.TimeOf(node);
        const TimedNode at{node, first == kAlways ? examples.time() : first};
        visit(ExampleRow{from, row, at, dst, examples.split(), examples.label()});
      });
    }
  }

 private:
  static constexpr uint64_t kBufferBytes = KiB(128);

  // A node that is labelled at its own time has one example, however often its row comes again. So
  // for such a task this has the times of the parent's nodes, and otherwise none.
  PiecewiseReader FirstTimesOf(const PlannedTable& table, size_t place) const {
    if (job_.plan.parent == nullptr || table.kind != PlannedTable::Kind::kNodes ||
        table.examples[place].time.name != table.time.name) {
      return PiecewiseReader(job_.memory());
    }
    return {job_.memory(), job_.plan.parent->nodes(task_.set), column::kTimes};
  }

  const TablesJob& job_;
  const TaskTable& task_;
  std::vector<std::pair<size_t, size_t>> sources_;  // A table, and a place among its `examples`.
  uint64_t rows_ = 0;
};

// Calls visit(example, split, label) for each example that `splits` hold. The label is padded.
template <typename Visit>
void ForEachStoredExample(BufferManager& memory, const std::array<Column, 3>& splits,
                          const Visit& visit) {
  for (size_t split = 0; split < splits.size(); ++split) {
    if (splits[split].rows == 0) continue;
    ValueCursor rows(memory, &splits[split].file(), splits[split].row_bytes(), kLeastStreamBuffer);
    for (uint64_t i = 0; i < splits[split].rows; ++i) {
      const std::span<const std::byte> row = rows.Next();
      visit(TimedNode{LoadValue<NodeId>(row.data()), LoadValue<Time>(&row[sizeof(NodeId)])},
            static_cast<Split>(split), row.subspan(sizeof(TimedNode)));
    }
  }
}

}  // namespace sluice

// The rows of an append whose ids the parent has. A row that says what the parent does is passed
// over. One with other cells is a new version of its node, and one with another foreign key is
// refused.
#include <algorithm>
#include <deque>

#include "storage/dataset/edge_cursor.h"
#include "storage/relational/stored_rows.h"
#include "storage/relational/tables_job.h"
#include "storage/segments/node_writer.h"
#include "storage/sort/scatter.h"

namespace sluice {
namespace {

// When a change became known, if its row does not say. It is after all that the parent has and
// after every example, so that none of them sees it.
Time TimeOfAppend(const TablesJob& job) {
  Time time = job.plan.sets.latest_time;
  for (const TaskTable& task : job.sets().tasks) {
    if (!task.info.timed) continue;
    for (const TimeSpan& span : task.spans) time = std::max(time, span.last);
  }
  if (time != kAlways) ++time;
  for (const SpooledTable& table : job.spool.tables()) time = std::max(time, table.latest);
  return time;
}

// A column with the destination of each source's one edge, or all ones.
Column DestinationsBySource(const TablesJob& job, const EdgeSet& edges, uint64_t sources) {
  BlockFileWriter out(job.resources, kLeastStreamBuffer);
  const auto produce = [&](const ScatterJob::Sink& sink) {
    for (const EdgeSegment& segment : edges.segments) {
      job.resources.monitor.CheckStop();
      for (EdgeCursor cursor(job.memory(), segment, kLeastStreamBuffer); cursor.Next();) {
        // A source that is out of range would write past the array.
        if (cursor.edge().src < sources) sink({cursor.edge().src, ~cursor.edge().dst});
      }
    }
  };
  const auto emit = [&](uint64_t, std::span<std::byte> cells) {
    for (std::byte& bits : cells) bits = ~bits;
    out.Append(cells);
  };
  Scatter(
      job.resources, job.SortMemory() - EdgeCursor::Footprint(edges, kLeastStreamBuffer),
      {.cells = sources,
       .cell_bytes = sizeof(NodeId),
       .produce = produce,
       .apply = [](const ScatterRecord& record, std::byte* cell) { StoreValue(cell, record.tag); },
       .emit = emit});
  return {ElementType::kUint64, sources, 1, out.FinishAndOpen()};
}

// What one foreign key of the parent's rows names.
class StoredKeys {
 public:
  StoredKeys(const TablesJob& job, const PlannedKey& key, uint64_t rows) : nodes_(job.memory()) {
    const std::vector<EdgeSet>& edges = job.plan.sets.edges;
    if (!key.reverse) {
      nodes_.AddPiece({0, rows}, DestinationsBySource(job, edges[key.edges.value_or(0)], rows));
      return;
    }
    for (const EdgeSegment& segment : edges[*key.reverse].segments) {
      nodes_.AddPiece(segment.covers, segment.neighbours);
    }
  }

  NodeId NamedBy(NodeId row) {
    NodeId node = 0;
    const size_t bytes = nodes_.Read(row, std::as_writable_bytes(std::span(&node, 1)));
    return bytes == 0 || (bytes == sizeof(uint32_t) && node == UINT32_MAX) ? kNoNode : node;
  }

 private:
  PiecewiseReader nodes_;
};

class ChangeFinder {
 public:
  ChangeFinder(const TablesJob& job, size_t table)
      : job_(job),
        plan_(job.plan.tables[table]),
        table_(job.spooled(table)),
        parent_(job.plan.sets.nodes[plan_.keys[0].set]),
        key_bytes_((plan_.keys.size() - 1) * sizeof(NodeId)),
        cell_bytes_(CellBytesOf(plan_.fields)) {}

  void Write(Time time_of_append) {
    const uint64_t rows = CountKnownRows();
    if (rows == 0) return;
    for (const PlannedKey& key : std::span(plan_.keys).subspan(1)) {
      stored_keys_.emplace_back(job_, key, parent_.count);
    }
    const Buffer stored = job_.memory().Allocate(cell_bytes_, "a row");
    const uint64_t memory = (job_.SortMemory() - BytesBesideSorters()) / 2;
    RecordSorter by_node(job_.resources, memory, key_bytes_ + cell_bytes_, rows);
    AddKnownRows(by_node);
    ChangeWriter writer(job_.draft, plan_.keys[0].set, memory, rows);
    LatestRows latest(job_.memory(), parent_);
    uint64_t changed = 0;
    by_node.Finish([&](const RecordKey& key, std::span<const std::byte> payload) {
      const auto [node, ordered_time, row] = key;
      CompareKeys(node, row, payload.data());
      if (cell_bytes_ == 0) return;
      const std::span<const std::byte> cells = payload.subspan(key_bytes_);
      const Time since = latest.Read(node, stored.span());
      if (std::ranges::equal(cells, stored.span())) return;
      const Time time = IntegerOfOrdered(ordered_time);
      writer.Add(node, time > since ? time : std::max(time_of_append, since), cells);
      ++changed;
    });
    writer.Finish();
    changed_keys_.Report(job_);
    job_.resources.monitor.Notice(
        fmt::format("{}: the parent has the ids of {} rows, of which {} have changed", plan_.name,
                    rows, changed));
  }

 private:
  uint64_t CountKnownRows() const {
    if (table_.keys[0].mapping == SpooledKeys::Mapping::kCounted) return 0;
    NodeCursor nodes(job_.spool, table_.keys[0], kLeastStreamBuffer);
    uint64_t rows = 0;
    for (uint64_t row = 0; row < table_.rows; ++row) rows += nodes.Next() < parent_.count ? 1 : 0;
    return rows;
  }

  // The cursors of AddKnownRows are gone before the ChangeWriter comes, but are counted too.
  uint64_t BytesBesideSorters() const {
    return LatestRows::Footprint(parent_) +
           ((plan_.keys.size() + 2) * NodeCursor::Footprint(kLeastStreamBuffer));
  }

  void AddKnownRows(RecordSorter& sorter) const {
    std::deque<NodeCursor> keys;
    for (const SpooledKeys& column : table_.keys) {
      keys.emplace_back(job_.spool, column, kLeastStreamBuffer);
    }
    ValueCursor times(job_.memory(), job_.spool.file(table_.times), sizeof(Time),
                      kLeastStreamBuffer);
    ValueCursor cells(job_.memory(), job_.spool.file(table_.cells), cell_bytes_,
                      kLeastStreamBuffer);
    std::vector<NodeId> nodes(keys.size());
    job_.ForEachRow(table_.rows, "finding changed rows", [&](uint64_t row) {
      std::ranges::transform(keys, nodes.begin(), &NodeCursor::Next);
      const Time time = times.NextOr(kAlways);
      const std::span<const std::byte> values = cells.Next();
      if (nodes[0] >= parent_.count) return;
      std::byte* const out = sorter.Add({nodes[0], OrderedInteger(time), row}).data();
      std::ranges::copy(values,
                        std::ranges::copy(std::as_bytes(std::span(nodes).subspan(1)), out).out);
    });
  }

  void CompareKeys(NodeId node, uint64_t row, const std::byte* named) {
    for (size_t i = 0; i < stored_keys_.size(); ++i) {
      if (stored_keys_[i].NamedBy(node) == LoadValue<NodeId>(named + (i * sizeof(NodeId))))
        continue;
      changed_keys_.Note([&] {
        return fmt::format(
            "{}: the parent has node {} with another {}, or with none; an append cannot change a "
            "foreign key, so "
            "import all the tables again, or keep what changes in a table of edges with times",
            job_.spool.Where(table_, row), job_.spool.QuoteKey(table_.keys[0], row),
            Quote(plan_.keys[i + 1].column.name));
      });
      return;
    }
  }

  const TablesJob& job_;
  const PlannedTable& plan_;
  const SpooledTable& table_;
  const NodeSet& parent_;
  size_t key_bytes_;  // A sorted row is the nodes of its foreign keys, and then its cells.
  size_t cell_bytes_;
  std::deque<StoredKeys> stored_keys_;
  FaultTally changed_keys_;
};

}  // namespace

void WriteChanges(const TablesJob& job) {
  const Time time = TimeOfAppend(job);
  for (size_t table = 0; table < job.plan.tables.size(); ++table) {
    if (job.plan.tables[table].kind == PlannedTable::Kind::kNodes)
      ChangeFinder(job, table).Write(time);
  }
}

}  // namespace sluice

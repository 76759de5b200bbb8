#include "storage/segments/node_writer.h"

#include <algorithm>
#include <stdexcept>

#include "storage/base/fail.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

uint64_t ChangeWritersBytes() { return 2 * BlockFileWriter::Footprint(kLeastStreamBuffer); }

}  // namespace

// The braces make the two stems come in order.
NodeSegmentWriter::NodeSegmentWriter(Draft& draft, NodeSetId set, uint64_t buffer_bytes)
    : draft_(draft),
      set_(set),
      buffer_bytes_(buffer_bytes),
      ids_{draft.resources(), draft.NewStem(), draft.NewStem(), buffer_bytes} {}

void NodeSegmentWriter::OpenColumns() {
  const NodeSet& set = draft_.sets().nodes.at(set_);
  if (!set.time_column.empty()) times_.emplace(draft_, ElementType::kInt64, 1, buffer_bytes_);
  if (!set.fields.empty())
    cells_.emplace(draft_, ElementType::kUint32, CellsOf(set.fields), buffer_bytes_);
}

void NodeSegmentWriter::AddRow(Time time, std::span<const std::byte> cells) {
  if (rows_++ == 0) OpenColumns();
  if (cells_) cells_->Append(cells);
  if (!times_) return;
  times_->AppendValue(time);
  latest_ = std::max(latest_, time);
}

void NodeSegmentWriter::Finish() {
  NodeSet& set = draft_.sets().nodes.at(set_);
  const uint64_t count = std::max(rows_, ids_.size());
  if (count == 0 && !set.segments.empty()) return;
  if (set.count + count >= kMaxNodes)
    Fail(ErrorKind::kInput, "the type {} reaches the limit of 2^40 nodes", set.name);
  NodeSegment segment = EmptyNodeSegment(set);
  segment.nodes.end += count;
  segment.ids.count = count;
  if (ids_.size() > 0) segment.ids = ids_.Finish();
  if (times_) segment.columns[std::string(column::kTimes)] = times_->Close();
  if (cells_) segment.columns[std::string(column::kCells)] = cells_->Close();
  const auto is_short = [&](const auto& named) { return named.second.rows != count; };
  if (segment.ids.count != count || std::ranges::any_of(segment.columns, is_short))
    throw std::logic_error("the ids and the rows of " + set.name + " differ in number");
  set.count += count;
  set.segments.push_back(std::move(segment));
  draft_.sets().latest_time = std::max(draft_.sets().latest_time, latest_);
}

NodeSegment EmptyNodeSegment(const NodeSet& set) {
  NodeSegment segment{.nodes = {set.count, set.count}, .ids = {.first = set.count}};
  if (!set.time_column.empty())
    segment.columns.emplace(column::kTimes, Column{ElementType::kInt64, 0, 1});
  if (!set.fields.empty())
    segment.columns.emplace(column::kCells, Column{ElementType::kUint32, 0, CellsOf(set.fields)});
  return segment;
}

uint64_t ChangeWriter::LeastMemory(const NodeSet& set) {
  return RecordSorter::LeastMemory(CellBytesOf(set.fields)) + ChangeWritersBytes();
}

ChangeWriter::ChangeWriter(Draft& draft, NodeSetId set, uint64_t memory, uint64_t most_changes)
    : draft_(draft),
      set_(set),
      sorter_(draft.resources(), memory - ChangeWritersBytes(),
              CellBytesOf(draft.sets().nodes.at(set).fields), most_changes) {}

void ChangeWriter::Add(NodeId node, Time time, std::span<const std::byte> cells) {
  std::ranges::copy(cells, sorter_.Add({node, OrderedInteger(time), 0}).begin());
}

void ChangeWriter::Finish() {
  if (sorter_.size() == 0) return;
  TypedSets& sets = draft_.sets();
  NodeSet& set = sets.nodes.at(set_);
  ColumnWriter keys(draft_, ElementType::kInt64, 2, kLeastStreamBuffer);
  ColumnWriter cells(draft_, ElementType::kUint32, CellsOf(set.fields), kLeastStreamBuffer);
  sorter_.Finish([&](const RecordKey& key, std::span<const std::byte> row) {
    const TimedNode change{key[0], IntegerOfOrdered(key[1])};
    keys.AppendValue(change);
    cells.Append(row);
    sets.latest_time = std::max(sets.latest_time, change.time);
  });
  const NodeSegment& last = set.segments.back();
  if (!draft_.Wrote(last[column::kCells]) || last.changes.keys.rows > 0)
    set.segments.push_back(EmptyNodeSegment(set));
  set.segments.back().changes = {.keys = keys.Close(), .cells = cells.Close()};
}

}  // namespace sluice

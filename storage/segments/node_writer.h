// Writers of the nodes that an import or an append adds to a set, and of changes to earlier ones.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "storage/ids/stored_ids.h"
#include "storage/segments/draft.h"
#include "storage/sort/record_sorter.h"

namespace sluice {

// Writes one node segment. Its nodes are numbered from the set's count on. Ids and rows are two
// streams in the order of the nodes, which may be given together or one after the other.
class NodeSegmentWriter {
 public:
  static uint64_t Footprint(uint64_t buffer_bytes) {
    return 4 * BlockFileWriter::Footprint(buffer_bytes);
  }

  // The set's `fields` and `time_column` say what a row has. They are read at the first AddRow.
  NodeSegmentWriter(Draft& draft, NodeSetId set, uint64_t buffer_bytes);

  // Takes ids that the set lacks, in IdLess order. Add returns a row: add the set's count to it.
  IdWriter& ids() { return ids_; }
  // Adds the next node's time, which an untimed set ignores, and its CellsOf(fields) cells.
  void AddRow(Time time, std::span<const std::byte> cells);

  // Adds the segment to the set, unless it is empty and the set has one already. If no ids were
  // given, each node's id is its number. Rows may be left out if they would hold nothing.
  void Finish();

 private:
  void OpenColumns();

  Draft& draft_;
  NodeSetId set_;
  uint64_t buffer_bytes_;
  IdWriter ids_;
  uint64_t rows_ = 0;
  Time latest_ = kAlways;
  std::optional<ColumnWriter> times_;
  std::optional<ColumnWriter> cells_;
};

// A segment with no nodes, to follow the set's last.
NodeSegment EmptyNodeSegment(const NodeSet& set);

// Writes Changes, which come in any order, to a set that has fields.
class ChangeWriter {
 public:
  static uint64_t LeastMemory(const NodeSet& set);

  // The writer works in `memory` bytes, or in less if `most_changes` need less.
  ChangeWriter(Draft& draft, NodeSetId set, uint64_t memory, uint64_t most_changes);

  // From `time` on, `node` has these cells. No two changes have the same node and time.
  void Add(NodeId node, Time time, std::span<const std::byte> cells);
  // Call it after the append's NodeSegmentWriter has finished, if there is one. The changes join
  // that segment, or else get one with no nodes.
  void Finish();

 private:
  Draft& draft_;
  NodeSetId set_;
  RecordSorter sorter_;
};

}  // namespace sluice

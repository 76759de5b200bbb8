// Writers of the edges that an import or an append adds to a set.
//
// Both read the set's `src`, `dst`, `timed`, `weighted` and `fields`, and ignore what the set does
// not have. The nodes at both ends must already be in their sets. A writer that was given no edge
// adds no segment, so a set with no edges has none.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "storage/dataset/edge_cursor.h"
#include "storage/segments/draft.h"
#include "storage/sort/external_sorter.h"
#include "storage/sort/record_sorter.h"

namespace sluice {

// What becomes of edges with the same ends and the same time.
struct Repeats {
  // If set, they are events, and are all kept. Otherwise one is kept, whatever their order: the one
  // that the set has already, or else the least by weight and then by cells.
  bool keep = false;
  // For a weighted set, optional: folds a repeat's weight into `kept`. Weights come ascending.
  std::function<float(const TypedEdge& repeat, float kept)> combine;
  // For a weighted set, optional: is told of each new edge that is dropped because an earlier
  // segment has it, with the weight that is stored there. That weight stays.
  std::function<void(const TypedEdge& repeat, float stored)> already_stored;
};

// Sorts edges that come in any order, and writes them as dense or sparse lists, whichever is
// smaller. The bytes that it writes depend neither on that order nor on the memory.
class EdgeSegmentWriter {
 public:
  static uint64_t LeastMemory(const EdgeSet& set);
  // The most scratch space that it takes for that many edges.
  static uint64_t ScratchBytes(const EdgeSet& set, uint64_t edges, uint64_t memory);

  // The writer works in `memory` bytes, or in less if `most_edges` need less. That count is only a
  // hint.
  EdgeSegmentWriter(Draft& draft, EdgeSetId set, uint64_t memory, uint64_t most_edges,
                    Repeats repeats = {});

  void Add(const TypedEdge& edge);
  // Adds the segment to the set, and returns how many repeats were dropped.
  uint64_t Finish();

 private:
  template <typename Sink>
  void Drain(const Sink& sink);

  Draft& draft_;
  EdgeSet& set_;
  uint64_t memory_;
  Repeats repeats_;
  // One of the three sorters is used. An edge that is only its ends, or its ends and its time, is
  // packed into one integer.
  int src_bits_;
  std::optional<ExternalSorter<uint64_t>> ends_;
  std::optional<ExternalSorter<WideKey>> timed_ends_;
  std::optional<RecordSorter> records_;
  uint64_t added_ = 0;
};

// Writes a single segment, for a set that has a `key_column` and neither weights nor fields.
class SingleSegmentWriter {
 public:
  static uint64_t Footprint(uint64_t buffer_bytes) {
    return 2 * BlockFileWriter::Footprint(buffer_bytes);
  }

  SingleSegmentWriter(Draft& draft, EdgeSetId set, uint64_t buffer_bytes);

  // Destinations strictly ascend, and follow those of the set's earlier segments. One that is left
  // out has no edge.
  void Add(NodeId dst, Time time, NodeId src);
  void Finish();

 private:
  Draft& draft_;
  EdgeSetId set_;
  EdgeSegment segment_;
  uint64_t edges_ = 0;
  ColumnWriter neighbours_;
  std::optional<ColumnWriter> times_;
};

}  // namespace sluice

#pragma once

#include <cstdint>
#include <optional>

#include "storage/dataset/edge_cursor.h"
#include "storage/segments/draft.h"

namespace sluice {

// Writes edges that come by destination, and then by time, as a dense or a sparse segment.
class ListWriter {
 public:
  static uint64_t Footprint(const EdgeSet& set, uint64_t buffer_bytes);

  ListWriter(Draft& draft, const EdgeSet& set, uint64_t buffer_bytes);

  void Add(const TypedEdge& edge) {
    if (edge.dst + 1 != segment_.covers.end) StartList(edge.dst);
    neighbours_.AppendNode(edge.src);
    if (times_ && fences_) {
      times_->AppendValue(edge.time);
      if (degrees_.edges % kTimesPerFence == 0) fences_->AppendValue(edge.time);
      TimeSpan& span = segment_.span;
      span = {std::min(span.first, edge.time), std::max(span.last, edge.time)};
    }
    if (weights_) weights_->AppendValue(edge.weight);
    if (cells_) cells_->Append(edge.cells);
    ++degrees_.edges;
  }

  // Returns the segment, or nothing if it has no edges.
  std::optional<EdgeSegment> Finish();
  // The segment's own degrees, once it is finished.
  const Degrees& degrees() const { return degrees_; }

 private:
  void StartList(NodeId dst);
  void EndList();
  void MakeDense();

  Draft& draft_;
  uint64_t buffer_bytes_;
  EdgeSegment segment_;
  Degrees degrees_;
  uint64_t list_start_ = 0;
  ColumnWriter destinations_;
  ColumnWriter offsets_;
  ColumnWriter neighbours_;
  std::optional<ColumnWriter> times_;
  std::optional<ColumnWriter> fences_;
  std::optional<ColumnWriter> weights_;
  std::optional<ColumnWriter> cells_;
};

}  // namespace sluice

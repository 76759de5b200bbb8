#include "storage/dataset/edge_cursor.h"

#include "storage/scan/gather.h"

namespace sluice {

uint64_t EdgeCursor::Footprint(const EdgeSet& set, uint64_t buffer_bytes) {
  const uint64_t streams = (set.key_column.empty() ? 3 : 1) + (set.timed ? 1 : 0) +
                           (set.weighted ? 1 : 0) + (set.fields.empty() ? 0 : 1);
  return (streams * ByteStream::Footprint(buffer_bytes)) +
         BufferManager::Charge(uint64_t{CellsOf(set.fields)} * kCellBytes);
}

EdgeCursor::EdgeCursor(BufferManager& memory, const EdgeSegment& segment, uint64_t buffer_bytes)
    : segment_(segment),
      destinations_(StreamOfColumn(memory, segment.destinations, buffer_bytes)),
      offsets_(StreamOfColumn(memory, segment.offsets, buffer_bytes)),
      neighbours_(StreamOfColumn(memory, segment.neighbours, buffer_bytes)),
      times_(StreamOfColumn(memory, segment[column::kTimes], buffer_bytes)),
      weights_(StreamOfColumn(memory, segment[column::kWeights], buffer_bytes)),
      cells_(StreamOfColumn(memory, segment[column::kCells], buffer_bytes)),
      spare_cells_(memory.Allocate(segment[column::kCells].row_bytes(), "an edge's cells")) {
  if (offsets_ && ReadId(*offsets_, segment.offsets) != 0) FailOutOfRange(segment.offsets.file());
}

void EdgeCursor::StartList() {
  if (!offsets_->ReadValue(list_end_) || list_end_ < next_ || list_end_ > segment_.neighbours.rows)
    FailOutOfRange(segment_.offsets.file());
  if (destinations_) {
    const NodeId least = lists_ == 0 ? segment_.covers.begin : edge_.dst + 1;
    edge_.dst = ReadId(*destinations_, segment_.destinations);
    if (edge_.dst < least || edge_.dst >= segment_.covers.end)
      FailOutOfRange(segment_.destinations.file());
  } else {
    edge_.dst = segment_.covers.begin + lists_;
  }
  ++lists_;
}

bool EdgeCursor::Next() {
  while (next_ < segment_.neighbours.rows) {
    if (offsets_) {
      while (next_ == list_end_) StartList();
    } else {
      edge_.dst = segment_.covers.begin + next_;
    }
    ++next_;
    edge_.src = ReadId(*neighbours_, segment_.neighbours);
    if (times_) times_->ReadValue(edge_.time);
    if (weights_) weights_->ReadValue(edge_.weight);
    if (cells_) edge_.cells = cells_->Take(spare_cells_.span());
    if (offsets_ || edge_.src != NoNeighbour(segment_.neighbours)) return true;
  }
  // Any lists that are left are empty.
  while (offsets_ && lists_ + 1 < segment_.offsets.rows) StartList();
  return false;
}

}  // namespace sluice

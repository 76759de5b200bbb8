#include "storage/segments/list_writer.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace sluice {

// MakeDense reads two columns and writes one, in the memory of the first three writers.
uint64_t ListWriter::Footprint(const EdgeSet& set, uint64_t buffer_bytes) {
  const uint64_t writers =
      3 + (set.timed ? 1 : 0) + (set.weighted ? 1 : 0) + (set.fields.empty() ? 0 : 1);
  return (writers * BlockFileWriter::Footprint(buffer_bytes)) +
         (set.timed ? BlockFileWriter::Footprint(kBlockBytes) : 0);
}

ListWriter::ListWriter(Draft& draft, const EdgeSet& set, uint64_t buffer_bytes)
    : draft_(draft),
      buffer_bytes_(buffer_bytes),
      degrees_{.nodes = draft.sets().nodes.at(set.dst).count, .histogram = {0}},
      destinations_(draft, UnsignedOf(IdBytesFor(degrees_.nodes)), 1, buffer_bytes),
      offsets_(draft, ElementType::kUint64, 1, buffer_bytes),
      neighbours_(draft, UnsignedOf(IdBytesFor(draft.sets().nodes.at(set.src).count)), 1,
                  buffer_bytes) {
  if (set.timed) {
    times_.emplace(draft, ElementType::kInt64, 1, buffer_bytes);
    fences_.emplace(draft, ElementType::kInt64, 1, kBlockBytes);
  }
  if (set.weighted) weights_.emplace(draft, ElementType::kF32, 1, buffer_bytes);
  if (!set.fields.empty())
    cells_.emplace(draft, ElementType::kUint32, CellsOf(set.fields), buffer_bytes);
  degrees_.histogram[0] = degrees_.nodes;
}

void ListWriter::StartList(NodeId dst) {
  EndList();
  if (degrees_.edges == 0) segment_.covers.begin = dst;
  segment_.covers.end = dst + 1;
  destinations_.AppendNode(dst);
}

// The first call ends no list, and writes the offset 0.
void ListWriter::EndList() {
  offsets_.AppendValue(degrees_.edges);
  const uint64_t degree = degrees_.edges - std::exchange(list_start_, degrees_.edges);
  const size_t bits = std::bit_width(degree);
  if (bits >= degrees_.histogram.size()) degrees_.histogram.resize(bits + 1);
  ++degrees_.histogram[bits];
  --degrees_.histogram[0];
  degrees_.max = std::max(degrees_.max, degree);
}

std::optional<EdgeSegment> ListWriter::Finish() {
  if (degrees_.edges == 0) return std::nullopt;
  EndList();
  segment_.destinations = destinations_.Close();
  segment_.offsets = offsets_.Close();
  segment_.neighbours = neighbours_.Close();
  if (times_) segment_.columns.emplace(column::kTimes, times_->Close());
  if (fences_) segment_.fences = fences_->Close();
  if (weights_) segment_.columns.emplace(column::kWeights, weights_->Close());
  if (cells_) segment_.columns.emplace(column::kCells, cells_->Close());
  const uint64_t dense_bytes = (segment_.covers.size() + 1) * sizeof(uint64_t);
  if (dense_bytes <= segment_.destinations.bytes() + segment_.offsets.bytes()) MakeDense();
  return std::move(segment_);
}

void ListWriter::MakeDense() {
  const Column listed = std::exchange(segment_.destinations, {});
  if (listed.rows == segment_.covers.size()) return;
  BufferManager& memory = draft_.resources().memory;
  const Column sparse = segment_.offsets;
  const auto destinations = StreamOf(memory, listed.file(), buffer_bytes_);
  const auto starts = StreamOf(memory, sparse.file(), buffer_bytes_);
  ColumnWriter dense(draft_, ElementType::kUint64, 1, buffer_bytes_);
  NodeId node = segment_.covers.begin;
  for (uint64_t list = 0; list < listed.rows; ++list) {
    const NodeId dst = ReadId(*destinations, listed);
    const uint64_t start = ReadId(*starts, sparse);
    for (; node <= dst; ++node) dense.AppendValue(start);
  }
  dense.AppendValue(degrees_.edges);
  segment_.offsets = dense.Close();
}

}  // namespace sluice

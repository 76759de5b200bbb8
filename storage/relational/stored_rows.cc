#include "storage/relational/stored_rows.h"

#include <algorithm>

#include "storage/base/search.h"

namespace sluice {
namespace {

constexpr uint64_t kChangeWindow = KiB(8);

}  // namespace

PiecewiseReader::PiecewiseReader(BufferManager& memory, const NodeSet& set, std::string_view name)
    : memory_(memory) {
  for (const NodeSegment& segment : set.segments) AddPiece(segment.nodes, segment[name]);
}

void PiecewiseReader::AddPiece(Range nodes, Column values) {
  if (values.readable()) pieces_.push_back({nodes, std::move(values)});
}

size_t PiecewiseReader::Read(NodeId node, std::span<std::byte> out) {
  const auto holds = [&](const Piece& piece) {
    return node - piece.nodes.begin < piece.nodes.size();
  };
  if (open_ == nullptr || !reader_ || !holds(*open_)) {
    const auto found = std::ranges::find_if(pieces_, holds);
    if (found == pieces_.end()) return 0;
    open_ = &*found;
    reader_.emplace(memory_, open_->values.file(), kWindowBytes);
  }
  const uint64_t bytes = open_->values.row_bytes();
  reader_->Read((node - open_->nodes.begin) * bytes, out.first(bytes));
  return bytes;
}

Time PiecewiseReader::TimeOf(NodeId node) {
  Time time = kAlways;
  Read(node, std::as_writable_bytes(std::span(&time, 1)));
  return time;
}

LatestRows::ChangeReader::ChangeReader(BufferManager& memory, const Changes& changes)
    : keys(memory, changes.keys.file(), kChangeWindow),
      cells(memory, changes.cells.file(), kChangeWindow),
      left{0, changes.keys.rows} {}

uint64_t LatestRows::Footprint(const NodeSet& set) {
  return (2 * PiecewiseReader::Footprint()) +
         (2 * set.segments.size() * RandomReader::Footprint(UINT32_MAX, kChangeWindow));
}

LatestRows::LatestRows(BufferManager& memory, const NodeSet& set)
    : times_(memory, set, column::kTimes), cells_(memory, set, column::kCells) {
  for (const NodeSegment& segment : set.segments) {
    if (segment.changes.keys.rows > 0) changes_.emplace_front(memory, segment.changes);
  }
}

Time LatestRows::Read(NodeId node, std::span<std::byte> out) {
  for (ChangeReader& changes : changes_) {
    const auto node_at = [&](uint64_t index) { return changes.keys.At<NodeId>(2 * index); };
    const uint64_t end =
        Gallop(changes.left, [&](uint64_t index) { return node_at(index) <= node; });
    changes.left.begin = end;
    if (end == 0 || node_at(end - 1) != node) continue;
    changes.cells.Read((end - 1) * out.size(), out);
    return changes.keys.At<Time>((2 * end) - 1);
  }
  cells_.Read(node, out);
  return times_.TimeOf(node);
}

}  // namespace sluice

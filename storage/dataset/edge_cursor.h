#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "storage/dataset/graph.h"
#include "storage/format/block_stream.h"

namespace sluice {

// An edge of a typed graph. What its set does not have keeps the default.
struct TypedEdge {
  NodeId dst = 0;
  Time time = kAlways;  // The later of the edge's own time and its source's.
  NodeId src = 0;
  float weight = 1;
  std::span<const std::byte> cells;
};

// The neighbour that stands for no edge in a single segment whose column is `neighbours`.
inline uint64_t NoNeighbour(const Column& neighbours) {
  return neighbours.element_bytes() == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX;
}

// Walks the edges of a segment in the order in which they are stored. It throws kDamaged if the
// offsets or the destinations are out of order.
class EdgeCursor {
 public:
  static uint64_t Footprint(const EdgeSet& set, uint64_t buffer_bytes);

  // `segment` outlives the cursor.
  EdgeCursor(BufferManager& memory, const EdgeSegment& segment, uint64_t buffer_bytes);

  // Moves to the next edge, or returns false at the end.
  bool Next();
  // The edge that Next moved to. Its cells are valid until the next call.
  const TypedEdge& edge() const { return edge_; }
  uint64_t position() const { return next_ - 1; }

 private:
  void StartList();

  const EdgeSegment& segment_;
  std::unique_ptr<ByteStream> destinations_;
  std::unique_ptr<ByteStream> offsets_;
  std::unique_ptr<ByteStream> neighbours_;
  std::unique_ptr<ByteStream> times_;
  std::unique_ptr<ByteStream> weights_;
  std::unique_ptr<ByteStream> cells_;
  Buffer spare_cells_;
  TypedEdge edge_;
  uint64_t next_ = 0;      // The position of the next edge.
  uint64_t lists_ = 0;     // The lists that have begun.
  uint64_t list_end_ = 0;  // The position at which the last of those ends.
};

// The next value of a column of unsigned integers of 4 or 8 bytes, which must have one left.
inline uint64_t ReadId(ByteStream& stream, const Column& values) {
  uint32_t narrow = 0;
  uint64_t wide = 0;
  values.type == ElementType::kUint32 ? stream.ReadValue(narrow) : stream.ReadValue(wide);
  return narrow | wide;
}

// A stream of the column's bytes, or null if it has none.
inline std::unique_ptr<ByteStream> StreamOfColumn(BufferManager& memory, const Column& values,
                                                  uint64_t buffer_bytes) {
  return values.readable() ? StreamOf(memory, values.file(), buffer_bytes) : nullptr;
}

}  // namespace sluice

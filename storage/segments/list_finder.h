#pragma once

#include <cstdint>
#include <optional>

#include "storage/dataset/graph.h"
#include "storage/format/random_reader.h"

namespace sluice {

// Reads the lists of some of the destinations of a dense or a sparse segment, and skips the others.
class ListFinder {
 public:
  static uint64_t Footprint(uint64_t window_bytes);

  // `segment` outlives the finder. See RandomReader for `window_bytes`.
  ListFinder(BufferManager& memory, const EdgeSegment& segment, uint64_t window_bytes);

  const EdgeSegment& segment() const { return segment_; }

  // The positions of the edges into `dst`. Destinations must not descend.
  Range ListOf(NodeId dst);
  // The positions in `list` that have this time. In an untimed set, that is all of them.
  Range EdgesAt(Range list, Time time);

  NodeId SourceAt(uint64_t position) {
    return neighbours_.IdAt(position, segment_.neighbours.element_bytes());
  }
  Time TimeAt(uint64_t position) { return times_ ? times_->At<Time>(position) : kAlways; }
  float WeightAt(uint64_t position) { return weights_ ? weights_->At<float>(position) : 1; }

 private:
  const EdgeSegment& segment_;
  RandomReader offsets_;
  RandomReader neighbours_;
  std::optional<RandomReader> destinations_;
  std::optional<RandomReader> times_;
  std::optional<RandomReader> weights_;
  uint64_t list_ = 0;  // In a sparse segment, the first list that has not been passed.
};

}  // namespace sluice

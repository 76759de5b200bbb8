#pragma once

#include <cstdint>
#include <deque>

#include "storage/segments/edge_writer.h"
#include "storage/segments/list_finder.h"
#include "storage/segments/list_writer.h"

namespace sluice {

// Passes sorted edges on to a ListWriter, without those that repeat one another or an edge of the
// set's segments. It holds back a batch of the edges that share a destination and a time, so that
// it reads the stored ones once for the whole batch.
class RepeatFilter {
 public:
  static uint64_t Footprint(const EdgeSet& set);

  RepeatFilter(BufferManager& memory, const EdgeSet& set, const Repeats& repeats, ListWriter& out);

  void Add(const TypedEdge& edge);
  // Passes on what was held back. Call it after the last edge.
  void Flush();

 private:
  struct Held {
    NodeId src;
    float weight;
    bool stored;  // Whether a segment has this edge.
  };

  TypedEdge EdgeOf(size_t index) const;
  void MarkStored(ListFinder& finder);

  const Repeats& repeats_;
  ListWriter& out_;
  bool timed_;
  bool weighted_;
  size_t cell_bytes_;
  std::deque<ListFinder> finders_;
  Array<Held> held_;
  Buffer cells_;
  size_t size_ = 0;
  NodeId dst_ = 0;
  Time time_ = kAlways;
};

}  // namespace sluice

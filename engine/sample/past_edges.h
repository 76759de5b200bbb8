// Finding the edges that nodes had at their times, without reading the edges.
//
// A list ascends by time, so its past is a prefix. In each segment, a node's list is found from the
// offsets, and the end of its past by a binary search of the times. A long list is searched in the
// fences first, and so a hub costs one block of times, as any node does. A segment that ends by the
// node's time needs no search, and one that begins after it is not read.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/sample/edge_draw.h"

namespace sluice {

// The past edges of one batch's frontier. Withheld edges are not counted, and have no places.
struct PastEdges {
  // The part of a node's past that is in one segment.
  struct Run {
    Range positions;
    uint64_t from = 0;  // While it is being found: its list, and then where the search starts.
    uint32_t row = 0;   // The node's row in the frontier.
  };

  // Walks the frontier's rows in ascending order.
  class Cursor {
   public:
    Cursor(const DrawContext& context, const PastEdges& past);

    // Replaces places in the past of `row`, which ascend, by positions that count through all the
    // segments. A place beyond the stored edges gets the position after the last segment's last.
    void ToPositions(uint32_t row, std::span<uint64_t> places);

   private:
    const DrawContext& context_;
    std::vector<std::span<const Run>> left_;  // The runs of each segment that are still to come.
  };

  Array<uint64_t> degrees;            // The past edges of each row, a new edge included.
  std::vector<BatchArray<Run>> runs;  // The runs in each segment, by row. None is empty.
};

// The past edges of each draw's frontier, in a set that is not single.
std::vector<PastEdges> FindPastEdges(const DrawContext& context, std::span<const EdgeDraw> draws);

}  // namespace sluice

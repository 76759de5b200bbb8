// Drawing the edges of one edge set, for one hop of many batches.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "engine/batch/typed_batch.h"
#include "engine/batch/typed_spec.h"
#include "engine/sample/column_reads.h"
#include "storage/base/keyed_random.h"

namespace sluice {

// The edge that an AppendedRow adds to an edge set.
struct NewEdge {
  NodeId src = 0;
  NodeId dst = 0;
  Time time = kAlways;
  uint64_t place = 0;  // How many stored edges come before it in its destination's list.
};

// What all the batches share in a draw.
struct DrawContext {
  BufferManager& memory() const { return scanner.resources().memory; }
  ThreadPool& pool() const { return scanner.resources().pool; }
  bool HasNewEdge(const TimedNode& destination) const {
    return new_edge && new_edge->dst == destination.node && new_edge->time <= destination.time;
  }

  Scanner& scanner;
  const EdgeSet& set;
  uint64_t source_count = 0;  // The nodes of the set's sources.
  int fanout = 0;             // Positive, or kAllNeighbours.
  bool latest = false;        // Take the last edges of the past, and not a uniform sample of them.
  IndexedRows words;
  std::optional<NewEdge> new_edge;
  // The next two do not go with a new edge.
  bool identifies = false;  // Whether draws get their `positions` and `times`.
  // The positions, ascending, of edges to draw as if the set lacked them. The set is not single.
  std::span<const uint64_t> withheld;
  Time delay = 0;  // How long after its time an edge is seen. The set is not single.
};

// One batch's part in a draw.
struct EdgeDraw {
  bool Known(const TimedNode& node) const {
    return unknown.empty() || !std::ranges::binary_search(unknown, node);
  }

  std::span<const TimedNode> frontier;  // The destinations.
  std::span<const TimedNode> unknown;   // Those that draw nothing, ascending.
  RandomKey key{0};                     // The key of the batch, the hop and the set.

  // The draw fills these two. Until the sources have rows, block.indices has the frontier row of
  // each edge's destination.
  TypedBlock block;
  Array<uint64_t> sources;  // First, a word for each edge in any order: its source and its index.
  // If the context identifies edges: each one's position, which counts through all the segments and
  // in a single set is its destination; and its time, if the set has a column of its own for that.
  Array<uint64_t> positions;
  Array<Time> times;
};

// Whether the set has single segments, and so gives a node one edge at most.
inline bool IsSingle(const EdgeSet& set) {
  return set.segments.empty() ? !set.key_column.empty() : set.segments.front().single();
}

// Whether a draw takes the last edges of a node's past, and not a uniform sample of them.
inline bool TakesLatest(const EdgeSet& set, const TypedSampling& sampling) {
  return IsSingle(set) || (set.timed && sampling.temporal == Temporal::kLatest);
}

// The set's part in the key of a draw. It depends on the set's name alone.
uint64_t DrawKeyOf(const EdgeSet& set);

// Allocates draw.block and draw.sources.
void AllocateDraw(const DrawContext& context, uint64_t destinations, uint64_t edges,
                  EdgeDraw& draw);

// Draws from a set that IsSingle.
void DrawSingles(const DrawContext& context, std::span<EdgeDraw> draws);
// Draws from any other set.
void DrawFromLists(const DrawContext& context, std::span<EdgeDraw> draws);

// Makes a draw without reading, from the block that the hop before drew for the same frontier, with
// no smaller a fan-out. Its sources are rows of `sources`. The draw must not be by chance.
void RepeatDraw(const DrawContext& context, const TypedBlock& earlier,
                std::span<const TimedNode> sources, EdgeDraw& draw);

}  // namespace sluice

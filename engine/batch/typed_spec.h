// What to sample from a typed graph, and the most that a batch of it can hold.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sluice/train.h"
#include "storage/dataset/graph.h"

namespace sluice {

// Whether `seeds` are labelled edges with times, and `edges` hold those. A seed then sees only the
// earlier ones, and so not itself, just as a pair that is not yet stored would.
bool SeesOnlyEarlier(const NodeSet& seeds, const EdgeSet& edges);

// What is drawn around a seed.
struct TypedSampling {
  // Throws kUsage if `options` name an edge type that the graph lacks, or give one a fan-out for
  // too few or too many hops. With ModelKind::kNone every fan-out is 0.
  static TypedSampling Of(const Graph& graph, NodeSetId seeds, const ModelOptions& options);

  size_t hops() const { return fanouts.size(); }
  // Whether a batch can have destinations of that node set in that hop, or at hops(), inputs.
  bool Reaches(size_t hop, NodeSetId set) const { return reached[hop][set]; }

  NodeSetId seeds = 0;
  // fanouts[hop][edge set] is the most edges to draw for a node, or kAllNeighbours. It is 0 where
  // the hop has no destinations of that set's type.
  std::vector<std::vector<int>> fanouts;
  Temporal temporal = Temporal::kLatest;
  std::vector<std::vector<bool>> reached;  // See Reaches.
  std::vector<EdgeSetId> only_earlier;     // The sets of which SeesOnlyEarlier holds.
};

// The largest sizes of the arrays in a TypedBatch.
struct TypedBounds {
  struct Edges {
    uint64_t destinations = 0;
    uint64_t edges = 0;
  };

  // For batches of up to `seeds` seeds, which have a time each if `timed`. Throws kUsage if a batch
  // could outgrow its indices. With `new_row`, the graph may have one more node (see AppendedRow).
  TypedBounds(const Graph& graph, const TypedSampling& sampling, uint64_t seeds, bool timed,
              bool new_row = false);

  // The tighter bounds of a batch whose last hop has that many destinations in each node set.
  [[nodiscard]] TypedBounds WithLastFrontiers(const Graph& graph, const TypedSampling& sampling,
                                              std::vector<uint64_t> frontiers) const;

  // rows[hop][node set] bounds a frontier, and the last entry bounds the inputs.
  std::vector<std::vector<uint64_t>> rows;
  std::vector<std::vector<Edges>> blocks;  // blocks[hop][edge set].
  uint64_t times = 1;                      // The most distinct times in a batch.
  uint64_t new_rows = 0;                   // 1 if a batch may have a new row.
};

// How many changes the nodes of a set have had, in all its segments.
uint64_t ChangeCount(const NodeSet& set);

// A sampler sorts words that have a node, a position or a change in their high bits, and an index
// into a batch's arrays in this many low bits. It is 32 unless the graph is huge.
int IndexBits(const Graph& graph);

}  // namespace sluice

// What to sample from a typed graph, and the most that a batch of it can hold.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sluice/train.h"
#include "storage/dataset/graph.h"

namespace sluice {

// What is drawn around a seed.
struct TypedSampling {
  // Throws kUsage if `options` name an edge type that the graph lacks.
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
};

// The largest sizes of the arrays in a TypedBatch.
struct TypedBounds {
  struct Edges {
    uint64_t destinations = 0;
    uint64_t edges = 0;
  };

  // For batches of up to `seeds` seeds, which have a time each if `timed`. Throws kUsage if a batch
  // could outgrow its 32-bit indices.
  TypedBounds(const Graph& graph, const TypedSampling& sampling, uint64_t seeds, bool timed);

  // rows[hop][node set] bounds a frontier, and the last entry bounds the inputs.
  std::vector<std::vector<uint64_t>> rows;
  std::vector<std::vector<Edges>> blocks;  // blocks[hop][edge set].
};

}  // namespace sluice

// The edges that carry the messages of a model with relations, or of LightGCN.
//
// A triple (s, r, d) is stored as an edge into d, so s would never hear of it. Among R relations,
// its *reverse* is the edge (d, R + r, s). An undirected graph has both directions already, under
// one relation.
#pragma once

#include <cstdint>

#include "storage/import/topology.h"

namespace sluice {

// The relations that messages tell apart, in a graph that has `relations` of its own.
constexpr uint32_t MessageRelations(uint32_t relations, bool undirected) {
  return relations * (undirected ? 1 : 2);
}

// A variant of `graph` with the reverse of each edge too, in scratch files. Its info() still counts
// the relations of `graph`. It takes kReversesBytes of memory, and up to `spare` more.
Graph WithReverses(const Resources& resources, const Graph& graph, uint64_t spare = 0);
// Likewise, a variant that has the edges of `job`, which have no weights.
Graph WithSortedEdges(const Resources& resources, const Graph& graph, const TopologyJob& job,
                      uint64_t spare);
inline constexpr uint64_t kReversesBytes = MiB(16);

// Bounds on that variant, for a plan that is made before it is.
struct ReversesBound {
  explicit ReversesBound(const Graph& graph);

  Degrees degrees;
  uint64_t bytes = 0;          // The bytes of its offsets, neighbours and relations.
  uint64_t scratch_bytes = 0;  // The most scratch space that WithReverses takes.
};

}  // namespace sluice

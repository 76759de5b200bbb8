// The stored lists of consecutive nodes, with no neighbour left out, in the form that Pull takes.
#pragma once

#include "engine/kernels/portable/draw.h"

namespace sluice::portable {

// Lists the edges in `neighbours` by destination, and sets each destination's normaliser. The slab
// may start or end within a list.
struct ListNeighbours {
  constexpr size_t tasks() const { return destinations; }

  // The place in the slab of the first edge that is not before `edge`.
  constexpr size_t PlaceOf(uint64_t edge) const {
    return edge < neighbours.rows.begin ? 0
                                        : Least(edge, neighbours.rows.end) - neighbours.rows.begin;
  }

  template <typename Team>
  SLUICE_PORTABLE void operator()(size_t d, const Team& team) const {
    const Range list{PlaceOf(offsets[d]), PlaceOf(offsets[d + 1])};
    team.Once([&] {
      const uint64_t degree = offsets[d + 1] - offsets[d];
      normalisers[d] = aggregation.Normaliser(degree, degree, norms == nullptr ? 1 : norms[d]);
      if (d == 0) indptr[0] = list.begin;
      indptr[d + 1] = list.end;
    });
    team.For(list.size(), [&](size_t i) {
      const uint64_t edge = neighbours.rows.begin + list.begin + i;
      const uint64_t source = neighbours.Word(edge);
      if (source >= nodes || (i > 0 && neighbours.Word(edge - 1) > source)) damage.Raise();
      keys[list.begin + i] = edge_keys.Pack(source < nodes ? source : 0, Target(0));
      if (unit_weights != nullptr) unit_weights[list.begin + i] = 1;
    });
  }

  size_t destinations = 0;
  const uint64_t* offsets = nullptr;  // The stored offsets of the destinations. They ascend.
  const float* norms = nullptr;       // The destinations' norms, if the aggregation has norms.
  Slab neighbours;
  uint64_t nodes = 0;  // The nodes of the graph.
  EdgeKeys edge_keys{1};
  Aggregation aggregation;
  uint32_t* indptr = nullptr;
  uint64_t* keys = nullptr;       // They name only their sources.
  float* unit_weights = nullptr;  // Optional. Gets a 1 for each edge.
  float* normalisers = nullptr;
  DamageFlag damage;  // Raised by a list that does not ascend, or names no node.
};

}  // namespace sluice::portable

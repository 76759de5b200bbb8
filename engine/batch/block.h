// A block: the edges that one hop sampled from one edge set, as a bipartite graph from the hop's
// sources to its destinations. Both ends are numbered within the block, by their *rows*.
//
// Take the graph whose edges, by position, are 1->0, 2->0, 0->1 and 1->2, and sample every
// neighbour of nodes 0 and 2 for GraphSAGE. The destination rows are the nodes {0, 2}, and the
// source rows are the nodes {0, 1, 2}:
//
//   indptr          0 2 3        destination 0 has the first two edges, and destination 1 the third
//   indices         1 2 1        the source row of each edge
//   edge_positions  0 1 3        each edge's position in the graph
//   normalisers     1/2 1        what each destination's sum is multiplied by
//   own_rows        0 2          each destination's row among the sources
//
// The backward pass wants the same edges by source. These arrays also have an entry for each
// *root*, which is a destination's own row:
//
//   offsets         0 1 3 5      source 0 has the first entry, source 1 the next two, and so on
//   targets         r0 0 1 0 r1  the destination that each entry goes to; r marks a root
//   places          -  0 2 1 -   each entry's index in `indices`
#pragma once

#include <cstdint>

#include "engine/batch/batch_array.h"
#include "engine/kernels/edges.h"
#include "storage/dataset/graph.h"

namespace sluice {

struct Block {
  // The block as the kernels of the batch's device take it. kernels/edges.h has Edges and Target.
  Edges View() const {
    return {.sources = offsets.size() - 1,
            .destinations = normalisers.size(),
            .count = indices.size(),
            .indptr = indptr.placed(),
            .indices = indices.placed(),
            .edge_weights = edge_weights.placed(),
            .normalisers = normalisers.placed(),
            .own_rows = own_rows.placed(),
            .offsets = offsets.placed(),
            .targets = targets.placed(),
            .places = places.placed(),
            .relations = edge_relations.placed(),
            .relation_offsets = relation_offsets.placed(),
            .relation_edges = relation_edges.placed()};
  }

  EdgeSetId set = 0;
  BatchArray<uint32_t> indptr;
  BatchArray<uint32_t> indices;
  BatchArray<float> edge_weights;       // Empty if every edge counts as 1.
  BatchArray<uint32_t> edge_relations;  // For Aggregation::relations, or for a host's own model.
  BatchArray<uint64_t> edge_positions;  // Empty unless Aggregation::positions asks for them.
  BatchArray<float> normalisers;
  BatchArray<uint32_t> own_rows;
  BatchArray<uint32_t> offsets;
  BatchArray<Target> targets;
  BatchArray<uint32_t> places;
  // The edges by relation, and then by place. Both are empty without Aggregation::relations.
  BatchArray<uint32_t> relation_offsets;
  BatchArray<EdgeRows> relation_edges;
};

}  // namespace sluice

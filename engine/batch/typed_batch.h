// The part of a batch that a typed graph has in place of `hops` and `inputs`.
//
// A seed is a node at a time, and all that is sampled for it is taken at that time. So a hop's
// destinations are TimedNodes, and seeds with different times share none. A node's cells do not
// depend on who looks at them, so the last hop's sources are just distinct rows of cells.
//
// Take users {0, 1}, whose orders are 0 (user 0, day 1), 1 (user 0, day 5) and 2 (user 1, day 2),
// the seeds 0@3, 0@6 and 1@6, and one hop over the edge set from orders to users:
//
//   hops[0].frontiers[users].nodes      0@3 0@6 1@6
//   hops[0].frontiers[users].own_rows   0 0 1        their rows in inputs[users]
//   hops[0].blocks[0].destinations      0 1 2        every seed has drawn something
//   hops[0].blocks[0].indptr            0 1 3 4
//   hops[0].blocks[0].indices           0 0 1 2      rows in inputs[orders]
//   hops[0].blocks[0].ages              2 5 1 4      in days
//   hops[0].blocks[0].degrees           1 2 1
//   inputs[orders].cells                the cells of orders 0, 1 and 2
//
// The *sources* of a hop are the frontiers of the next, and those of the last hop are the inputs.
// They include the hop's destinations.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/batch/batch_array.h"
#include "engine/kernels/age.h"
#include "storage/dataset/graph.h"

namespace sluice {

// The destinations of one hop that are in one node set.
struct Frontier {
  BatchArray<TimedNode> nodes;    // Distinct, ascending.
  BatchArray<uint32_t> own_rows;  // Each one's row among the hop's sources of this node set.
};

// The edges that one hop drew from one edge set. A destination's edges keep the order of its list,
// so no sum depends on what else is in the batch.
struct TypedBlock {
  EdgeSetId set = 0;
  BatchArray<uint32_t> destinations;  // The rows of the frontier that drew any edge, ascending.
  BatchArray<uint32_t> indptr;        // Where the edges of each of those start, and then the end.
  BatchArray<float> degrees;          // How many edges each of those had at its time.
  BatchArray<uint32_t> indices;       // Each edge's row among the sources of its node set.
  BatchArray<float> ages;      // If the set is timed: each edge's age in days. See AgeInDays.
  BatchArray<float> weights;   // If the set is weighted: each edge's weight.
  BatchArray<uint32_t> cells;  // If the set has fields: each edge's cells.
};

struct TypedHop {
  std::vector<Frontier> frontiers;  // One for each node set. Most may be empty.
  std::vector<TypedBlock> blocks;   // One for each edge set that gave an edge, in their order.
};

// The distinct rows of one node set that a batch reads. A node that has changed may have several.
struct TypedInput {
  BatchArray<NodeId> nodes;    // The node of each row, ascending.
  BatchArray<uint32_t> cells;  // The cells of each row, if the set has fields.
  // If the set is timed: the age of each destination of the last hop, in days.
  BatchArray<float> ages;
  // If the set has changes, until the cells are read: 0 for a row of the cells that its node came
  // with, and otherwise the number of its change, from 1 and through all the segments.
  BatchArray<uint64_t> versions;
};

struct TypedBatch {
  // The most heap memory that a typed batch takes beside its arrays, in bytes.
  static uint64_t BookkeepingBytes(uint64_t hops, uint64_t node_sets, uint64_t edge_sets);

  // The rows of all the inputs together.
  uint64_t InputRows() const;

  std::vector<TypedHop> hops;      // All the hops, from the seeds outwards.
  std::vector<TypedInput> inputs;  // One for each node set.
  // The seeds that were not yet known at their times, ascending. They draw nothing, and have age 0.
  BatchArray<TimedNode> unknown_seeds;
};

}  // namespace sluice

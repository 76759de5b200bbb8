// The default partitioner: cluster and contract until the graph is small, partition that, and then
// undo each contraction and refine. Every level lives on disk, and one at a time is open.
#pragma once

#include "engine/partition/weighted_graph.h"

namespace sluice::partition {

Needs MultilevelNeeds(const Sizes& sizes);
Saved Multilevel(const Job& job, const Level& graph);

// Improves `parts` in the same way, with clusters that keep within them: moving a coarse node moves
// many at once. It balances them if it can, and does not raise the cut of a balanced assignment.
Needs ImproveNeeds(const Sizes& sizes);
Saved Improve(const Job& job, const Level& graph, Saved parts);

}  // namespace sluice::partition

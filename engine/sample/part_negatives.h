#pragma once

#include "engine/batch/batch.h"
#include "engine/batch/batch_spec.h"

namespace sluice {

// Draws the negatives of a batch that has its links, uniformly from the nodes of the parts that
// those belong to. The spec has an order. In a bipartite graph they come from each side in turn,
// and the links' own ends stand in for a side of which the parts have no node.
void DrawNegativesInParts(const BatchSpec& spec, RandomStream& random, Batch& batch);

}  // namespace sluice

// The negatives of a batch of links with `--sync mixed`, which come from the batch's own parts.
//
// A part's nodes are drawn the more often the less often it is there, so that over an epoch all
// nodes are drawn about equally. A link's own part is always there, though, so its nodes are too
// common among that link's negatives. The loss corrects for that: see LinkObjective::parts.
#pragma once

#include "engine/batch/batch.h"
#include "engine/batch/batch_spec.h"

namespace sluice {

// The batch has its links, and the spec has an order. In a bipartite graph the negatives come from
// each side in turn, and the links' own ends stand in for a side of which the parts have no node.
void DrawNegativesInParts(const BatchSpec& spec, RandomKey key, Batch& batch);

}  // namespace sluice

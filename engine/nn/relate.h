// The tape's operation for a layer whose messages depend on their edges' relations.
#pragma once

#include "engine/nn/conv.h"

namespace sluice {

// As Tape::Gather of both sums and roots, where each edge's relation changes its message as
// `tensors` say. With bases, the sums have the columns of `rows` once for each basis. `edges` have
// relations, and must outlive Tape::Backward.
Gathered GatherByRelation(const Scope& scope, const RelationTensors& tensors, const Value& rows,
                          const Edges& edges);

}  // namespace sluice

// After GREM (Waleffe et al. 2025, arXiv 2502.17846): a streaming bisection that keeps revising its
// choices, applied recursively.
#pragma once

#include <span>

#include "engine/partition/weighted_graph.h"

namespace sluice::partition {

enum class Revision { kRevise, kFreeze };

Needs GremNeeds(const Sizes& sizes);
void Grem(const Job& job, const Level& graph, Revision revision, std::span<Part> parts);

}  // namespace sluice::partition

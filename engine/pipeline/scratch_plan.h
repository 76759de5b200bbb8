#pragma once

#include "engine/pipeline/plan.h"

namespace sluice {

// The most memory that a batch takes.
struct BatchBounds {
  BatchCost cost;
  uint64_t lookahead_bytes;  // On the way through its inner hops.
};

// Adds packing or slicing to a plan that has passes, if there is room and it would take the disks
// clearly less time.
void ConsiderScratch(const Resources& resources, const Graph& dataset, const SampledJob& job,
                     const BatchBounds& batch, LoaderPlan& plan);

}  // namespace sluice

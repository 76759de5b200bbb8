#pragma once

#include "storage/import/plan.h"

namespace sluice {

// Fills `plan` from the Open Graph Benchmark folder that its options name, in the CSV layout or the
// binary one.
void PlanOgb(const Resources& resources, ImportPlan& plan);

}  // namespace sluice

#pragma once

#include "storage/import/plan.h"

namespace sluice {

// Fills `plan` from the metadata.yaml of the GraphBolt data set that its options name: the graph,
// its node features, and the node sets of its first task.
void PlanGraphBolt(const Resources& resources, ImportPlan& plan);

}  // namespace sluice

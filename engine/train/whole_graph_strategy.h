// `--strategy exact` for a model that propagates over the whole graph: see PropagatesOverGraph.
//
// A few hops from a batch of links reach nearly every node, so sampling them would only number the
// same graph again for each step. Here the graph goes to the device once, and a batch is just its
// links and negatives. The price is that the graph and the table must fit in memory.
#pragma once

#include "engine/train/input_table.h"
#include "engine/train/training_strategy.h"

namespace sluice {

TablePlan PlanWholeTable(const TrainingJob& job);
std::unique_ptr<TrainingStrategy> PlanWholeGraph(const TrainingJob& job);

}  // namespace sluice

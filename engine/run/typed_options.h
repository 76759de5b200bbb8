// The options of `train` that are for typed data sets.
#pragma once

#include "engine/run/options.h"
#include "storage/dataset/graph.h"

namespace sluice {

void AddTypedRows(OptionTable& table, TrainOptions& options);

// Throws kUsage unless each edge type's fan-out is a valid one, with as many hops as --fanout.
void CheckEdgeFanouts(const ModelOptions& model);

// Throws kUsage, naming the flag, if an option needs types, which the data set in `folder` lacks.
void RefuseTypedOptions(const TrainOptions& options, const Path& folder);

// The task of that name, or the only one if `name` is empty. Throws, listing the tasks, if there is
// no such task.
const TaskTable& FindAnyTask(const Graph& graph, std::string_view name);
// As FindAnyTask, but it also throws if the task predicts links.
const TaskTable& FindTask(const Graph& graph, std::string_view name);

// As ResolveDefaults, for a typed graph. It also names the target and the learned types, and
// refuses by name whatever does not work with types.
TrainOptions ResolveTypedDefaults(TrainOptions options, const Graph& graph);

}  // namespace sluice

// The options of `train` for a link task of a typed data set.
#pragma once

#include "sluice/train.h"
#include "storage/dataset/graph.h"

namespace sluice {

// Throws kUsage for options that only a link task takes, or only one with times, unless `graph` is
// the view of such a task.
void RefuseOptionsOfOtherTasks(const TrainOptions& options, const Graph& graph);

// As ResolveDefaults, for a link view. It also names the target, and refuses by name whatever does
// not work on one.
TrainOptions ResolveLinkTaskDefaults(TrainOptions options, const Graph& view);

}  // namespace sluice

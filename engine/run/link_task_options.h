// The options of `train` for a link task of a typed data set.
#pragma once

#include "sluice/train.h"
#include "storage/dataset/graph.h"

namespace sluice {

// As ResolveDefaults, for a link view. It also names the target, and refuses by name whatever does
// not work on one.
TrainOptions ResolveLinkTaskDefaults(TrainOptions options, const Graph& view);

}  // namespace sluice

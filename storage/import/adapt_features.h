#pragma once

#include <cstdint>

#include "storage/dataset/graph.h"
#include "storage/dataset/schema.h"

namespace sluice {

// A variant of `dataset` whose features are as a model was trained on them: the `dim` columns of
// `trained`, found by name, and scaled with the training data's means and deviations rather than
// its own. Unless they are so already, that takes a copy in scratch space. Throws kInput if it
// cannot be done. With `only_check` it copies nothing, and the features are then not readable.
Graph WithFeaturesAsTrained(const Resources& resources, const Graph& dataset, const Schema& trained,
                            uint32_t dim, bool only_check);

}  // namespace sluice

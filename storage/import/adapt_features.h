#pragma once

#include <cstdint>

#include "storage/dataset/graph.h"
#include "storage/dataset/schema.h"

namespace sluice {

// Makes `dataset` give its features as a model was trained on them: the `dim` columns of `trained`,
// found by name, and scaled with the training data's means and deviations rather than its own.
// Unless they are so already, that takes a copy in scratch space. Throws kInput if it cannot be
// done. With `only_check` it copies nothing, and the features must then not be read.
void AdaptFeatures(const Resources& resources, const Schema& trained, uint32_t dim, Graph& dataset,
                   bool only_check);

}  // namespace sluice

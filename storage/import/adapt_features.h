#pragma once

#include <cstdint>

#include "storage/format/schema.h"
#include "storage/format/stored_dataset.h"

namespace sluice {

// Makes `dataset` give its features as a model was trained on them: the `dim` columns of `trained`,
// found by name, and scaled with the training data's means and deviations rather than its own.
// Unless they are so already, that takes a copy in scratch space. Throws kInput if it cannot be
// done. With `only_check` it copies nothing, and the features must then not be read.
void AdaptFeatures(const Resources& resources, const Schema& trained, uint32_t dim,
                   StoredDataset& dataset, bool only_check);

}  // namespace sluice

#pragma once

#include "engine/train/run_state.h"

namespace sluice {

// Copies to `weights` those of the run `config.options.init_from` that have the same name and
// shape, and its relations' vectors by their names. Throws if that leaves a run with no table
// nothing.
void WarmWeights(const Resources& resources, const RunConfig& config, const StoredDataset& dataset,
                 const Parameters& weights);

}  // namespace sluice

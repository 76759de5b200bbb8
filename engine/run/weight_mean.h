// The running mean of a model's weights, which a typed run validates, tests and saves in place of
// the last step's. It has less of the last few batches' noise.
//
// Sample t counts about as t^8 does (polynomial-decay averaging, Shamir and Zhang 2013). So the
// mean is mostly of the last fifth of the steps so far, however short or long the run is.
#pragma once

#include <cstdint>

#include "engine/nn/parameters.h"

namespace sluice {

// When in its epoch a step falls.
struct StepPlace {
  uint64_t epoch = 0;  // The epochs before this one.
  uint64_t done = 0;   // The steps of this epoch that are done, from 1.
  uint64_t steps = 0;  // The steps in an epoch.
};

// Whether the mean takes the weights after that step. It takes few enough that copying them from a
// GPU costs little, and always those at the end of an epoch.
bool MeanSamples(const StepPlace& place);

// Adds `weights` to `mean`, after a step for which MeanSamples holds.
void AddToMean(const StepPlace& place, const Parameters& weights, const Parameters& mean);

}  // namespace sluice

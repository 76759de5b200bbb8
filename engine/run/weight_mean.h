// The running mean of a model's weights, which a typed run validates, tests and saves in place of
// the last step's. It has less of the last few batches' noise.
//
// Sample t counts about as t^8 does (polynomial-decay averaging, Shamir and Zhang 2013). So the
// mean is mostly of the last fifth of the steps so far, however short or long the run is.
#pragma once

#include <cstdint>

#include "engine/nn/learner.h"

namespace sluice {

// When in its epoch a step falls.
struct StepPlace {
  uint64_t epoch = 0;  // The epochs before this one.
  uint64_t done = 0;   // The steps of this epoch that are done, from 1.
  uint64_t steps = 0;  // The steps in an epoch.
};

class WeightMean {
 public:
  // Goes on from `mean`. If `on_device`, the model's device holds the mean until Collect, in as
  // much memory as the weights take. Otherwise each sample is read into `weights`, which waits for
  // the device. The bits are the same either way. All the arguments outlive this object.
  WeightMean(const DeviceModel& model, const Parameters& weights, const Parameters& mean,
             bool on_device);

  // Adds the model's weights after that step, if it is one of the few hundred in an epoch that the
  // mean samples. The last always is.
  void AfterStep(const StepPlace& place) const;
  // Brings `mean` up to date.
  void Collect() const;

 private:
  const DeviceModel& model_;
  const Parameters& weights_;
  const Parameters& mean_;
  DeviceBuffer on_device_;  // It has no data if the host holds the mean.
};

}  // namespace sluice

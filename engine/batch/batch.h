#pragma once

#include "engine/nn/model.h"
#include "engine/sample/sampler.h"

namespace sluice {

// A sampled batch on the host.
struct Batch {
  SampledBatch sample;
  Buffer storage;           // Empty if the device has all the rows.
  Accumulators input;       // In `storage`: what the rows that came from the disk add up to.
  uint64_t input_rows = 0;  // The distinct feature rows behind it, if they were counted.
};

// A batch that is ready to compute on: the first layer's aggregation is done.
struct DeviceBatch {
  const SampledBatch* sample = nullptr;  // Its seeds and labels.
  ModelInput input;
};

}  // namespace sluice

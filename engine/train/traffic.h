#pragma once

#include <cstdint>

#include "engine/train/training_job.h"

namespace sluice {

// Samples one rank's share of a real batch, and counts what each way of training would send for it.
// docs/cluster.md has the formulas. It leaves out what windows, groups and caches save.
TrafficEstimate EstimateTraffic(const TrainingJob& job, uint32_t ranks);

}  // namespace sluice

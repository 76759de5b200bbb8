#pragma once

#include <cstdint>

#include "engine/train/job_parts.h"

namespace sluice {

// How `--sync average` and `sequential` divide the budgets. Each device has a pager and a loader
// while the parts train; evaluation has their memory in turn, but not that of the parts.
struct PartitionPlan {
  // Throws kBudget if a part does not fit, saying what would.
  PartitionPlan(const TrainingJob& job, const JobParts& job_parts);

  uint64_t cache_bytes = 0;  // Memory for parts, on each device.
  ScanShape paging;          // The shape of the scanner that pages parts in.
  LoaderPlan training;
  LoaderPlan validation;
  LoaderPlan test;
  Plan summary;
};

}  // namespace sluice

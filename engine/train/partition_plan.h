#pragma once

#include <cstdint>
#include <vector>

#include "engine/rows/part_pager.h"
#include "engine/train/training_job.h"

namespace sluice {

// How `--strategy partition` divides the budgets. Each device has a pager and a loader while the
// parts train; evaluation has their memory in turn, but not that of the parts.
struct PartitionPlan {
  // The memory of the StoredParts that a plan is made from, before any budget is checked.
  static uint64_t PartsFootprint(uint32_t parts) {
    return (3 * ChargeFor<uint64_t>(parts + 1)) + KiB(256);
  }

  // Throws kBudget if a part does not fit, saying what would.
  PartitionPlan(const TrainingJob& job, const PartSource& source);

  std::vector<uint32_t> parts;  // The parts that have training nodes.
  uint64_t cache_bytes = 0;     // Memory for parts, on each device.
  ScanShape paging;             // The shape of the scanner that pages parts in.
  LoaderPlan training;
  LoaderPlan validation;
  LoaderPlan test;
  Plan summary;
};

}  // namespace sluice

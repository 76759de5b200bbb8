#pragma once

#include "sluice/partition.h"
#include "storage/resources.h"

namespace sluice {

// Runs `partition`. The assignment depends on the data set and the options, never on the budget,
// the reader or the threads. Each output appears whole or not at all.
PartitionReport Partition(const Resources& resources, const Path& dataset,
                          const PartitionOptions& options);

}  // namespace sluice

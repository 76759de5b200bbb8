// Aggregation from a table that is in memory. It gives exactly the sums that RowAdder would.
#pragma once

#include <cstddef>
#include <span>

#include "engine/kernels/portable/gather.h"

namespace sluice {

// Computes the sums and roots of `destinations`, on the calling thread. The table's type is
// job.into.KeptType, so its rows need no rounding.
void PullRows(const portable::Pull& job, Range destinations);

// Writes the sums of one destination to `sums`, and not to job.into.
void PullSums(const portable::Pull& job, size_t destination, float* sums);

// Writes `values` as bf16, rounded exactly as RowAdder rounds them.
void RoundValues(std::span<const float> values, std::byte* out);

}  // namespace sluice

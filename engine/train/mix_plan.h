// Whether the parts of `--sync mixed` stay on the devices while they are in use, and how the
// budgets are then divided. No choice here changes a result.
//
// The first few epochs' orders show how much is wanted on a shelf at once. If that fits, and reads
// less than a Loader would, what is left goes to paging ahead, to caching the seeds and labels, to
// faster reads, and then to rows that parts may come back to. Otherwise a Loader makes the same
// batches, as it does for `exact`.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/pipeline/shelf_loop.h"
#include "engine/train/job_parts.h"

namespace sluice {

// An estimate of the bytes that a Loader with that plan reads for an epoch, on all ranks together.
uint64_t LoaderBytes(const TrainingJob& job, const SampledJob& sampled, const Plan& plan);

// `source` is that of `parts`, without norms. `loader` is the plan of a Loader for `sampled`, and
// its summary is brought up to date. Returns no plan if the Loader is to make the batches.
std::optional<ShelfPlan> PlanShelves(const TrainingJob& job, const JobParts& parts,
                                     const PartSource& source, const SampledJob& sampled,
                                     LoaderPlan& loader);

// The parts of `graph`, which is the job's data set or the variant that it samples.
PagedParts OpenPagedParts(const TrainingJob& job, const PartSource& source, const Graph& graph);

}  // namespace sluice

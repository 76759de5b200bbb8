// Chooses among passes, packing and slicing, for a job whose features stay on this machine's disk.
#pragma once

#include "engine/pipeline/plan.h"
#include "net/ranks/channel.h"

namespace sluice {

// The scratch space that packing or slicing may take, for one of `sharing` processes, if the rest
// of the job takes `others`. The whole is the limit if the disk has that to spare, and else most of
// what is free.
uint64_t RoomToPack(const Resources& resources, uint64_t others, int sharing = 1);

// Adds packing or slicing to a plan that has passes, if there is room and it would take the disks
// clearly less time.
void ConsiderScratch(const Resources& resources, const Graph& graph, const SampledJob& job,
                     LoaderPlan& plan);

// The same for ranks that sample together, and so must all use one plan. It follows rank 0's
// `read_plan`, and fits the least memory, scratch space and open files of any rank. The last rank,
// whose rows must be the widest, chooses it, and times its disk by reading `probed`.
void ConsiderScratch(const Resources& resources, const Graph& graph, SampledJob job,
                     const BlockFile& probed, Channel& ranks, LoaderPlan& plan);

}  // namespace sluice

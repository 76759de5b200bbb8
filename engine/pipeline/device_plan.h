// The choice between windows in the host's memory and windows in the devices'.
#pragma once

#include <cstdint>

#include "engine/pipeline/plan.h"

namespace sluice {

// The most device bytes that a window of that many batches takes, beside their inner hops.
uint64_t DeviceWindowBytes(const Device& device, const Graph& graph, const HopBound& last_hop,
                           const WindowPlan& rows, uint64_t batches);

// `plan` has its windows on the host. Moves them to the devices, if those have room and are likely
// to be faster.
void ConsiderDevices(const Resources& resources, const Graph& graph, DeviceSpan devices,
                     const SampledJob& job, LoaderPlan& plan);

}  // namespace sluice

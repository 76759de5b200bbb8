// The choice between sampling a typed graph on the host and on the devices.
#pragma once

#include "engine/pipeline/typed_plan.h"

namespace sluice {

// `plan` samples on the host. Moves that to the devices, if those have room and are likely to be
// faster.
void ConsiderTypedDevices(const Resources& resources, const Graph& graph, DeviceSpan devices,
                          const TypedLoad& job, LoaderPlan& plan);

}  // namespace sluice

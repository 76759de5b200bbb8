#pragma once

#include <span>

#include "engine/sample/device_typed_hop.h"

namespace sluice {

// Queues the numbering of a hop's sources in one node set. Those of the hop's `blocks` that come
// from the set get their `indices`, and lose their `sources`. The result has no cells or ages.
DeviceSources NumberOnDevice(const TypedHopContext& context, NodeSetId set,
                             std::span<DeviceTypedBlock> blocks);

}  // namespace sluice

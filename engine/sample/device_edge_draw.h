#pragma once

#include "engine/sample/device_typed_hop.h"

namespace sluice {

// Queues the draw of one edge set, whose bound in that hop is not 0. The block has its `sources` in
// place of its `indices`.
DeviceTypedBlock DrawOnDevice(const TypedHopContext& context, EdgeSetId set);

}  // namespace sluice

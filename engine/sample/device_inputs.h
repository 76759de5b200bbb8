#pragma once

#include "engine/sample/device_typed_hop.h"

namespace sluice {

// Queues the reads that give the last hop's sources in one node set their cells and ages, as
// ReadTypedRows does on the host. It frees their versions.
void ReadInputsOnDevice(const TypedHopContext& context, NodeSetId set, DeviceSources& sources);

}  // namespace sluice

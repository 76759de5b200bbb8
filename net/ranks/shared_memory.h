#pragma once

#include <cstdint>
#include <optional>

#include "net/ranks/channel.h"

namespace sluice {

// Zeroed memory that all the ranks of `host` map, and that each charges to its own budget. It never
// has a name, so it goes with the last of them, however they end. All ask for the same `bytes`.
// If one cannot map it, all get nothing.
std::optional<Payload> ShareMemory(BufferManager& memory, Channel& host, uint64_t bytes);

}  // namespace sluice

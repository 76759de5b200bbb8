#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "storage/format/checksum.h"

namespace sluice {

// A hash of a user's id, as text. Drawn splits go by it and never by a node's number, so that a
// node or a link keeps its split when the graph is imported again. Stored splits depend on it.
inline uint64_t IdKey(std::string_view id) { return Hash(std::as_bytes(std::span(id))); }

}  // namespace sluice

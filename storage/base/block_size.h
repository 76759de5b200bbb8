#pragma once

#include <cstdint>

namespace sluice {

// The unit of direct I/O, whose offsets, sizes and addresses are multiples of it, and of checksums.
inline constexpr uint64_t kBlockBytes = 4096;

}  // namespace sluice

#pragma once

#include <cstdint>
#include <span>

#include "storage/base/arithmetic.h"
#include "storage/base/keyed_random.h"

namespace sluice {

// Fills `out` with distinct values of `range`, ascending, every subset being equally likely.
// Requires out.size() <= range.size().
void DrawDistinct(RandomKey key, Range range, std::span<uint64_t> out);

}  // namespace sluice

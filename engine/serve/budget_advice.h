#pragma once

#include <cstdint>
#include <functional>

namespace sluice {

// Gives the --memory, in bytes, with which a service would have `bytes` for one call. It is the
// remedy in the refusal of a call that has no room.
using BudgetAdvice = std::function<uint64_t(uint64_t bytes)>;

}  // namespace sluice

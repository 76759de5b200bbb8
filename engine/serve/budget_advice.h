#pragma once

#include <cstdint>
#include <functional>

namespace sluice {

// For refusing a call that a server has no room for: the --memory, in bytes, with which a service
// would have `bytes` for it.
using BudgetAdvice = std::function<uint64_t(uint64_t bytes)>;

}  // namespace sluice

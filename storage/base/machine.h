// What the kernel says about this process and the machine or container around it.
#pragma once

#include <cstdint>

namespace sluice {

// How many threads this process may run at once, given its affinity mask and its cgroup's quota.
int UsableCores();

// Memory that the machine, and the cgroup if it has a limit, could give without swapping.
uint64_t FreeMemory();

uint64_t ResidentBytes();
uint64_t PeakResidentBytes();

}  // namespace sluice

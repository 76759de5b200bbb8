// What the kernel says about this process and the machine or container around it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace sluice {

// How many threads this process may run at once, given its affinity mask and its cgroup's quota.
int UsableCores();

// Memory that the machine, and the cgroup if it has a limit, could give without swapping.
uint64_t FreeMemory();

uint64_t ResidentBytes();

// How many files this process may have open.
uint64_t MostOpenFiles();

// Whether files in `folder`, which need not exist yet, would take memory and not disk.
bool IsInMemory(const std::filesystem::path& folder);

// The models that the NVIDIA driver lists, if it is loaded.
std::vector<std::string> NvidiaGpus();

}  // namespace sluice

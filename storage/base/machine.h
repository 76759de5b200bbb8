// What the kernel says about this process and the machine or container around it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace sluice {

// The numbers of the processors in this process's affinity mask.
std::vector<int> AllowedCpus();

// How many threads this process may run at once, as one of `sharing` that divide the machine or
// their cgroup's cores evenly.
int UsableCores(int sharing = 1);

// Memory that the machine, and each cgroup that has a limit, could give without swapping.
uint64_t FreeMemory();

uint64_t ResidentBytes();

// How many files this process may have open.
uint64_t MostOpenFiles();
// How many more files this process may open.
uint64_t SpareOpenFiles();

// Whether files in `folder`, which need not exist yet, would take memory and not disk.
bool IsInMemory(const std::filesystem::path& folder);

// The GPU models that the NVIDIA driver lists, if it is loaded.
std::vector<std::string> NvidiaGpus();

}  // namespace sluice

// The limits that control groups put on this process. Both versions count, and so does every
// ancestor: Slurm limits the job, and runs a task three levels below it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace sluice {

// Each limit is the tightest of its kind, and is shared with the other processes of that group.
struct CgroupLimits {
  std::optional<uint64_t> free_memory;  // The bytes left before the group is throttled or killed.
  std::optional<uint64_t> cores;        // The cores of the group's cpuset, or its quota rounded up.
};

// Reads /proc and the mounted hierarchies under `root`, which only tests change.
CgroupLimits ReadCgroupLimits(const std::filesystem::path& root = "/");

}  // namespace sluice

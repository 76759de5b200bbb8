// The file systems that this process sees, as the kernel lists them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace sluice {

struct Mount {
  std::filesystem::path root;   // The folder of the file system that is mounted.
  std::filesystem::path point;  // Where that folder appears.
  std::string type;             // The file system's type: "ext4", "cgroup2".
  std::string options;          // The file system's own options, such as "rw,cpu,cpuacct".
};

// The mounts, in the order in which they were mounted. `table` has the format of
// proc_pid_mountinfo(5).
std::vector<Mount> ReadMounts(const std::filesystem::path& table = "/proc/self/mountinfo");

}  // namespace sluice

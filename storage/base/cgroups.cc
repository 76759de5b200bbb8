#include "storage/base/cgroups.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "storage/base/arithmetic.h"
#include "storage/base/kernel_numbers.h"
#include "storage/base/mounts.h"

namespace sluice {
namespace {

using Path = std::filesystem::path;

// The folders of this process's group and of its visible ancestors, in the version 1 hierarchy
// that has `controller`. With none, in the version 2 hierarchy.
std::vector<Path> GroupFolders(const Path& root, const std::vector<Mount>& mounts,
                               const std::string& controller) {
  const auto names_it = [&](const std::string& list) {
    return ("," + list + ",").find("," + controller + ",") != std::string::npos;
  };
  std::vector<Path> folders;
  std::ifstream file(root / "proc/self/cgroup");
  for (std::string number, controllers, group; std::getline(file, number, ':') &&
                                               std::getline(file, controllers, ':') &&
                                               std::getline(file, group);) {
    if (!names_it(controllers)) continue;
    for (const Mount& mount : mounts) {
      if (controller.empty() ? mount.type != "cgroup2"
                             : mount.type != "cgroup" || !names_it(mount.options)) {
        continue;
      }
      // A container mounts only its own part of the hierarchy.
      const Path below = Path(group).lexically_relative(mount.root);
      if (below.empty() || *below.begin() == "..") continue;
      folders.push_back(root / mount.point.relative_path());
      for (const Path& name : below) folders.push_back(folders.back() / name);
    }
  }
  return folders;
}

void Tighten(std::optional<uint64_t>& limit, uint64_t value) {
  limit = std::min(limit.value_or(value), value);
}

// Page cache can be reclaimed, so only anonymous memory and tmpfs count as taken.
void TightenMemory(CgroupLimits& limits, std::optional<uint64_t> most, const Path& folder,
                   std::string_view anonymous_key, std::string_view shared_key) {
  if (!most) return;
  const uint64_t taken = ReadKernelNumber(folder / "memory.stat", anonymous_key).value_or(0) +
                         ReadKernelNumber(folder / "memory.stat", shared_key).value_or(0);
  Tighten(limits.free_memory, *most - std::min(*most, taken));
}

void TightenByQuota(CgroupLimits& limits, uint64_t quota, uint64_t period) {
  if (quota > 0 && period > 0) Tighten(limits.cores, CeilDiv(quota, period));
}

// The file holds a list such as "0-3,8".
void TightenByCpuset(CgroupLimits& limits, const Path& path) {
  std::ifstream file(path);
  uint64_t count = 0;
  for (uint64_t first = 0; file >> first; file.ignore()) {
    uint64_t last = first;
    if (file.peek() == '-') file.ignore() >> last;
    count += last - first + 1;
  }
  if (count > 0) Tighten(limits.cores, count);
}

}  // namespace

CgroupLimits ReadCgroupLimits(const Path& root) {
  const std::vector<Mount> mounts = ReadMounts(root / "proc/self/mountinfo");
  CgroupLimits limits;
  for (const Path& folder : GroupFolders(root, mounts, "")) {
    for (const char* name : {"memory.max", "memory.high"})
      TightenMemory(limits, ReadKernelNumber(folder / name), folder, "anon ", "shmem ");
    uint64_t quota = 0;
    uint64_t period = 0;
    std::ifstream(folder / "cpu.max") >> quota >> period;
    TightenByQuota(limits, quota, period);
    TightenByCpuset(limits, folder / "cpuset.cpus.effective");
  }
  for (const Path& folder : GroupFolders(root, mounts, "memory")) {
    // The second covers the ancestors that a container cannot see.
    for (const auto most : {ReadKernelNumber(folder / "memory.limit_in_bytes"),
                            ReadKernelNumber(folder / "memory.stat", "hierarchical_memory_limit ")})
      TightenMemory(limits, most, folder, "total_rss ", "total_shmem ");
  }
  for (const Path& folder : GroupFolders(root, mounts, "cpu")) {
    TightenByQuota(limits, ReadKernelNumber(folder / "cpu.cfs_quota_us").value_or(0),
                   ReadKernelNumber(folder / "cpu.cfs_period_us").value_or(0));
  }
  for (const Path& folder : GroupFolders(root, mounts, "cpuset"))
    TightenByCpuset(limits, folder / "cpuset.cpus");
  return limits;
}

}  // namespace sluice

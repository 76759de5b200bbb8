#include "storage/base/machine.h"

#include <linux/magic.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "sluice/runtime.h"
#include "storage/base/arithmetic.h"

namespace sluice {
namespace {

using Path = std::filesystem::path;

// The number after `key` at the start of a line; with no key, the file's first number.
std::optional<uint64_t> ReadNumber(const Path& path, std::string_view key = "") {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(key)) continue;
    int64_t value = 0;
    if (std::istringstream(line.substr(key.size())) >> value && value >= 0) return value;
    break;
  }
  return std::nullopt;
}

// The folders of this process's version 2 cgroup and of its ancestors. Each may hold a limit.
std::vector<Path> CgroupFolders() {
  std::vector<Path> folders = {"/sys/fs/cgroup"};
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with("0::/")) continue;
    for (const Path& part : Path(line.substr(4))) folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

int UsableCores() {
  cpu_set_t mask;
  uint64_t cores = sched_getaffinity(0, sizeof mask, &mask) == 0
                       ? CPU_COUNT(&mask)
                       : std::thread::hardware_concurrency();
  const auto cap = [&](uint64_t quota, uint64_t period) {
    if (period > 0) cores = std::min(cores, CeilDiv(quota, period));
  };
  for (const Path& folder : CgroupFolders()) {
    uint64_t quota = 0;
    uint64_t period = 0;
    if (std::ifstream(folder / "cpu.max") >> quota >> period) cap(quota, period);
  }
  if (const auto quota = ReadNumber("/sys/fs/cgroup/cpu/cpu.cfs_quota_us")) {
    cap(*quota, ReadNumber("/sys/fs/cgroup/cpu/cpu.cfs_period_us").value_or(0));
  }
  return static_cast<int>(std::max<uint64_t>(cores, 1));
}

uint64_t FreeMemory() {
  uint64_t available = ReadNumber("/proc/meminfo", "MemAvailable:").value_or(0) << 10;
  // A cgroup's page cache can be reclaimed, so only its anonymous memory counts as taken.
  const auto cap = [&](const Path& limit_file, std::string_view anonymous_key) {
    if (const auto limit = ReadNumber(limit_file)) {
      const auto taken = ReadNumber(limit_file.parent_path() / "memory.stat", anonymous_key);
      available = std::min(available, *limit - std::min(*limit, taken.value_or(0)));
    }
  };
  for (const Path& folder : CgroupFolders()) cap(folder / "memory.max", "anon ");
  cap("/sys/fs/cgroup/memory/memory.limit_in_bytes", "total_rss ");
  return available;
}

uint64_t MostOpenFiles() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

bool IsInMemory(const std::filesystem::path& folder) {
  struct statfs found{};
  if (statfs(folder.empty() ? "." : folder.c_str(), &found) != 0)
    return folder.has_relative_path() && IsInMemory(folder.parent_path());
  return found.f_type == TMPFS_MAGIC || found.f_type == RAMFS_MAGIC;
}

uint64_t ResidentBytes() { return ReadNumber("/proc/self/status", "VmRSS:").value_or(0) << 10; }

uint64_t PeakResidentBytes() { return ReadNumber("/proc/self/status", "VmHWM:").value_or(0) << 10; }

std::vector<std::string> NvidiaGpus() {
  std::vector<std::string> models;
  std::error_code no_driver;
  for (const auto& gpu :
       std::filesystem::directory_iterator("/proc/driver/nvidia/gpus", no_driver)) {
    std::ifstream file(gpu.path() / "information");
    std::string key;
    std::string model;
    if (file >> key >> std::ws && key == "Model:" && std::getline(file, model)) {
      models.push_back(model);
    }
  }
  return models;
}

}  // namespace sluice

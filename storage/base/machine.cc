#include "storage/base/machine.h"

#include <linux/magic.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <thread>
#include <vector>

#include "sluice/runtime.h"
#include "storage/base/cgroups.h"
#include "storage/base/kernel_numbers.h"

namespace sluice {

std::vector<int> AllowedCpus() {
  cpu_set_t mask;
  const bool known = sched_getaffinity(0, sizeof mask, &mask) == 0;
  const int count = known ? CPU_SETSIZE : static_cast<int>(std::thread::hardware_concurrency());
  std::vector<int> cpus;
  for (int cpu = 0; cpu < count; ++cpu) {
    if (!known || CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
  }
  return cpus;
}

int UsableCores(int sharing) {
  const uint64_t online = std::thread::hardware_concurrency();
  const uint64_t shared = std::min(online, ReadCgroupLimits().cores.value_or(online));
  return static_cast<int>(std::max<uint64_t>(std::min(AllowedCpus().size(), shared / sharing), 1));
}

uint64_t FreeMemory() {
  const uint64_t available = ReadKernelNumber("/proc/meminfo", "MemAvailable:").value_or(0) << 10;
  return std::min(available, ReadCgroupLimits().free_memory.value_or(available));
}

uint64_t MostOpenFiles() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return limit.rlim_cur;
}

uint64_t SpareOpenFiles() {
  std::error_code no_proc;
  const uint64_t open = std::distance(std::filesystem::directory_iterator("/proc/self/fd", no_proc),
                                      std::filesystem::directory_iterator());
  return MostOpenFiles() - std::min(MostOpenFiles(), open);
}

bool IsInMemory(const std::filesystem::path& folder) {
  struct statfs found{};
  if (statfs(folder.empty() ? "." : folder.c_str(), &found) != 0)
    return folder.has_relative_path() && IsInMemory(folder.parent_path());
  return found.f_type == TMPFS_MAGIC || found.f_type == RAMFS_MAGIC;
}

uint64_t ResidentBytes() {
  return ReadKernelNumber("/proc/self/status", "VmRSS:").value_or(0) << 10;
}

uint64_t PeakResidentBytes() {
  return ReadKernelNumber("/proc/self/status", "VmHWM:").value_or(0) << 10;
}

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

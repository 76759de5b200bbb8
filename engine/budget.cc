#include "engine/budget.h"

#include <algorithm>

#include "engine/engine_options.h"
#include "net/ranks/channel.h"
#include "storage/base/arithmetic.h"
#include "storage/base/code_pages.h"
#include "storage/base/limits.h"
#include "storage/base/machine.h"

namespace sluice {
namespace {

// What the process comes to hold outside the buffer manager once a job runs: the code that it pages
// in, the allocator's pools, and stacks. The code is about 20 MiB, and all of that may become
// resident, since the kernel maps whole folios of the page cache.
constexpr uint64_t kOwnGrowthBytes = MiB(28);
constexpr uint64_t kGrowthWithLibrariesBytes = MiB(96);
constexpr uint64_t kThreadBytes = KiB(512);

}  // namespace

EngineOptions WithResources(EngineOptions options, int sharing) {
  CheckRows(options);
  if (options.threads == 0) options.threads = std::min(UsableCores(sharing), kMaxThreads);
  if (options.memory == 0) options.memory = RoundDown(FreeMemory() / 2 / sharing, MiB(1));
  return options;
}

int FairShareOfCores(Channel& host) {
  const std::vector<int> mine = AllowedCpus();
  const uint64_t cpus = UINT64_MAX - host.Least(UINT64_MAX - (mine.empty() ? 0 : mine.back() + 1));
  std::vector<float> users(cpus);
  for (const int cpu : mine) users[cpu] = 1;
  host.Sum(users);
  double share = 0;
  for (const int cpu : mine) share += 1.0 / users[cpu];
  return std::max(static_cast<int>(share + 1e-6), 1);  // Three thirds may add up to just under one.
}

BufferManager MemoryFor(const EngineOptions& options, Code code) {
  if (options.memory_scope == MemoryScope::kEngine) return BufferManager(options.memory);
  const uint64_t at_start = ResidentBytes();
  const uint64_t growth = code == Code::kOwn ? kOwnGrowthBytes : kGrowthWithLibrariesBytes;
  const uint64_t overhead = ReleaseCodePages() + growth + (options.threads * kThreadBytes);
  return BufferManager(options.memory, overhead, "--memory", at_start);
}

OwnResources::OwnResources(const EngineOptions& given, const Hooks& hooks)
    : options(WithResources(given)),
      memory(MemoryFor(options, Code::kLibraries)),
      pool(options.threads),
      scratch(LocalFileSystem(), options.scratch.empty() ? TemporaryFolder() : options.scratch,
              options.scratch_limit),
      monitor(hooks),
      resources{LocalFileSystem(), memory, pool, scratch, monitor, options.io} {}

Path TemporaryFolder() {
  std::error_code unset;
  return std::filesystem::temp_directory_path(unset);
}

}  // namespace sluice

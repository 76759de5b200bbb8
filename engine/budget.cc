#include "engine/budget.h"

#include <unistd.h>

#include <algorithm>

#include "storage/base/arithmetic.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/base/machine.h"

namespace sluice {
namespace {

// What the process comes to hold outside the buffer manager once a job runs: library code that is
// paged in at first use, the allocator's pools, and stacks.
constexpr uint64_t kProcessGrowthBytes = MiB(24);
constexpr uint64_t kTorchGrowthBytes = MiB(24);
constexpr uint64_t kThreadBytes = KiB(512);

}  // namespace

EngineOptions WithResources(EngineOptions options, int sharing) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    Fail(ErrorKind::kUsage, "--threads is {}, but must be from 1 to {}", options.threads,
         kMaxThreads);
  }
  // A launcher may have bound each rank to cores of its own, or left them all to share.
  const int share = std::max(static_cast<int>(std::thread::hardware_concurrency()) / sharing, 1);
  if (options.threads == 0) {
    options.threads = std::min({UsableCores(), kMaxThreads, sharing > 1 ? share : kMaxThreads});
  }
  if (options.memory == 0) options.memory = RoundDown(FreeMemory() / 2 / sharing, MiB(1));
  return options;
}

uint64_t OverheadOf(const EngineOptions& options, bool uses_torch) {
  if (options.memory_scope == MemoryScope::kEngine) return 0;
  return ResidentBytes() + kProcessGrowthBytes + (options.threads * kThreadBytes) +
         (uses_torch ? kTorchGrowthBytes : 0);
}

OwnResources::OwnResources(const EngineOptions& given, const Hooks& hooks)
    : process(getpid()),
      options(WithResources(given)),
      memory(options.memory, OverheadOf(options, /*uses_torch=*/false)),
      pool(options.threads),
      scratch(LocalFileSystem(), options.scratch.empty() ? TemporaryFolder() : options.scratch,
              options.scratch_limit),
      monitor(hooks),
      resources{LocalFileSystem(), memory, pool, scratch, monitor, options.io} {}

bool OwnResources::Forked() const { return process != getpid(); }

void OwnResources::RefuseIfForked() const {
  if (Forked())
    Fail(ErrorKind::kUsage,
         "a loader or a predictor cannot be used after fork(); open one in each process");
}

Path TemporaryFolder() {
  std::error_code unset;
  return std::filesystem::temp_directory_path(unset);
}

}  // namespace sluice

#include "sluice/engine.h"

#include <mutex>

#include "engine/doctor.h"
#include "engine/infer/predict.h"
#include "engine/partition/partition.h"
#include "engine/train/run_folder.h"
#include "engine/train/trainer.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/base/machine.h"
#include "storage/format/verify.h"
#include "storage/import/generate.h"
#include "storage/import/import.h"

namespace sluice {
namespace {

// What the process comes to hold outside the buffer manager once a job runs: library code that is
// paged in at first use, the allocator's pools, and stacks.
constexpr uint64_t kProcessGrowthBytes = MiB(24);
constexpr uint64_t kTorchGrowthBytes = MiB(24);
constexpr uint64_t kThreadBytes = KiB(512);

enum class Uses { kNoTorch, kTorch };

EngineOptions WithDefaults(EngineOptions options) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    Fail(ErrorKind::kUsage, "--threads is {}, but must be from 1 to {}", options.threads,
         kMaxThreads);
  }
  if (options.threads == 0) options.threads = std::min(UsableCores(), kMaxThreads);
  if (options.memory == 0) options.memory = RoundDown(FreeMemory() / 2, MiB(1));
  return options;
}

}  // namespace

std::string_view Version() { return SLUICE_VERSION; }

struct Engine::State {
  explicit State(const EngineOptions& given)
      : options(WithDefaults(given)), pool(options.threads) {}

  uint64_t Overhead(Uses uses) const {
    if (options.memory_scope == MemoryScope::kEngine) return 0;
    return ResidentBytes() + kProcessGrowthBytes + (options.threads * kThreadBytes) +
           (uses == Uses::kTorch ? kTorchGrowthBytes : 0);
  }

  // Runs job(resources). Scratch files go in `folder` unless the options name another.
  template <typename Job>
  auto Run(const Hooks& hooks, const Path& folder, Uses uses, const Job& job) {
    const std::scoped_lock lock(mutex);
    BufferManager memory(options.memory, Overhead(uses));
    ScratchSpace scratch(fs, ScratchFolder(folder), options.scratch_limit);
    Monitor monitor(hooks);
    return job(Resources{fs, memory, pool, scratch, monitor, options.io});
  }

  DeviceOpener Opener(size_t most_devices) const {
    const std::span<const DeviceId> wanted(options.devices.data(),
                                           std::min(options.devices.size(), most_devices));
    return [this, wanted](const Resources& resources) {
      return OpenDevices(resources, wanted, options.device_memory);
    };
  }

  Path ScratchFolder(const Path& otherwise) const {
    return options.scratch.empty() ? otherwise : options.scratch;
  }

  EngineOptions options;
  FileSystem& fs = LocalFileSystem();
  ThreadPool pool;
  std::mutex mutex;
};

Engine::Engine(const EngineOptions& options) : state_(std::make_unique<State>(options)) {}
Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

const EngineOptions& Engine::options() const { return state_->options; }

ImportReport Engine::Import(const Path& dataset, const ImportOptions& options, const Hooks& hooks) {
  return state_->Run(hooks, FolderOf(dataset), Uses::kNoTorch, [&](const Resources& resources) {
    return sluice::Import(resources, dataset, options);
  });
}

ImportReport Engine::Generate(const Path& dataset, const GenerateOptions& options,
                              const Hooks& hooks) {
  return state_->Run(hooks, FolderOf(dataset), Uses::kNoTorch, [&](const Resources& resources) {
    return sluice::Generate(resources, dataset, options);
  });
}

Dataset Engine::Open(const Path& dataset) const {
  return {.folder = dataset, .info = ReadManifest(state_->fs, dataset).info};
}

bool Engine::IsRun(const Path& folder) const { return IsRunFolder(state_->fs, folder); }

RunInfo Engine::OpenRun(const Path& run) const { return ReadRunInfo(state_->fs, run); }

VerifyReport Engine::Verify(const Path& folder, const Hooks& hooks) {
  return state_->Run(hooks, folder, Uses::kNoTorch, [&](const Resources& resources) {
    return (IsRun(folder) ? VerifyRun : VerifyDataset)(resources, folder);
  });
}

PartitionReport Engine::Partition(const Dataset& dataset, const PartitionOptions& options,
                                  const Hooks& hooks) {
  const Path& output = options.out.empty() ? options.assignment : options.out;
  return state_->Run(hooks, FolderOf(output), Uses::kNoTorch, [&](const Resources& resources) {
    return sluice::Partition(resources, dataset.folder, options);
  });
}

TrainReport Engine::Train(const Dataset& dataset, const TrainOptions& options, const Hooks& hooks) {
  return state_->Run(hooks, FolderOf(options.out), Uses::kTorch, [&](const Resources& resources) {
    return sluice::Train(resources, dataset.folder, options, state_->Opener(SIZE_MAX));
  });
}

PredictReport Engine::Predict(const Path& run, const PredictOptions& options, const Hooks& hooks) {
  return state_->Run(hooks, FolderOf(options.out), Uses::kNoTorch, [&](const Resources& resources) {
    return sluice::Predict(resources, run, options, state_->Opener(1));
  });
}

DoctorReport Engine::Doctor(const Path& folder, const Hooks& hooks) {
  return state_->Run(hooks, folder, Uses::kTorch, [&](const Resources& resources) {
    return Examine(resources, state_->ScratchFolder(folder));
  });
}

}  // namespace sluice

#include "sluice/engine.h"

#include <algorithm>
#include <mutex>
#include <thread>

#include "engine/doctor.h"
#include "engine/embed/embed.h"
#include "engine/embed/embed_run.h"
#include "engine/infer/predict.h"
#include "engine/partition/partition.h"
#include "engine/serve/serve.h"
#include "engine/train/run_folder.h"
#include "engine/train/trainer.h"
#include "net/rpc/client.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/base/machine.h"
#include "storage/format/verify.h"
#include "storage/import/generate.h"
#include "storage/import/import.h"
#include "storage/shards/cut.h"

namespace sluice {
namespace {

// What the process comes to hold outside the buffer manager once a job runs: library code that is
// paged in at first use, the allocator's pools, and stacks.
constexpr uint64_t kProcessGrowthBytes = MiB(24);
constexpr uint64_t kTorchGrowthBytes = MiB(24);
constexpr uint64_t kThreadBytes = KiB(512);

enum class Uses { kNoTorch, kTorch };

std::unique_ptr<Ranks> RanksFor(const EngineOptions& options) {
  CheckNetworkOptions(options.network);
  return options.mpi ? Ranks::Join(options.network.timeout_seconds) : Ranks::Alone();
}

EngineOptions WithDefaults(EngineOptions options, Ranks& ranks) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    Fail(ErrorKind::kUsage, "--threads is {}, but must be from 1 to {}", options.threads,
         kMaxThreads);
  }
  // A launcher may have bound each rank to cores of its own, or left them all to share.
  const int sharing = ranks.host().size();
  const int share = std::max(static_cast<int>(std::thread::hardware_concurrency()) / sharing, 1);
  if (options.threads == 0) {
    options.threads = std::min({UsableCores(), kMaxThreads, sharing > 1 ? share : kMaxThreads});
  }
  if (options.memory == 0) options.memory = RoundDown(FreeMemory() / 2 / sharing, MiB(1));
  if (ranks.size() > 1) options.devices = DeviceOfRank(options.devices, ranks.host().rank());
  return options;
}

}  // namespace

std::string_view Version() { return SLUICE_VERSION; }

struct Engine::State {
  explicit State(const EngineOptions& given)
      : ranks(RanksFor(given)), options(WithDefaults(given, *ranks)), pool(options.threads) {}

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

  // As Run, for a job that all the ranks do together.
  template <typename Job>
  auto RunTogether(const Hooks& hooks, const Path& folder, Uses uses, const Job& job) {
    std::stop_source stop;
    const auto pass_on = [&] { stop.request_stop(); };
    const std::stop_callback callers(hooks.stop, pass_on);
    const std::stop_callback others(ranks->failed(), pass_on);
    try {
      return Run({hooks.progress, hooks.notice, stop.get_token()}, folder, uses,
                 [&](const Resources& resources) {
                   return job(resources, Company{ranks.get(), options.network});
                 });
    } catch (const Error&) {
      rank_zero_knows = ranks->Part();
      throw;
    }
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

  std::unique_ptr<Ranks> ranks;
  bool rank_zero_knows = false;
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

int Engine::rank() const { return state_->ranks->rank(); }
int Engine::ranks() const { return state_->ranks->size(); }
bool Engine::RankZeroKnows() const { return state_->rank_zero_knows; }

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

RunInfo Engine::OpenRun(const Path& run) const {
  return (IsEmbedRun(state_->fs, run) ? ReadEmbedInfo : ReadRunInfo)(state_->fs, run);
}

VerifyReport Engine::Verify(const Path& folder, const Hooks& hooks) {
  return state_->Run(hooks, folder, Uses::kNoTorch, [&](const Resources& resources) {
    if (IsEmbedRun(resources.fs, folder)) return VerifyEmbedRun(resources, folder);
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
  const auto train = [&](const Resources& resources, const Company& company) {
    return sluice::Train(resources, dataset.folder, options, state_->Opener(SIZE_MAX), company);
  };
  return state_->RunTogether(hooks, FolderOf(options.out), Uses::kTorch, train);
}

EmbedReport Engine::Embed(const Dataset& dataset, const EmbedOptions& options, const Hooks& hooks) {
  const auto embed = [&](const Resources& resources, const Company& company) {
    return sluice::Embed(resources, dataset.folder, options, company);
  };
  return state_->RunTogether(hooks, FolderOf(options.out), Uses::kNoTorch, embed);
}

PredictReport Engine::Predict(const Path& run, const PredictOptions& options, const Hooks& hooks) {
  return state_->Run(hooks, FolderOf(options.out), Uses::kNoTorch, [&](const Resources& resources) {
    return sluice::Predict(resources, run, options, state_->Opener(1));
  });
}

ShardReport Engine::Shard(const Dataset& dataset, const ShardOptions& options, const Hooks& hooks) {
  return state_->Run(hooks, FolderOf(options.out), Uses::kNoTorch, [&](const Resources& resources) {
    return CutShards(resources, dataset.folder, options);
  });
}

ServeReport Engine::Serve(const Dataset& dataset, const ServeOptions& options, const Hooks& hooks) {
  std::error_code unset;
  const Path scratch = std::filesystem::temp_directory_path(unset);
  return state_->Run(hooks, scratch, Uses::kNoTorch, [&](const Resources& resources) {
    return sluice::Serve(resources, dataset.folder, options, state_->options.network);
  });
}

ServerStatus Engine::Status(const std::string& address, const Hooks& hooks) const {
  const NetworkOptions& network = state_->options.network;
  Traffic unused;
  return Client::Connect(Address::Parse(address, "ADDRESS"), {network, "", unused},
                         network.timeout_seconds, hooks.stop)
      ->Status();
}

DoctorReport Engine::Doctor(const Path& folder, const Hooks& hooks) {
  return state_->Run(hooks, folder, Uses::kTorch, [&](const Resources& resources) {
    return Examine(resources, state_->ScratchFolder(folder));
  });
}

}  // namespace sluice

#include "sluice/engine.h"

#include <algorithm>
#include <mutex>
#include <thread>

#include "engine/budget.h"
#include "engine/device/cuda.h"
#include "engine/doctor.h"
#include "engine/embed/embed.h"
#include "engine/embed/embed_run.h"
#include "engine/infer/evaluate.h"
#include "engine/infer/predict.h"
#include "engine/job_files.h"
#include "engine/partition/partition.h"
#include "engine/run/train_run.h"
#include "engine/run/usage.h"
#include "engine/serve/serve.h"
#include "engine/train/trainer.h"
#include "net/ranks/launch.h"
#include "net/rpc/client.h"
#include "storage/append/append.h"
#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/base/machine.h"
#include "storage/format/publish.h"
#include "storage/import/generate.h"
#include "storage/import/import.h"
#include "storage/import/import_arrays.h"
#include "storage/input/registered_inputs.h"
#include "storage/io/paths.h"
#include "storage/open/open_results.h"
#include "storage/output/memory_results.h"
#include "storage/relational/relational.h"
#include "storage/schema/draft_schema.h"
#include "storage/schema/layouts.h"
#include "storage/schema/warehouse.h"
#include "storage/shards/cut.h"
#include "storage/verify/verify.h"

namespace sluice {
namespace {

// The engine whose hook this thread is in.
thread_local const void* calling_engine = nullptr;

template <typename Argument>
std::function<void(Argument)> Marked(const void* engine,
                                     const std::function<void(Argument)>& hook) {
  if (!hook) return {};
  return [engine, &hook](Argument argument) {
    const auto restore = [before = std::exchange(calling_engine, engine)](const void*) {
      calling_engine = before;
    };
    const std::unique_ptr<const void, decltype(restore)> mark(engine, restore);
    hook(argument);
  };
}

// The code that a job on these files runs. Any input of the user's may be Parquet.
// `needs_libraries` is set for a job that uses servers, ranks or a GPU.
Code CodeOf(const JobFiles& files, bool needs_libraries) {
  const bool own = !needs_libraries && std::ranges::all_of(files.inputs, &Path::empty) &&
                   std::ranges::none_of(files.outputs, IsParquetName);
  return own ? Code::kOwn : Code::kLibraries;
}

std::unique_ptr<Ranks> RanksFor(const EngineOptions& options) {
  CheckNetworkOptions(options.network);
  return options.mpi ? Ranks::Join(options.network.timeout_seconds) : Ranks::Alone();
}

// A sweep gives each process an output of its own, and all but rank 0's would go unwritten.
void RefuseOtherOutput(Ranks& ranks, const Path& out) {
  const std::string written = ranks.all().Broadcast(out.string(), 0);
  if (out.empty() || out == written) return;
  Fail(ErrorKind::kUsage,
       "--out is {}, but rank 0's is {}, and the ranks train one model; give them the same --out, "
       "or pass --alone for a model each",
       out.string(), written);
}

EngineOptions WithDefaults(EngineOptions options, Ranks& ranks) {
  const bool default_threads = options.threads == 0;
  // Processes that a launcher has started share the machine, whether or not they work together.
  options = WithResources(options, options.mpi ? ranks.host().size() : LaunchedOnThisHost());
  if (ranks.size() == 1) return options;
  const int cores = FairShareOfCores(ranks.host());
  if (default_threads) options.threads = std::min(options.threads, cores);
  options.devices = DeviceOfRank(options.devices, ranks.host().rank());
  return options;
}

}  // namespace

struct Engine::State {
  explicit State(const EngineOptions& given)
      : ranks(RanksFor(given)), options(WithDefaults(given, *ranks)), pool(options.threads) {}

  // Waits until no job runs, and keeps others from starting.
  std::unique_lock<std::mutex> WaitForTurn() {
    if (calling_engine == this)
      Fail(ErrorKind::kUsage, "a hook cannot start a job on its own engine; use another engine");
    return std::unique_lock(mutex);
  }

  // Runs job(resources). Scratch files go in `folder` unless the options name another.
  template <typename Job>
  auto Run(const Hooks& hooks, const Path& folder, const Job& job, Code code = Code::kLibraries) {
    const auto lock = WaitForTurn();
    BufferManager memory = MemoryFor(options, code);
    ScratchSpace scratch(fs, ScratchFolder(folder), options.scratch_limit);
    Monitor monitor({Marked(this, hooks.progress), Marked(this, hooks.notice), hooks.stop});
    return job(Resources{fs, memory, pool, scratch, monitor, options.io});
  }

  // As Run, for `train` and `embed`, which all the ranks do together: job(resources, group).
  template <typename Options, typename Job>
  auto Learn(const Path& dataset, const Options& given, const Hooks& hooks, Code code,
             const Job& job) {
    std::stop_source stop;
    const auto pass_on = [&] { stop.request_stop(); };
    const std::stop_callback callers(hooks.stop, pass_on);
    const std::stop_callback others(ranks->failed(), pass_on);
    const ProcessGroup group{ranks.get(), options.network};
    const auto learn = [&](const Resources& resources) {
      // Only rank 0 writes the run. The others hear of its refusal.
      const bool is_root = ranks->rank() == 0;
      InProcessGroup(group, [&](Ranks& all) {
        if (is_root) Check(resources, FilesOf(dataset, given));
        RefuseOtherOutput(all, given.out);
      });
      std::optional<UsageLog> log;
      if (is_root && !given.dry_run && !given.out.empty()) log.emplace(options.memory);
      auto report = job(resources, group);
      if (log) log->Save(resources, given, report);
      return report;
    };
    try {
      return Run({hooks.progress, hooks.notice, stop.get_token()}, StagingParent(given.out), learn,
                 code);
    } catch (const Error&) {
      rank_zero_knows = ranks->Depart();
      throw;
    }
  }

  void Check(const Resources& resources, JobFiles files) const {
    files.inputs.insert(files.inputs.end(), inputs.begin(), inputs.end());
    CheckJobFiles(resources, files);
  }

  // Loads the GPU back end, if a job may use it, before the job's budget counts what is resident.
  // Returns whether it has.
  bool LoadDevices() const {
    return (options.devices.empty() || options.devices[0].kind == DeviceKind::kCuda) &&
           LoadCudaBackEnd();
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
  std::vector<Path> inputs;  // Files that count as inputs of every job.
  RegisteredInputs fs{LocalFileSystem()};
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
  return state_->Run(hooks, StagingParent(dataset), [&](const Resources& resources) {
    JobFiles files = FilesOf(dataset, options, resources.scratch.folder());
    const std::optional<SchemaFile> schema = SchemaOf(resources, options);
    if (schema) std::ranges::copy(PathsOf(*schema), std::back_inserter(files.inputs));
    state_->Check(resources, files);
    return schema ? ImportTables(resources, dataset, *schema, options)
                  : sluice::Import(resources, dataset, options);
  });
}

ImportReport Engine::Append(const Dataset& parent, const Path& child, const ImportOptions& options,
                            const Hooks& hooks) {
  return state_->Run(hooks, StagingParent(child), [&](const Resources& resources) {
    JobFiles files = FilesOf(child, options, resources.scratch.folder());
    files.stored = {parent.folder};
    const Graph graph(resources, parent.folder);
    if (!graph.typed()) {
      state_->Check(resources, files);
      return AppendFiles(resources, graph, child, options);
    }
    const SchemaFile schema = SchemaToAppend(resources, graph, options);
    std::ranges::copy(PathsOf(schema), std::back_inserter(files.inputs));
    state_->Check(resources, files);
    return AppendTables(resources, graph, child, schema, options);
  });
}

ImportReport Engine::ImportArrays(const Path& dataset, const GraphArrays& arrays,
                                  const ImportOptions& options, const Hooks& hooks) {
  return state_->Run(hooks, StagingParent(dataset), [&](const Resources& resources) {
    state_->Check(resources, FilesOf(dataset, options, resources.scratch.folder()));
    return sluice::ImportArrays(resources, dataset, arrays, options);
  });
}

ImportReport Engine::Generate(const Path& dataset, const GenerateOptions& options,
                              const Hooks& hooks) {
  return state_->Run(hooks, StagingParent(dataset), [&](const Resources& resources) {
    if (options.tables) return GenerateTables(resources, dataset, options);
    state_->Check(resources, FilesOf(dataset, options));
    return sluice::Generate(resources, dataset, options);
  });
}

DraftReport Engine::DraftSchema(const Path& folder, const DraftOptions& options,
                                const Hooks& hooks) {
  return state_->Run(hooks, TemporaryFolder(), [&](const Resources& resources) {
    state_->Check(resources,
                  {.inputs = ListTables(resources.fs, folder), .outputs = {options.out}});
    return sluice::DraftSchema(resources, folder, options);
  });
}

Dataset Engine::Open(const Path& dataset) const {
  return {.folder = dataset, .info = ReadDatasetInfo(state_->fs, dataset)};
}

bool Engine::IsRun(const Path& folder) const { return IsRunFolder(state_->fs, folder); }

RunInfo Engine::OpenRun(const Path& run) const {
  RunInfo info = (IsEmbedRun(state_->fs, run) ? ReadEmbedInfo : ReadRunInfo)(state_->fs, run);
  info.usage = ReadUsage(state_->fs, run);
  return info;
}

VerifyReport Engine::Verify(const Path& folder, const Hooks& hooks) {
  return state_->Run(hooks, folder, [&](const Resources& resources) {
    if (!IsRun(folder)) return VerifyDataset(resources, folder);
    VerifyReport report =
        (IsEmbedRun(resources.fs, folder) ? VerifyEmbedRun : VerifyRun)(resources, folder);
    if (ReadUsage(resources.fs, folder)) ++report.files;
    return report;
  });
}

PartitionReport Engine::Partition(const Dataset& dataset, const PartitionOptions& options,
                                  const Hooks& hooks) {
  const Path& output = options.out.empty() ? options.assignment : options.out;
  return state_->Run(hooks, StagingParent(output), [&](const Resources& resources) {
    state_->Check(resources, FilesOf(dataset.folder, options));
    return sluice::Partition(resources, dataset.folder, options);
  });
}

TrainReport Engine::Train(const Dataset& dataset, const TrainOptions& options, const Hooks& hooks) {
  const bool served = !options.table.servers.empty() || !options.cluster.feature_servers.empty() ||
                      !options.cluster.batch_servers.empty();
  const Code code = CodeOf(FilesOf(dataset.folder, options),
                           state_->LoadDevices() || served || state_->options.mpi);
  return state_->Learn(dataset.folder, options, hooks, code,
                       [&](const Resources& resources, const ProcessGroup& group) {
                         return sluice::Train(resources, dataset.folder, options,
                                              state_->Opener(SIZE_MAX), group);
                       });
}

EmbedReport Engine::Embed(const Dataset& dataset, const EmbedOptions& options, const Hooks& hooks) {
  const Code code = CodeOf({}, !options.table.servers.empty() || state_->options.mpi);
  return state_->Learn(dataset.folder, options, hooks, code,
                       [&](const Resources& resources, const ProcessGroup& group) {
                         return sluice::Embed(resources, dataset.folder, options, group);
                       });
}

PredictReport Engine::Predict(const Path& run, const PredictOptions& options, const Hooks& hooks) {
  const Code code = CodeOf(FilesOf(run, options), state_->LoadDevices());
  const auto predict = [&](const Resources& resources, const PredictOptions& chosen) {
    state_->Check(resources, FilesOf(run, chosen));
    return sluice::Predict(resources, run, chosen, state_->Opener(1));
  };
  if (!options.in_memory) {
    return state_->Run(
        hooks, StagingParent(options.out),
        [&](const Resources& resources) { return predict(resources, options); }, code);
  }
  return state_->Run(
      hooks, TemporaryFolder(),
      [&](const Resources& given) {
        ResultCollector collector(given.fs);
        PredictOptions collected = options;
        collected.out = ResultCollector::path();
        PredictReport report =
            predict({collector, given.memory, given.pool, given.scratch, given.monitor, given.io},
                    collected);
        report.table = collector.Take();
        return report;
      },
      code);
}

EvaluateReport Engine::Evaluate(const Path& run, const EvaluateOptions& options,
                                const Hooks& hooks) {
  const Code code = CodeOf({.inputs = {options.candidates}}, state_->LoadDevices());
  return state_->Run(
      hooks, TemporaryFolder(),
      [&](const Resources& resources) {
        return sluice::Evaluate(resources, run, options, state_->Opener(1));
      },
      code);
}

ShardReport Engine::Shard(const Dataset& dataset, const ShardOptions& options, const Hooks& hooks) {
  return state_->Run(hooks, StagingParent(options.out), [&](const Resources& resources) {
    state_->Check(resources, FilesOf(dataset.folder, options));
    return CutShards(resources, dataset.folder, options);
  });
}

ServeReport Engine::Serve(const Dataset& dataset, const ServeOptions& options, const Hooks& hooks) {
  return state_->Run(hooks, TemporaryFolder(), [&](const Resources& resources) {
    state_->Check(resources, FilesOf(dataset.folder, options));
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

Path Engine::SaveReport(const Path& run, std::string_view page, const Path& out, bool force) {
  Path path = out.empty() ? run / kReportName : out;
  state_->Run({}, StagingParent(path), [&](const Resources& resources) {
    state_->Check(resources, {.stored = {run}, .outputs = {path}});
    CheckFileIsFree(resources.fs, path, force);
    PublishFile(resources.fs, FollowLinks(path), BytesOf(page));
  });
  return path;
}

Path Engine::Register(std::string_view name, std::vector<std::span<const std::byte>> pieces) {
  const auto lock = state_->WaitForTurn();
  return state_->fs.AddFile(name, std::move(pieces));
}

Path Engine::Register(std::string_view name, ArrowArrayStream& table) {
  const auto lock = state_->WaitForTurn();
  return state_->fs.AddTable(name, table);
}

void Engine::UnregisterAll() {
  const auto lock = state_->WaitForTurn();
  state_->fs.Clear();
}

void Engine::AddInput(const Path& file) {
  const auto lock = state_->WaitForTurn();
  state_->inputs.push_back(file);
}

DoctorReport Engine::Doctor(const Path& folder, const Hooks& hooks) {
  return state_->Run(hooks, folder, [&](const Resources& resources) {
    return Examine(resources, state_->ScratchFolder(folder));
  });
}

}  // namespace sluice

// From options to a job that is planned, and whose task is ready for the loop.
#include "engine/train/trainer.h"

#include <algorithm>
#include <optional>

#include "engine/link/link_splits.h"
#include "engine/remote/servers.h"
#include "engine/run/link_task_options.h"
#include "engine/run/run_start.h"
#include "engine/run/typed_options.h"
#include "engine/sample/norms.h"
#include "engine/sample/reverses.h"
#include "engine/train/event_strategy.h"
#include "engine/train/input_table.h"
#include "engine/train/link_task.h"
#include "engine/train/node_task.h"
#include "engine/train/strategy_advice.h"
#include "engine/train/traffic.h"
#include "engine/train/training_loop.h"
#include "engine/train/typed_start.h"
#include "engine/train/whole_graph_strategy.h"
#include "storage/base/fail.h"
#include "storage/dataset/link_view.h"

namespace sluice {
namespace {

void NoteWhatHasNoEffect(const TrainingJob& job) {
  const TrainOptions& options = job.options();
  const DatasetInfo& info = job.dataset.info();
  Monitor& monitor = job.resources.monitor;
  if (options.patience > 0 && options.epochs && job.task->examples(Split::kValid) == 0) {
    monitor.Notice(fmt::format("--patience has no effect: the data set has no validation {}s",
                               job.config.typed() ? "example" : Name(options.task)));
  }
  if (!job.config.typed() && info.weighted && options.model.edge_weights &&
      !job.model().aggregation(0).weights) {
    monitor.Notice(fmt::format("--model {} does not use the edge weights; gcn and sgc do",
                               Name(options.model.kind)));
  }
  if (options.sync == Sync::kMixed && options.sync_every > 1 &&
      (!job.mixes || job.ranks.size() * job.devices.list.size() * job.replicas() == 1)) {
    monitor.Notice("--sync-every has no effect: there is one part, or one copy of the model");
  }
  if (const LinkView* const view = job.dataset.link_view();
      view != nullptr && view->is_partial && options.link.given.empty()) {
    monitor.Notice(
        fmt::format("a link task learns only from which pairs \"{}\" has; columns, weights and "
                    "other edge types are not read",
                    view->edges.name));
  }
  if (options.model.kind == ModelKind::kLightGcn && options.lr != TrainOptions().lr)
    monitor.Notice("--lr has no effect: lightgcn has only its vectors, which take --table-lr");
  if (job.config.in_time() && !job.devices.first().on_host())
    monitor.Notice("--device has no effect: --model history computes on the CPU");
  if (options.model.heads != ModelOptions().heads && options.model.kind != ModelKind::kGat) {
    monitor.Notice("--heads has no effect: it is for --model gat");
  }
  if (!job.config.typed() && options.model.fanout.size() == 1 &&
      (options.model.layer_norm || options.model.residual)) {
    monitor.Notice("--layer-norm and --residual have no effect: one layer is not hidden");
  }
}

TablePlan PlanTable(const TrainingJob& job) {
  if (!job.config.learns()) return {};
  return PropagatesOverGraph(job.options().model) ? PlanWholeTable(job) : TablePlan(job);
}

AnyModel ModelOfJob(const RunConfig& config, const Graph& dataset, const TypedRun* typed) {
  if (typed != nullptr) return typed;
  if (!config.in_time()) return config.MakeModel();
  return HistoryShape{dataset.link_view()->dst.count, config.options.learned.dim}.tensors();
}

std::unique_ptr<TrainingTask> MakeTask(const TrainingJob& job) {
  if (job.config.in_time()) return std::make_unique<EventTask>(job);
  return job.config.links() ? MakeLinkTask(job) : MakeNodeTask(job);
}

std::unique_ptr<TrainingStrategy> PlanStrategy(const TrainingJob& job) {
  if (job.config.in_time()) return PlanEventSteps(job, static_cast<const EventTask&>(*job.task));
  switch (job.options().strategy) {
    case Strategy::kExact:
      return PropagatesOverGraph(job.options().model) ? PlanWholeGraph(job) : PlanExact(job);
    case Strategy::kPartition:
      return job.options().sync == Sync::kMixed ? PlanExact(job) : PlanPartitioned(job);
    case Strategy::kPushPull:
      break;
  }
  if (job.devices.list.size() > 1) {
    Fail(ErrorKind::kUsage, "--strategy push-pull takes one --device; run a rank for each");
  }
  return PlanPushPull(job);
}

// A resumed run keeps what was resolved for it, even where a new one would now get another default.
void KeepResolved(const RunConfig& saved, const TrainOptions& given, RunConfig& config) {
  if (given.weight_decay == kAutoWeightDecay)
    config.options.weight_decay = saved.options.weight_decay;
  const ModelOptions& model = saved.options.model;
  if (!given.model.relations) config.options.model.relations = model.relations;
  if (!given.model.bases) config.options.model.bases = model.bases;
  if (config.options.target == saved.options.target) config.auto_metric = saved.auto_metric;
  KeepSync(saved.options, given, config.options);
  config.scales_labels = saved.scales_labels;
  config.frozen = saved.frozen;
  config.inherited_until = saved.inherited_until;
  config.options.link.split_by = saved.options.link.split_by;
  if (!config.options.epochs) config.options.epochs = saved.options.epochs;
}

// The data set, or its link view if `target` is a link task.
Graph GraphOfTarget(const Graph& dataset, std::string_view target) {
  if (!dataset.typed()) return dataset;
  const TaskTable& task = FindAnyTask(dataset, target);
  return task.info.links ? dataset.ViewOfLinks(task) : dataset;
}

// The run that rank 0 proposes. Those of the other ranks give way to it.
RunConfig Propose(FileSystem& fs, const Graph& dataset, const TrainOptions& given, Channel& ranks) {
  const DatasetInfo& info = dataset.info();
  const auto resolved = [&] {
    RefuseOptionsOfOtherTasks(given, dataset);
    if (dataset.link_view() != nullptr) return ResolveLinkTaskDefaults(given, dataset);
    return dataset.typed() ? ResolveTypedDefaults(given, dataset)
                           : ResolveDefaults(given, dataset.folder(), info);
  };
  RunConfig config{.options = ranks.rank() == 0 ? resolved() : given,
                   .dataset = Absolute(dataset.folder()),
                   .dataset_digest = info.digest,
                   .weighted = info.weighted,
                   .nodes = info.nodes,
                   .relations = info.relations,
                   .undirected = info.undirected};
  if (dataset.typed() && ranks.rank() == 0) {
    const TaskTable& task = FindTask(dataset, config.options.target);
    config.target = TargetTask{task.info, task.time_style};
  }
  const LabelKind labels = config.target ? config.target->info.label_kind : info.label_kind;
  // A host's layer may do anything to its outputs, so no scale can be folded into it.
  config.scales_labels =
      labels == LabelKind::kReal && !config.links() && !config.options.model.experimental_layer;
  if (ranks.rank() == 0 && given.resume && IsRunFolder(fs, given.out))
    KeepResolved(ReadRunConfig(fs, given.out), given, config);
  return config;
}

// Completes the run that the ranks have agreed on.
void Configure(const Graph& dataset, const TrainOptions& given, Channel& ranks, RunConfig& config) {
  GiveLayer(given.model.experimental_layer, config.options);
  if (config.target) {
    const TaskInfo& task = FindTask(dataset, config.options.target).info;
    config.target->info = task;
    config.classes = task.classes;
    config.label_kind = task.label_kind;
    return;
  }
  const DatasetInfo& info = dataset.info();
  RefuseIf(ranks.size() > 1 && config.has_link_view(),
           "a link task runs on one rank; start it without mpirun");
  RefuseIf(ranks.size() > 1 && PropagatesOverGraph(config.options.model),
           "--model lightgcn with every neighbour runs on one rank; start it without mpirun, or "
           "sample with a --fanout such as 10,10");
  if (config.learns()) CheckTableOptions(config.options.table, ranks.size());
  config.feature_dim = config.options.inputs == Inputs::kLearned ? 0 : info.feature_dim;
  config.classes = config.links() ? 0 : info.classes;
  config.label_kind = config.links() ? LabelKind::kNone : info.label_kind;
}

Graph WithoutUnusedColumns(const Graph& stored, const RunConfig& config) {
  if (config.typed()) return stored;
  const Graph labelled = config.links() ? stored.WithoutNodeColumn(column::kLabels) : stored;
  return config.feature_dim == 0 ? labelled.WithoutNodeColumn(column::kFeatures) : labelled;
}

// The task's graph, with what the model needs beside its edges. Batch servers add that themselves.
Graph GraphToSample(const TrainingJob& job) {
  const Graph& graph = job.task->graph();
  if (job.config.typed() || job.config.in_time() ||
      (job.servers != nullptr && job.servers->make_batches()))
    return graph;
  const Graph messages = job.model().sends_both_ways()
                             ? WithReverses(job.resources, graph, SpareMemory(job.resources.memory))
                             : graph;
  return WithNorms(job.resources, messages, job.model().aggregation(0));
}

TrainReport PlanAndRun(const Resources& resources, const Path& dataset_folder,
                       const TrainOptions& given, const DeviceOpener& open_devices, Ranks& ranks,
                       const NetworkOptions& network, std::optional<uint64_t>& saved) {
  const bool is_root = ranks.rank() == 0;
  // The others may lack the flags that a resumed run has saved.
  if (is_root) CheckOptions(given);
  const ClusterOptions& cluster = given.cluster;
  const bool served = !cluster.feature_servers.empty() || !cluster.batch_servers.empty();
  const Graph opened(
      resources, dataset_folder,
      served || given.inputs == Inputs::kLearned ? Portion::kGraph : Portion::kWhole);
  RunConfig config = Propose(resources.fs, is_root ? GraphOfTarget(opened, given.target) : opened,
                             given, ranks.all());
  const RunStart start(resources, ranks, config,
                       {cluster.feature_servers.empty(), cluster.batch_servers.empty()});
  const Graph stored = GraphOfTarget(opened, config.options.target);
  Configure(stored, given, ranks.all(), config);
  const Graph dataset = WithoutUnusedColumns(stored, config);
  const TrainOptions& options = config.options;
  TrainReport report = ReportOf(config, {}, "");

  const Devices devices = open_devices(resources);
  const auto servers = served ? std::make_unique<Servers>(resources, dataset, options, network,
                                                          LinkChoiceOf(options))
                              : nullptr;
  std::optional<TypedRun> typed;
  if (config.typed())
    typed.emplace(StartTypedRun(resources, dataset, config, start.resumes(), ranks.all()));
  TrainingJob job{resources,
                  dataset,
                  config,
                  devices,
                  ranks,
                  servers.get(),
                  ModelOfJob(config, dataset, typed ? &*typed : nullptr)};
  // One part has nothing to be mixed with.
  job.mixes = options.sync == Sync::kMixed && dataset.info().parts != 1;
  job.task = MakeTask(job);
  job.loop_bytes = LoopFootprint(job) + start.mpi_bytes();
  const TablePlan table_plan = PlanTable(job);
  job.loop_bytes += table_plan.bytes;
  job.table_device_bytes = table_plan.device_bytes;
  job.looks_ahead = table_plan.report.home == TableHome::kDisk;
  job.scratch_bytes = job.task->ScratchBytes();
  const auto strategy = PlanStrategy(job);
  Plan plan = strategy->plan();
  plan.minimum_memory -= RoundDown(table_plan.bytes - table_plan.least_bytes, MiB(1));
  if (table_plan.device_bytes > 0) plan.minimum_device_memory = table_plan.least_device_budget;
  plan.scratch_bytes += job.scratch_bytes;
  if (plan.scratch_bytes > 0) resources.scratch.Require(plan.scratch_bytes);
  // The floats that the run keeps for each node.
  const uint64_t kept = (typed || config.in_time() ? 0 : job.model().link().dim) +
                        (config.bare() ? 0 : config.learned_dim());
  if (kept > 0) {
    // The best epoch's vectors are there twice while they are replaced.
    start.RequireSpace(TableDiskBytes(table_plan.report) +
                       (2 * config.nodes * kept * sizeof(float)));
  }

  std::optional<InputTable> table;
  if (options.dry_run) {
    const uint32_t machines = std::min<uint32_t>(std::max(ranks.size(), 2), options.batch_size);
    if (job.task->samples_stored_graph() && !config.learns()) {
      report.traffic =
          EstimateTraffic(job, cluster.estimate_ranks > 0 ? cluster.estimate_ranks : machines);
    }
    report.suits = AdviseStrategy(job);
    start.WaitForAll();
  } else {
    const Reservation mpi = start.Begin();
    job.task->Start(config, start.resumes());
    if (is_root) NoteWhatHasNoEffect(job);
    job.graph = std::make_unique<Graph>(GraphToSample(job));
    if (servers) servers->Connect();
    if (config.learns()) job.table = &table.emplace(job, table_plan, network);
    start.WaitForAll();
    report = RunLoop(job, *strategy, start.resumes(), saved);
  }
  report.plan = plan;
  const uint64_t warm_nodes = report.table.warm_nodes;
  report.table = table_plan.report;
  report.table.warm_nodes = warm_nodes;
  if (table) table->Record(report.table);
  return report;
}

}  // namespace

TrainReport Train(const Resources& resources, const Path& dataset, const TrainOptions& options,
                  const DeviceOpener& open_devices, const ProcessGroup& group) {
  std::optional<uint64_t> saved;
  try {
    return InProcessGroup(group, [&](Ranks& ranks) {
      return PlanAndRun(resources, dataset, options, open_devices, ranks, group.network, saved);
    });
  } catch (const Error& error) {
    if (!saved) throw;
    if (error.kind() == ErrorKind::kInterrupted) {
      Fail(error.kind(), "{} after step {}, which is saved; go on with --resume", error.what(),
           *saved);
    }
    Fail(error.kind(), "{}. Step {} is saved; go on with --resume", error.what(), *saved);
  }
}

}  // namespace sluice

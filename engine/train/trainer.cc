// The training loop: epochs by a strategy, a score after each, and a checkpoint now and then.
#include "engine/train/trainer.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "engine/remote/servers.h"
#include "engine/sample/norms.h"
#include "engine/train/agreement.h"
#include "engine/train/class_weights.h"
#include "engine/train/run_folder.h"
#include "engine/train/scorer.h"
#include "engine/train/traffic.h"
#include "engine/train/training_job.h"
#include "storage/base/fail.h"
#include "storage/base/stopwatch.h"
#include "storage/io/publish.h"

namespace sluice {
namespace {

// The history of epochs, and its copies as JSON while a checkpoint is written.
constexpr uint64_t kHistoryBytesPerEpoch = KiB(2);
// The buffers that MPI comes to touch, beyond those that it has at its start.
constexpr uint64_t kMpiBytes = Channel::kFootprint + MiB(16);

void CheckTrainable(const StoredDataset& dataset) {
  const DatasetInfo& info = dataset.info();
  const auto require = [&](bool has, std::string_view what, std::string_view flags) {
    if (has) return;
    Fail(ErrorKind::kInput, "{}: has no {}, which training needs; import it with {}",
         dataset.folder().string(), what, flags);
  };
  require(info.feature_dim > 0, "features", "--features");
  require(info.label_kind != LabelKind::kNone, "labels", "--labels");
  require(info.train > 0, "training nodes", "--split or --train");
}

uint64_t LoopFootprint(const RunConfig& config, const Model& model) {
  return Checkpoint::Footprint(config, model.tensors()) +
         Scorer::Footprint(config.classes, config.metric()) +
         (config.options.epochs * kHistoryBytesPerEpoch) +
         (config.options.class_weights.balanced ? kBalancingBytes : 0);
}

void NoteWhatHasNoEffect(const TrainingJob& job, bool resumes) {
  const TrainOptions& options = job.options();
  const DatasetInfo& info = job.dataset.info();
  Monitor& monitor = job.resources.monitor;
  if (options.resume && !resumes) monitor.Notice("there is no run to resume: starting it");
  if (options.patience > 0 && info.valid == 0) {
    monitor.Notice("--patience has no effect: the data set has no validation nodes");
  }
  if (info.weighted && options.model.edge_weights && !job.model.gathering(0).weights) {
    monitor.Notice(fmt::format("--model {} does not use the edge weights; gcn and sgc do",
                               Name(options.model.kind)));
  }
  if (options.model.heads != ModelOptions().heads && options.model.kind != ModelKind::kGat) {
    monitor.Notice("--heads has no effect: it is for --model gat");
  }
  if (options.model.fanout.size() == 1 && (options.model.layer_norm || options.model.residual)) {
    monitor.Notice("--layer-norm and --residual have no effect: one layer is not hidden");
  }
}

class Trainer {
 public:
  Trainer(const TrainingJob& job, TrainingStrategy& strategy, bool resumes)
      : job_(job),
        strategy_(strategy),
        monitor_(job.resources.monitor),
        options_(job.options()),
        metric_(job.config.metric()),
        history_(
            job.resources.memory.Reserve(options_.epochs * kHistoryBytesPerEpoch, "the history")),
        state_(job.resources.memory, job.config, job.model.tensors()),
        progress_(state_.progress) {
    state_.weights.Initialise(RunKeys(options_.seed).Weights());
    if (resumes) {
      if (leads()) writer_ = RunWriter::Resume(job.resources.fs, job.config, state_);
      AgreeOnCheckpoint(job.ranks.all(), state_);
      Say(fmt::format("resuming after {} epochs and {} batches", progress_.epochs.size(),
                      progress_.partial.batches));
    } else if (!options_.out.empty() && leads()) {
      writer_ = RunWriter::Create(job.resources.fs, job.config, state_);
    }
  }

  // After an error that leaves a state worth saving, `saved` is the step that it saved.
  TrainReport Run(std::optional<uint64_t>& saved) {
    const uint64_t first_step = state_.optimiser.steps;
    try {
      while (progress_.epochs.size() < options_.epochs && !OutOfPatience()) {
        CountTraffic([&] { TrainEpoch(); });
        EndEpoch();
      }
      if (progress_.epochs.size() < options_.epochs) {
        Say(fmt::format("stopping early: no better validation score since epoch {}",
                        progress_.best_epoch));
      }
      progress_.test = Evaluate(Split::kTest, state_.best);
    } catch (const Error& error) {
      if (!job_.Resumable(error) || !writer_) throw;
      job_.ranks.Announce(error);
      Save();
      saved = state_.optimiser.steps;
      throw;
    }
    progress_.finished = true;
    Save();

    TrainReport report = ReportOf(job_.config, progress_, state_.weights.Digest());
    report.resumed_at_step = first_step;
    report.profile = profile_;
    strategy_.Record(report.profile);
    job_.devices.Record(job_.resources.memory, report.profile);
    SumTraffic(job_.ranks.all(), report.profile);
    return report;
  }

 private:
  bool leads() const { return job_.ranks.rank() == 0; }
  void Say(std::string_view text) const {
    if (leads()) monitor_.Notice(text);
  }

  // Adds to the profile what moves while `work` runs.
  template <typename Work>
  void CountTraffic(const Work& work) {
    const auto so_far = [&] {
      Profile now{.rank_bytes =
                      job_.ranks.all().bytes() + job_.ranks.channel(Ranks::Lane::kLoading).bytes(),
                  .rank_wait_seconds = job_.ranks.all().wait_seconds()};
      if (job_.servers != nullptr) job_.servers->Record(now);
      return now;
    };
    const Profile before = so_far();
    work();
    const Profile after = so_far();
    for (const auto counter : kTrafficCounters)
      profile_.*counter += after.*counter - before.*counter;
    profile_.rank_wait_seconds += after.rank_wait_seconds - before.rank_wait_seconds;
  }

  bool OutOfPatience() const {
    return options_.patience > 0 && progress_.partial.batches == 0 &&
           progress_.epochs.size() >= uint64_t{progress_.best_epoch} + options_.patience;
  }

  void TrainEpoch() {
    const std::string stage =
        fmt::format("epoch {}/{}", progress_.epochs.size() + 1, options_.epochs);
    strategy_.TrainEpoch(
        state_, profile_,
        {.report = [&](uint64_t done,
                       uint64_t total) { monitor_.Report({stage, "batches", done, total}); },
         .checkpoint_due =
             [&] { return leads() && since_save_.Seconds() >= options_.checkpoint_seconds; },
         .checkpoint = [&] { Save(); }});
    if (progress_.partial.weight == 0) {
      Fail(ErrorKind::kInput, "{}: none of its training nodes has a label{}",
           job_.dataset.folder().string(),
           job_.objective.class_weights.empty()
               ? "; check --labels"
               : " whose weight is above 0; check --class-weights");
    }
  }

  bool Beats(const std::optional<double>& score, const std::optional<double>& best) const {
    if (!score || !best) return true;
    return metric_ == Metric::kRmse ? *score < *best : *score > *best;
  }

  void EndEpoch() {
    const PartialEpoch& partial = progress_.partial;
    const EpochReport epoch{.seconds = partial.seconds,
                            .loss = partial.loss_sum / partial.weight,
                            .valid = ScoreOf(Evaluate(Split::kValid, state_.weights), metric_)};
    const bool best = progress_.best_epoch == 0 ||
                      Beats(epoch.valid, progress_.epochs[progress_.best_epoch - 1].valid);
    progress_.epochs.push_back(epoch);
    progress_.partial = {};
    if (best) {
      progress_.best_epoch = progress_.epochs.size();
      state_.best.CopyFrom(state_.weights);
    }
    Save();
    Say(fmt::format("epoch {}/{}: loss {:.4f}{}, {:.2f} s", progress_.epochs.size(),
                    options_.epochs, epoch.loss,
                    epoch.valid ? fmt::format(", valid {:.4f}", *epoch.valid) : "", epoch.seconds));
  }

  Scores Evaluate(Split split, const Parameters& weights) {
    const uint64_t nodes = SplitSize(job_.dataset.info(), split);
    if (nodes == 0) return {};
    const Stopwatch watch;
    const std::string_view stage = split == Split::kValid ? "validating" : "testing";
    monitor_.Report({stage, "nodes", 0, nodes});
    Scorer scorer(job_.resources, job_.config.label_kind, job_.config.classes, metric_, nodes);
    uint64_t done = 0;
    strategy_.Infer(split, weights, [&](const Labels& labels, std::span<const float> outputs) {
      CheckFinite(outputs);
      scorer.Add(labels, outputs);
      monitor_.Report({stage, "nodes", done += labels.rows(), nodes});
    });
    Scores scores = scorer.Finish();
    if (!scores.empty() && !ScoreOf(scores, metric_)) {
      monitor_.NoticeOnce(
          fmt::format("the {} nodes have no ROC AUC: no label is true of some and false of others",
                      Name(split)));
    }
    AgreeOnScores(job_.ranks.all(), scores);
    profile_.evaluation_seconds += watch.Seconds();
    return scores;
  }

  void CheckFinite(std::span<const float> values) const {
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
      job_.FailDiverged();
  }

  void Save() {
    const Stopwatch watch;
    CheckFinite(state_.weights.values());
    if (state_.averager && !state_.averager->finite()) job_.FailDiverged();
    if (writer_) writer_->Save(state_);
    profile_.checkpoint_seconds += watch.Seconds();
    since_save_ = {};
  }

  const TrainingJob& job_;
  TrainingStrategy& strategy_;
  Monitor& monitor_;
  const TrainOptions& options_;
  Metric metric_;
  Reservation history_;
  Checkpoint state_;
  RunProgress& progress_;
  std::optional<RunWriter> writer_;
  Stopwatch since_save_;
  Profile profile_;
};

// Returns whether there is a run to resume.
bool CheckOut(FileSystem& fs, const TrainOptions& options) {
  if (options.out.empty()) return false;
  const bool exists = IsRunFolder(fs, options.out);
  if (exists && !options.resume && !options.force) {
    Fail(ErrorKind::kUsage,
         "{}: holds a run; pass --resume to continue it or --force to replace it",
         options.out.string());
  }
  if (!exists) CheckFolderIsFree(fs, options.out, kRunConfigName, options.force);
  return exists && options.resume;
}

std::unique_ptr<TrainingStrategy> PlanStrategy(const TrainingJob& job) {
  switch (job.options().strategy) {
    case Strategy::kExact:
      return PlanExact(job);
    case Strategy::kPartition:
      return PlanPartitioned(job);
    case Strategy::kPushPull:
      break;
  }
  if (job.devices.list.size() > 1) {
    Fail(ErrorKind::kUsage, "--strategy push-pull takes one --device; run a rank for each");
  }
  return PlanPushPull(job);
}

TrainReport PlanAndRun(const Resources& resources, const Path& dataset_folder,
                       const TrainOptions& given, const DeviceOpener& open_devices, Ranks& ranks,
                       const NetworkOptions& network, std::optional<uint64_t>& saved) {
  // The others may lack the flags that a resumed run has saved.
  if (ranks.rank() == 0) CheckOptions(given);
  const ClusterOptions& cluster = given.cluster;
  const bool served = !cluster.feature_servers.empty() || !cluster.batch_servers.empty();
  const StoredDataset dataset(resources, dataset_folder,
                              served ? Portion::kGraph : Portion::kWhole);
  const DatasetInfo& info = dataset.info();
  CheckTrainable(dataset);
  const bool resumes = ranks.all().Least(ranks.rank() != 0 || CheckOut(resources.fs, given)) == 1;
  RunConfig config{.options = given,
                   .dataset = std::filesystem::absolute(dataset_folder).lexically_normal(),
                   .dataset_digest = info.digest,
                   .feature_dim = info.feature_dim,
                   .classes = info.classes,
                   .label_kind = info.label_kind,
                   .weighted = info.weighted};
  AgreeOnConfig(ranks.all(), config);
  const TrainOptions& options = config.options;
  TrainReport report = ReportOf(config, {}, "");
  const Devices devices = open_devices(resources);
  const auto servers =
      served ? std::make_unique<Servers>(resources, dataset, options, network) : nullptr;
  TrainingJob job{resources,
                  dataset,
                  config,
                  devices,
                  ranks,
                  servers.get(),
                  config.MakeModel(),
                  {info.label_kind, info.classes,
                   NamedClassWeights(resources, dataset, options.class_weights)}};
  const uint64_t for_mpi = ranks.size() > 1 ? kMpiBytes : 0;
  job.loop_bytes = LoopFootprint(config, job.model) + for_mpi;
  const auto strategy = PlanStrategy(job);
  Plan plan = strategy->plan();
  plan.scratch_bytes +=
      Scorer::ScratchBytes(std::max(info.valid, info.test), info.classes, config.metric());
  if (plan.scratch_bytes > 0) resources.scratch.Require(plan.scratch_bytes);
  if (options.dry_run) {
    const uint32_t machines = std::min<uint32_t>(std::max(ranks.size(), 2), options.batch_size);
    report.traffic =
        EstimateTraffic(job, cluster.estimate_ranks > 0 ? cluster.estimate_ranks : machines);
    ranks.all().Least(0);  // Every rank's budget will do.
  } else {
    const Reservation mpi = resources.memory.Reserve(for_mpi, "MPI");
    if (ranks.rank() == 0) NoteWhatHasNoEffect(job, resumes);
    if (options.class_weights.balanced)
      job.objective.class_weights = BalancedClassWeights(resources, dataset);
    if (!servers || !servers->make_batches())
      job.norms = SaveNorms(resources, dataset, job.model.gathering(0));
    if (servers) servers->Connect();
    ranks.all().Least(0);  // No run is made until every rank is ready.
    report = Trainer(job, *strategy, resumes).Run(saved);
  }
  report.plan = plan;
  return report;
}

}  // namespace

TrainReport Train(const Resources& resources, const Path& dataset, const TrainOptions& options,
                  const DeviceOpener& open_devices, const Company& company) {
  const std::unique_ptr<Ranks> alone = company.ranks == nullptr ? Ranks::Alone() : nullptr;
  Ranks& ranks = alone ? *alone : *company.ranks;
  std::optional<uint64_t> saved;
  try {
    try {
      return PlanAndRun(resources, dataset, options, open_devices, ranks, company.network, saved);
    } catch (const Error& error) {
      ranks.Announce(error);
      ranks.CheckPeers();  // What this rank met may only be the effect of another's failure.
      throw;
    }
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

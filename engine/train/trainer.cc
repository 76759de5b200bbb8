// The training loop: batches from a Loader, steps by the learner, and a checkpoint now and then.
#include "engine/train/trainer.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "engine/nn/forward.h"
#include "engine/nn/learner.h"
#include "engine/pipeline/loader.h"
#include "engine/pipeline/row_pass.h"
#include "engine/train/run_folder.h"
#include "storage/base/fail.h"
#include "storage/base/stopwatch.h"
#include "storage/io/publish.h"

namespace sluice {
namespace {

// The history of epochs, and its copies as JSON while a checkpoint is written.
constexpr uint64_t kHistoryBytesPerEpoch = KiB(2);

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
  if (info.label_kind != LabelKind::kClass) {
    Fail(ErrorKind::kInput, "{}: has {} labels, but training takes one class for each node",
         dataset.folder().string(), Name(info.label_kind));
  }
}

LoaderPlan PlanTraining(const Resources& resources, const StoredDataset& dataset,
                        const RunConfig& config) {
  const TrainOptions& options = config.options;
  const DatasetInfo& info = dataset.info();
  const ModelShape shape = config.shape();
  const auto bound = [&](uint64_t nodes) {
    return BoundHops(dataset.manifest(), std::min<uint64_t>(options.batch_size, nodes),
                     options.model.fanout);
  };
  const std::vector<HopBound> largest = bound(std::max({info.train, info.valid, info.test}));
  const int threads = resources.pool.threads();
  const uint64_t step_bytes = std::max(GradientFootprint(shape, bound(info.train), threads),
                                       LayersFootprint(shape, largest, threads, Passes::kForward));
  const uint64_t state_bytes = ((Checkpoint::kParameterSets + 1) * shape.Footprint()) +
                               (options.epochs * kHistoryBytesPerEpoch);
  return PlanLoader(resources, dataset,
                    {.hops = largest,
                     .precision = options.precision,
                     .batches = CeilDiv(info.train, options.batch_size),
                     .epochs = options.epochs,
                     .compute_bytes = step_bytes + state_bytes,
                     .batch_size = options.batch_size});
}

class Trainer {
 public:
  Trainer(const Resources& resources, const StoredDataset& dataset, const RunConfig& config,
          const LoaderPlan& plan, bool resumes)
      : monitor_(resources.monitor),
        dataset_(dataset),
        options_(config.options),
        keys_(options_.seed),
        compute_{resources.pool, resources.memory, options_.precision},
        history_(resources.memory.Reserve(options_.epochs * kHistoryBytesPerEpoch, "the history")),
        state_(resources.memory, config.shape()),
        progress_(state_.progress),
        gradient_(resources.memory, config.shape()),
        loader_(resources, dataset, plan) {
    state_.learner.weights.Initialise(keys_.Weights());
    if (resumes) {
      writer_ = RunWriter::Resume(resources.fs, config, state_);
      monitor_.Notice(fmt::format("resuming after {} epochs and {} batches",
                                  progress_.epochs.size(), progress_.partial.batches));
    } else if (!options_.out.empty()) {
      writer_ = RunWriter::Create(resources.fs, config, state_);
    }
  }

  TrainReport Run() {
    const uint64_t first_step = state_.learner.steps;
    try {
      while (progress_.epochs.size() < options_.epochs && !OutOfPatience()) {
        TrainEpoch();
        EndEpoch();
      }
      if (progress_.epochs.size() < options_.epochs) {
        monitor_.Notice(fmt::format("stopping early: no better validation score since epoch {}",
                                    progress_.best_epoch));
      }
      progress_.test = Evaluate(Split::kTest, state_.best);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kInterrupted || !writer_) throw;
      Save();
      Fail(ErrorKind::kInterrupted,
           "interrupted after step {}, which is saved; go on with --resume", state_.learner.steps);
    }
    progress_.finished = true;
    Save();

    TrainReport report = ReportOf(progress_, state_.learner.weights.Digest());
    report.resumed_at_step = first_step;
    report.profile = profile_;
    RecordStorage(loader_.scanner(), report.profile);
    return report;
  }

 private:
  bool OutOfPatience() const {
    return options_.patience > 0 && progress_.partial.batches == 0 &&
           progress_.epochs.size() >= uint64_t{progress_.best_epoch} + options_.patience;
  }

  BatchSpec SpecOf(Split split, RandomKey key) const {
    return {.seeds = &dataset_.file(Name(split)),
            .seed_bytes = dataset_.manifest().id_bytes,
            .batch_size = options_.batch_size,
            .shuffle = split == Split::kTrain,
            .labels = true,
            .fanout = options_.model.fanout,
            .key = key};
  }

  void TrainEpoch() {
    const size_t epoch = progress_.epochs.size();
    const BatchSpec spec = SpecOf(Split::kTrain, keys_.Batches(epoch));
    const std::string stage = fmt::format("epoch {}/{}", epoch + 1, options_.epochs);
    PartialEpoch& partial = progress_.partial;
    monitor_.Report({stage, "batches", partial.batches, spec.batches()});
    Stopwatch watch;
    loader_.Run(spec, partial.batches, profile_, [&](const Batch& batch) {
      const Dropout dropout{options_.model.dropout, keys_.Dropout(epoch, batch.sample.index)};
      const BatchLoss loss =
          ComputeGradient(compute_, state_.learner.weights, batch, dropout, gradient_);
      if (!std::isfinite(loss.mean)) FailDiverged();
      if (loss.labelled > 0)
        AdamStep(state_.learner, gradient_, options_.lr, options_.weight_decay);
      ++partial.batches;
      partial.labelled += loss.labelled;
      partial.loss_sum += loss.mean * static_cast<double>(loss.labelled);
      partial.seconds += watch.Lap();
      if (since_save_.Seconds() >= options_.checkpoint_seconds) Save();
      monitor_.Report({stage, "batches", partial.batches, spec.batches()});
    });
    if (partial.labelled == 0) {
      Fail(ErrorKind::kInput, "{}: none of its training nodes has a label; check --labels",
           dataset_.folder().string());
    }
  }

  void EndEpoch() {
    const PartialEpoch& partial = progress_.partial;
    const EpochReport epoch{.seconds = partial.seconds,
                            .loss = partial.loss_sum / static_cast<double>(partial.labelled),
                            .valid = Evaluate(Split::kValid, state_.learner.weights)};
    const bool best = progress_.best_epoch == 0 || !epoch.valid ||
                      epoch.valid > progress_.epochs[progress_.best_epoch - 1].valid;
    progress_.epochs.push_back(epoch);
    progress_.partial = {};
    if (best) {
      progress_.best_epoch = progress_.epochs.size();
      state_.best.CopyFrom(state_.learner.weights);
    }
    Save();
    monitor_.Notice(fmt::format(
        "epoch {}/{}: loss {:.4f}{}, {:.2f} s", progress_.epochs.size(), options_.epochs,
        epoch.loss, epoch.valid ? fmt::format(", valid {:.4f}", *epoch.valid) : "", epoch.seconds));
  }

  // The accuracy over the split's labelled nodes, if it has any.
  std::optional<double> Evaluate(Split split, const Parameters& weights) {
    if (SplitSize(dataset_.info(), split) == 0) return std::nullopt;
    const Stopwatch watch;
    const BatchSpec spec = SpecOf(split, keys_.Evaluation());
    const std::string_view stage = split == Split::kValid ? "validating" : "testing";
    monitor_.Report({stage, "batches", 0, spec.batches()});
    uint64_t labelled = 0;
    uint64_t right = 0;
    Profile unused;
    loader_.Run(spec, 0, unused, [&](const Batch& batch) {
      const BatchOutput logits = Logits(compute_, weights, batch);
      const Array<int32_t>& labels = batch.sample.labels;
      for (size_t row = 0; row < labels.size(); ++row) {
        const std::span<const float> scores(logits.Row(row), weights.shape().classes);
        labelled += static_cast<uint64_t>(labels[row] != kUnlabelled);
        right +=
            static_cast<uint64_t>(std::ranges::max_element(scores) - scores.begin() == labels[row]);
      }
      monitor_.Report({stage, "batches", batch.sample.index + 1, spec.batches()});
    });
    profile_.evaluation_seconds += watch.Seconds();
    if (labelled == 0) return std::nullopt;
    return static_cast<double>(right) / static_cast<double>(labelled);
  }

  void Save() {
    const Stopwatch watch;
    const auto finite = [](float weight) { return std::isfinite(weight); };
    if (!std::ranges::all_of(state_.learner.weights.values(), finite)) FailDiverged();
    if (writer_) writer_->Save(state_);
    profile_.checkpoint_seconds += watch.Seconds();
    since_save_ = {};
  }

  [[noreturn]] void FailDiverged() const {
    Fail(ErrorKind::kDiverged,
         "training diverged near step {}: the loss or a weight is not finite. The last good "
         "checkpoint is kept; lower --lr (now {}) or scale the features",
         state_.learner.steps + 1, options_.lr);
  }

  Monitor& monitor_;
  const StoredDataset& dataset_;
  const TrainOptions& options_;
  RunKeys keys_;
  Compute compute_;
  Reservation history_;
  Checkpoint state_;
  RunProgress& progress_;
  Parameters gradient_;
  Loader loader_;
  std::optional<RunWriter> writer_;
  Stopwatch since_save_;
  Profile profile_;
};

}  // namespace

TrainReport Train(const Resources& resources, const Path& dataset_folder,
                  const TrainOptions& options) {
  CheckOptions(options);
  const StoredDataset dataset(resources, dataset_folder);
  CheckTrainable(dataset);
  const bool exists = !options.out.empty() && IsRunFolder(resources.fs, options.out);
  if (exists && !options.resume && !options.force) {
    Fail(ErrorKind::kUsage,
         "{}: holds a run; pass --resume to continue it or --force to replace it",
         options.out.string());
  }
  if (!exists && !options.out.empty()) {
    CheckFolderIsFree(resources.fs, options.out, kRunConfigName, options.force);
  }
  const RunConfig config{.options = options,
                         .dataset = std::filesystem::absolute(dataset_folder).lexically_normal(),
                         .dataset_digest = dataset.info().digest,
                         .feature_dim = dataset.info().feature_dim,
                         .classes = dataset.info().classes};
  const LoaderPlan plan = PlanTraining(resources, dataset, config);
  TrainReport report = ReportOf({}, "");
  if (!options.dry_run) {
    if (options.resume && !exists)
      resources.monitor.Notice("there is no run to resume: starting it");
    if (options.patience > 0 && dataset.info().valid == 0) {
      resources.monitor.Notice("--patience has no effect: the data set has no validation nodes");
    }
    report = Trainer(resources, dataset, config, plan, options.resume && exists).Run();
  }
  report.plan = plan.summary;
  return report;
}

}  // namespace sluice

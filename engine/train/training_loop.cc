// The training loop: epochs by a strategy, a score after each, and a checkpoint now and then.
#include "engine/train/training_loop.h"

#include <algorithm>
#include <cmath>

#include "engine/embed/embed_run.h"
#include "engine/node/label_scale.h"
#include "engine/remote/servers.h"
#include "engine/run/agreement.h"
#include "engine/run/run_folder.h"
#include "engine/train/stopping_rule.h"
#include "engine/train/warm_weights.h"
#include "storage/base/fail.h"
#include "storage/base/stopwatch.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

uint64_t HistoryBytes(const TrainOptions& options) {
  return options.epochs.value_or(StoppingRule::kMostOpenEpochs) * kHistoryBytesPerEpoch;
}

// How many steps of an epoch build on one another. Parts that are averaged train side by side.
uint64_t SerialSteps(const TrainingJob& job, const TrainingStrategy& strategy) {
  const TrainOptions& options = job.options();
  const uint64_t examples =
      job.links == nullptr ? job.dataset.info().train : job.links->size(Split::kTrain);
  const uint64_t steps = CeilDiv(examples, options.batch_size);
  if (options.strategy != Strategy::kPartition) return steps;
  const uint32_t parts = strategy.plan().parts;
  const uint32_t round = options.sync_every == 0 ? parts : std::min(options.sync_every, parts);
  return CeilDiv(std::max<uint64_t>(steps, parts), job.config.averages() ? round : 1);
}

class Trainer {
 public:
  Trainer(const TrainingJob& job, const LoopParts& parts, bool resumes)
      : job_(job),
        strategy_(parts.strategy),
        table_(parts.table),
        links_(parts.links),
        nodes_(parts.nodes),
        monitor_(job.resources.monitor),
        options_(job.options()),
        metric_name_(job.config.metric_name()),
        rule_(options_, job.config.metric(), SerialSteps(job, strategy_)),
        history_(job.resources.memory.Reserve(HistoryBytes(options_), "the history")),
        state_(job.resources.memory, job.config, job.model.tensors()),
        progress_(state_.progress) {
    state_.weights.Initialise(RunKeys(options_.seed).Weights());
    // A resume that the table refuses must leave the run as it was.
    if (resumes && is_root()) {
      writer_ = RunWriter::Resume(job.resources.fs, job.config, state_, [&] { Open(resumes); });
    } else {
      Open(resumes);
    }
    if (table_ != nullptr && StartsWarm()) Save();
    for (const EpochReport& epoch : progress_.epochs) rule_.Observe(epoch);
    if (job.config.scales_labels) in_user_units_.emplace(job.resources.memory, job.model.tensors());
  }

  // After an error that leaves a state worth saving, `saved` is the step that it saved.
  TrainReport Run(std::optional<uint64_t>& saved) {
    const uint64_t first_step = state_.optimiser.steps;
    try {
      while (progress_.epochs.size() < rule_.most_epochs() && !Stalled()) {
        CountTraffic([&] { TrainEpoch(); });
        EndEpoch();
      }
      progress_.stalled = Stalled();
      if (progress_.epochs.size() < rule_.most_epochs()) {
        const EpochReport& last = progress_.epochs.back();
        Say(last.valid || last.valid_loss
                ? fmt::format("stopping early: validation has levelled off; epoch {} is the best",
                              progress_.best_epoch)
                : "stopping early: the training loss no longer falls");
      }
      Test();
    } catch (const Error& error) {
      if (!job_.Resumable(error) || !writer_) throw;
      job_.ranks.Announce(error);
      Save();
      saved = state_.optimiser.steps;
      throw;
    }
    progress_.finished = true;
    Save();
    if (table_ != nullptr) table_->Trim();

    TrainReport report = ReportOf(job_.config, progress_, state_.weights.Digest());
    report.resumed_at_step = first_step;
    report.profile = profile_;
    report.table.warm_nodes = progress_.warm_nodes;
    strategy_.Record(report.profile);
    job_.devices.Record(job_.resources.memory, report.profile);
    SumTraffic(job_.ranks.all(), report.profile);
    return report;
  }

 private:
  bool is_root() const { return job_.ranks.rank() == 0; }
  void Say(std::string_view text) const {
    if (is_root()) monitor_.Notice(text);
  }

  bool StartsWarm() const { return !options_.init_from.empty() && progress_.table.checkpoint == 0; }

  void Open(bool resumes) {
    if (resumes) {
      if (is_root() && nodes_ != nullptr && job_.config.warm() && progress_.trained_nodes) {
        TrainedNodes trained(job_.resources, job_.dataset);
        trained.AddRecord(options_.out, *progress_.trained_nodes);
        nodes_->LeaveOut(trained, progress_);
      }
      AgreeOnCheckpoint(job_.ranks.all(), state_);
      Say(fmt::format("resuming after {} epochs and {} batches", progress_.epochs.size(),
                      progress_.partial.batches));
    }
    std::optional<WarmStart> warm;
    if (is_root() && table_ != nullptr && StartsWarm()) {
      warm.emplace(job_.resources, options_.init_from,
                   ReadRunVectors(job_.resources.fs, options_.init_from), options_.learned.dim,
                   options_.out);
    }
    if (!resumes) Create();
    if (table_ != nullptr) table_->Open(progress_, warm ? &*warm : nullptr);
  }

  void Create() {
    if (table_ != nullptr) progress_.table = TableMark::New();
    TrainedNodes trained(job_.resources, job_.dataset);
    bool records = nodes_ != nullptr;
    if (job_.config.warm()) {
      if (is_root()) {
        WarmWeights(job_, state_.weights);
        const std::optional<std::string> gap = trained.AddLineage(options_.init_from);
        if (gap && nodes_ != nullptr) Fail(ErrorKind::kInput, "{}", *gap);
        if (nodes_ != nullptr) nodes_->LeaveOut(trained, progress_);
        records = !gap && (records || !trained.empty());
      }
      AgreeOnCheckpoint(job_.ranks.all(), state_);
    }
    if (options_.out.empty() || !is_root()) return;
    if (nodes_ != nullptr) trained.AddOwn();
    writer_ = RunWriter::Create(job_.resources.fs, job_.dataset, job_.config, state_,
                                [&](const Path& folder) {
                                  if (table_ != nullptr)
                                    SaveIdMap(job_.resources, job_.dataset, folder / kIdsFolder);
                                  if (records) progress_.trained_nodes = trained.Save(folder);
                                  SaveTrainedLinks(job_, links_, folder);
                                });
  }

  // Adds to the profile what moves while `work` runs.
  template <typename Work>
  void CountTraffic(const Work& work) {
    const auto so_far = [&] {
      Profile now{.rank_bytes = job_.ranks.all().bytes() +
                                job_.ranks.channel(Ranks::Purpose::kLoading).bytes(),
                  .rank_wait_seconds = job_.ranks.all().wait_seconds()};
      if (job_.servers != nullptr) job_.servers->Record(now);
      if (const Traffic* traffic = table_ == nullptr ? nullptr : table_->traffic()) {
        now.server_bytes += traffic->bytes;
        now.requests += traffic->requests;
        now.retries += traffic->retries;
      }
      return now;
    };
    const Profile before = so_far();
    work();
    const Profile after = so_far();
    for (const auto counter : kTrafficCounters)
      profile_.*counter += after.*counter - before.*counter;
    profile_.rank_wait_seconds += after.rank_wait_seconds - before.rank_wait_seconds;
  }

  bool Stalled() const {
    return progress_.partial.batches == 0 && rule_.Stalled(progress_.best_epoch);
  }

  std::string NameOfEpoch(size_t number) const {
    return options_.epochs ? fmt::format("epoch {}/{}", number, *options_.epochs)
                           : fmt::format("epoch {}", number);
  }

  void TrainEpoch() {
    const std::string stage = NameOfEpoch(progress_.epochs.size() + 1);
    strategy_.TrainEpoch(
        state_, profile_,
        {.report = [&](uint64_t done,
                       uint64_t total) { monitor_.Report({stage, "batches", done, total}); },
         .checkpoint_due = [&] { return CheckpointIsDue(); },
         .checkpoint = [&] { Save(); }});
    if (progress_.partial.weight == 0) {
      Fail(ErrorKind::kInput, "{}: none of its training nodes has a label{}",
           job_.dataset.folder().string(),
           job_.objective.class_weights.empty()
               ? "; check --labels"
               : " whose weight is above 0; check --class-weights");
    }
  }

  // Rank 0 saves by itself, unless there is a table that all of them write.
  bool CheckpointIsDue() const {
    const bool due = is_root() && since_save_.Seconds() >= options_.checkpoint_seconds;
    return table_ == nullptr ? due : job_.ranks.all().Least(due ? 0 : 1) == 0;
  }

  // The latest weights, as they would be saved.
  const Parameters& Saveable() {
    if (!in_user_units_) return state_.weights;
    in_user_units_->CopyFrom(state_.weights);
    ToUserUnits(job_.model, job_.objective.scale, *in_user_units_);
    return *in_user_units_;
  }

  void EndEpoch() {
    const PartialEpoch& partial = progress_.partial;
    if (table_ != nullptr) table_->Barrier();
    auto vectors = links_ == nullptr ? nullptr : Encode();
    const Parameters& weights = Saveable();
    const Evaluation valid = Evaluate(Split::kValid, weights, vectors.get());
    const EpochReport epoch{.seconds = partial.seconds,
                            .loss = partial.loss_sum / partial.weight,
                            .valid = ScoreOf(valid.scores, metric_name_),
                            .valid_loss = valid.loss};
    const bool best =
        progress_.best_epoch == 0 || rule_.Beats(epoch, progress_.epochs[progress_.best_epoch - 1]);
    if (best && is_root()) KeepVectors(std::move(vectors));
    progress_.epochs.push_back(epoch);
    rule_.Observe(epoch);
    progress_.partial = {};
    if (const auto trivial = ScoreOf(valid.trivial, metric_name_))
      progress_.trivial.valid = trivial;
    if (best) {
      progress_.best_epoch = progress_.epochs.size();
      state_.best.CopyFrom(weights);
      if (nodes_ != nullptr) progress_.rare_class = nodes_->RareClassWith(valid.best_margin);
    }
    Save();
    SayEpoch(epoch);
  }

  void SayEpoch(const EpochReport& epoch) const {
    const TrivialAnswer& trivial = progress_.trivial;
    std::string text =
        fmt::format("{}: loss {:.4f}", NameOfEpoch(progress_.epochs.size()), epoch.loss);
    if (epoch.valid) text += fmt::format(", valid {} {:.4g}", metric_name_, *epoch.valid);
    if (epoch.valid && trivial.valid)
      text += fmt::format(" ({}: {:.4g})", trivial.name, *trivial.valid);
    Say(fmt::format("{}, {:.2f} s", text, epoch.seconds));
  }

  std::unique_ptr<BlockFile> Encode() {
    const Stopwatch watch;
    auto vectors = ScratchVectors(job_.resources, [&](BlockFileWriter& writer) {
      strategy_.Encode(state_.weights, [&](std::span<const float> values) {
        job_.CheckFinite(values);
        writer.AppendValues(values);
        monitor_.Report({"encoding", "nodes",
                         writer.bytes() / sizeof(float) / job_.model.link().dim,
                         job_.config.nodes});
      });
    });
    profile_.evaluation_seconds += watch.Seconds();
    return vectors;
  }

  // Those of the epoch that is ending, which is the best. `outputs` are a link model's.
  void KeepVectors(std::unique_ptr<BlockFile> outputs) {
    const Resources& resources = job_.resources;
    const auto write_inputs = [&](BlockFileWriter& writer) {
      table_->Scan([&](std::span<const float> values) { writer.AppendValues(values); });
    };
    if (!writer_) {
      if (outputs || table_ != nullptr)
        best_vectors_ = outputs ? std::move(outputs) : ScratchVectors(resources, write_inputs);
      return;
    }
    const Stopwatch watch;
    RunVectors kept;
    const auto save = [&](std::string_view kind, uint32_t dim, const VectorSource& write) {
      kept.emplace(kind, SaveVectors(resources, options_.out, kind, progress_.epochs.size() + 1,
                                     dim, write));
    };
    if (outputs) {
      save(kOutputVectors, job_.model.link().dim, [&](BlockFileWriter& writer) {
        CopyBytes(*StreamOf(resources.memory, *outputs, MiB(1)), outputs->bytes(), writer);
      });
    }
    if (table_ != nullptr && !job_.config.bare())
      save(kInputVectors, options_.learned.dim, write_inputs);
    progress_.vectors = std::move(kept);
    profile_.checkpoint_seconds += watch.Seconds();
  }

  void Test() {
    uint64_t hash = 0;
    if (table_ != nullptr && is_root())
      table_->Scan(
          [&](std::span<const float> values) { hash = Hash(std::as_bytes(values), hash); });
    if (table_ != nullptr || links_ != nullptr) {
      if (writer_) {
        best_vectors_ =
            progress_.vectors.at(std::string(links_ == nullptr ? kInputVectors : kOutputVectors))
                .Open(job_.resources, options_.out);
      }
      ShareVectors(job_.resources, job_.ranks.all(), best_vectors_);
      if (links_ == nullptr) job_.learned->ReadInstead(*best_vectors_);
    }
    Evaluation test = Evaluate(Split::kTest, state_.best, best_vectors_.get());
    if (test.scores.empty() && nodes_ != nullptr)
      test.breakdown = Evaluate(Split::kValid, state_.best, nullptr).breakdown;
    progress_.test = std::move(test.scores);
    progress_.trivial.test_scores = std::move(test.trivial);
    progress_.breakdown = std::move(test.breakdown);
    if (table_ != nullptr) progress_.table_digest = FromRankZero(job_.ranks.all(), HexDigest(hash));
  }

  // Links need the nodes' `vectors`.
  Evaluation Evaluate(Split split, const Parameters& weights, const BlockFile* vectors) {
    const Stopwatch watch;
    Evaluation result;
    if (nodes_ != nullptr) {
      progress_.trivial.name = nodes_->trivial_name();
      result = nodes_->Score(strategy_, split, weights,
                             progress_.rare_class ? progress_.rare_class->margin : 0);
    } else {
      result.scores = links_->Rank(split, *vectors, weights);
      progress_.trivial.name = "the most popular node";
      progress_.left_out = {links_->left_out(Split::kValid), links_->left_out(Split::kTest)};
      if (split == Split::kTest || !progress_.trivial.valid)
        result.trivial = links_->RankByPopularity(split);
    }
    AgreeOnEvaluation(job_.ranks.all(), result);
    profile_.evaluation_seconds += watch.Seconds();
    return result;
  }

  void Save() {
    const Stopwatch watch;
    job_.CheckFinite(state_.weights.values());
    if (state_.averager && !state_.averager->finite()) job_.FailDiverged();
    const auto record = [&] {
      if (writer_) writer_->Save(state_);
    };
    // The test changes no row.
    table_ == nullptr || progress_.finished ? record() : table_->Save(progress_, record);
    profile_.checkpoint_seconds += watch.Seconds();
    since_save_ = {};
  }

  const TrainingJob& job_;
  TrainingStrategy& strategy_;
  TablePart* table_;
  const LinkPart* links_;
  NodePart* nodes_;
  Monitor& monitor_;
  const TrainOptions& options_;
  std::string metric_name_;
  StoppingRule rule_;
  Reservation history_;
  Checkpoint state_;
  RunProgress& progress_;
  std::optional<Parameters> in_user_units_;  // The latest weights, if real labels are scaled.
  std::optional<RunWriter> writer_;
  std::unique_ptr<BlockFile> best_vectors_;
  Stopwatch since_save_;
  Profile profile_;
};

}  // namespace

uint64_t LoopFootprint(const TrainingJob& job) {
  const RunConfig& config = job.config;
  const TensorList& tensors = job.model.tensors();
  return Checkpoint::Footprint(config, tensors) +
         (config.links() ? LinkPart::Footprint(job) : NodePart::Footprint(job)) +
         (config.links() || config.learns() ? kVectorsBytes : 0) +
         (config.warm() ? WarmStart::kFootprint + WarmWeightsFootprint(job) : 0) +
         (config.scales_labels ? tensors.Footprint() : 0) + HistoryBytes(config.options);
}

TrainReport RunLoop(const TrainingJob& job, const LoopParts& parts, bool resumes,
                    std::optional<uint64_t>& saved) {
  return Trainer(job, parts, resumes).Run(saved);
}

}  // namespace sluice

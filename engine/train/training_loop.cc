// The training loop: epochs by a strategy, a score after each, and a checkpoint now and then.
#include "engine/train/training_loop.h"

#include <algorithm>
#include <cmath>

#include "engine/embed/embed_run.h"
#include "engine/remote/servers.h"
#include "engine/train/agreement.h"
#include "engine/train/class_weights.h"
#include "engine/train/run_folder.h"
#include "engine/train/scorer.h"
#include "engine/train/warm_weights.h"
#include "storage/base/fail.h"
#include "storage/base/stopwatch.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

class Trainer {
 public:
  Trainer(const TrainingJob& job, const LoopParts& parts, bool resumes)
      : job_(job),
        strategy_(parts.strategy),
        table_(parts.table),
        links_(parts.links),
        monitor_(job.resources.monitor),
        options_(job.options()),
        metric_(job.config.metric()),
        metric_name_(job.config.metric_name()),
        history_(job.resources.memory.Reserve(options_.epochs.value_or(10) * kHistoryBytesPerEpoch,
                                              "the history")),
        state_(job.resources.memory, job.config, job.model.tensors()),
        progress_(state_.progress) {
    state_.weights.Initialise(RunKeys(options_.seed).Weights());
    // A resume that the table refuses must leave the run as it was.
    if (resumes && leads()) {
      writer_ = RunWriter::Resume(job.resources.fs, job.config, state_, [&] { Open(resumes); });
    } else {
      Open(resumes);
    }
    if (table_ != nullptr && StartsWarm()) Save();
  }

  // After an error that leaves a state worth saving, `saved` is the step that it saved.
  TrainReport Run(std::optional<uint64_t>& saved) {
    const uint64_t first_step = state_.optimiser.steps;
    try {
      while (progress_.epochs.size() < options_.epochs.value_or(10) && !OutOfPatience()) {
        CountTraffic([&] { TrainEpoch(); });
        EndEpoch();
      }
      if (progress_.epochs.size() < options_.epochs.value_or(10)) {
        Say(fmt::format("stopping early: no better validation score since epoch {}",
                        progress_.best_epoch));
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
  bool leads() const { return job_.ranks.rank() == 0; }
  void Say(std::string_view text) const {
    if (leads()) monitor_.Notice(text);
  }

  bool StartsWarm() const { return !options_.init_from.empty() && progress_.table.checkpoint == 0; }

  void Open(bool resumes) {
    if (resumes) {
      AgreeOnCheckpoint(job_.ranks.all(), state_);
      Say(fmt::format("resuming after {} epochs and {} batches", progress_.epochs.size(),
                      progress_.partial.batches));
    }
    std::optional<WarmStart> warm;
    if (leads() && table_ != nullptr && StartsWarm()) {
      warm.emplace(job_.resources, options_.init_from,
                   ReadRunVectors(job_.resources.fs, options_.init_from), options_.learned.dim,
                   options_.out);
    }
    if (!resumes) Create();
    if (table_ != nullptr) table_->Open(progress_, warm ? &*warm : nullptr);
  }

  void Create() {
    if (table_ != nullptr) progress_.table = TableMark::New();
    if (!options_.init_from.empty()) {
      if (leads()) WarmWeights(job_.resources, job_.config, job_.dataset, state_.weights);
      AgreeOnCheckpoint(job_.ranks.all(), state_);
    }
    if (options_.out.empty() || !leads()) return;
    writer_ = RunWriter::Create(job_.resources.fs, job_.config, state_, [&](const Path& folder) {
      if (table_ != nullptr) SaveIds(job_.resources, job_.dataset, folder);
    });
  }

  // Adds to the profile what moves while `work` runs.
  template <typename Work>
  void CountTraffic(const Work& work) {
    const auto so_far = [&] {
      Profile now{.rank_bytes =
                      job_.ranks.all().bytes() + job_.ranks.channel(Ranks::Lane::kLoading).bytes(),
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

  bool OutOfPatience() const {
    return options_.patience > 0 && progress_.partial.batches == 0 &&
           progress_.epochs.size() >= uint64_t{progress_.best_epoch} + options_.patience;
  }

  void TrainEpoch() {
    const std::string stage =
        fmt::format("epoch {}/{}", progress_.epochs.size() + 1, options_.epochs.value_or(10));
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
    const bool due = leads() && since_save_.Seconds() >= options_.checkpoint_seconds;
    return table_ == nullptr ? due : job_.ranks.all().Least(due ? 0 : 1) == 0;
  }

  bool Beats(const std::optional<double>& score, const std::optional<double>& best) const {
    if (!score || !best) return true;
    return metric_ == Metric::kRmse ? *score < *best : *score > *best;
  }

  void EndEpoch() {
    const PartialEpoch& partial = progress_.partial;
    if (table_ != nullptr) table_->Settle();
    auto vectors = links_ == nullptr ? nullptr : Encode();
    const Scores scores = Evaluate(Split::kValid, state_.weights, vectors.get());
    const EpochReport epoch{.seconds = partial.seconds,
                            .loss = partial.loss_sum / partial.weight,
                            .valid = ScoreOf(scores, metric_name_)};
    const bool best = progress_.best_epoch == 0 ||
                      Beats(epoch.valid, progress_.epochs[progress_.best_epoch - 1].valid);
    if (best && leads()) KeepVectors(std::move(vectors));
    progress_.epochs.push_back(epoch);
    progress_.partial = {};
    if (best) {
      progress_.best_epoch = progress_.epochs.size();
      state_.best.CopyFrom(state_.weights);
    }
    Save();
    Say(fmt::format("epoch {}/{}: loss {:.4f}{}, {:.2f} s", progress_.epochs.size(),
                    options_.epochs.value_or(10), epoch.loss,
                    epoch.valid ? fmt::format(", valid {:.4f}", *epoch.valid) : "", epoch.seconds));
  }

  std::unique_ptr<BlockFile> Encode() {
    const Stopwatch watch;
    auto vectors = ScratchVectors(job_.resources, [&](BlockFileWriter& writer) {
      strategy_.Encode(state_.weights, [&](std::span<const float> values) {
        CheckFinite(values);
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
    if (table_ != nullptr && leads())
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
    progress_.test = Evaluate(Split::kTest, state_.best, best_vectors_.get());
    if (table_ != nullptr) progress_.table_digest = FromRankZero(job_.ranks.all(), HexDigest(hash));
  }

  // Links need the nodes' `vectors`.
  Scores Evaluate(Split split, const Parameters& weights, const BlockFile* vectors) {
    if (links_ != nullptr) {
      const Stopwatch watch;
      Scores scores = links_->Rank(split, *vectors, weights);
      AgreeOnScores(job_.ranks.all(), scores);
      profile_.evaluation_seconds += watch.Seconds();
      return scores;
    }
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
    if (!scores.empty() && !ScoreOf(scores, metric_name_)) {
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
  Monitor& monitor_;
  const TrainOptions& options_;
  Metric metric_;
  std::string metric_name_;
  Reservation history_;
  Checkpoint state_;
  RunProgress& progress_;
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
         (config.links() ? LinkPart::Footprint(job)
                         : Scorer::Footprint(config.classes, config.metric())) +
         (config.links() || config.learns() ? kVectorsBytes : 0) +
         (config.options.init_from.empty() ? 0 : WarmStart::kFootprint + tensors.Footprint()) +
         (config.options.epochs.value_or(10) * kHistoryBytesPerEpoch) +
         (config.options.class_weights.balanced ? kBalancingBytes : 0);
}

TrainReport RunLoop(const TrainingJob& job, const LoopParts& parts, bool resumes,
                    std::optional<uint64_t>& saved) {
  return Trainer(job, parts, resumes).Run(saved);
}

}  // namespace sluice

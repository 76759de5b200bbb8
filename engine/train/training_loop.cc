#include "engine/train/training_loop.h"

#include <algorithm>

#include "engine/remote/servers.h"
#include "engine/run/agreement.h"
#include "engine/train/checkpointer.h"
#include "engine/train/input_table.h"
#include "engine/train/stopping_rule.h"

namespace sluice {
namespace {

uint64_t HistoryBytes(const TrainOptions& options) {
  return options.epochs.value_or(StoppingRule::kMostOpenEpochs) * kHistoryBytesPerEpoch;
}

// How many steps of an epoch build on one another. Parts that are averaged train side by side.
uint64_t SerialSteps(const TrainingJob& job, const TrainingStrategy& strategy) {
  const TrainOptions& options = job.options();
  const uint64_t steps = CeilDiv(job.task->examples(Split::kTrain), options.batch_size);
  if (options.strategy != Strategy::kPartition || options.sync == Sync::kMixed) return steps;
  const uint32_t parts = strategy.plan().parts;
  const uint32_t round = options.sync_every == 0 ? parts : std::min(options.sync_every, parts);
  return CeilDiv(std::max<uint64_t>(steps, parts), job.config.averages() ? round : 1);
}

// What this rank has sent to the other ranks and to servers since the job began.
Profile TrafficSoFar(const TrainingJob& job) {
  Profile now{
      .rank_bytes = job.ranks.all().bytes() + job.ranks.channel(Ranks::Purpose::kLoading).bytes(),
      .rank_wait_seconds = job.ranks.all().wait_seconds()};
  if (job.servers != nullptr) job.servers->Record(now);
  if (const Traffic* traffic = job.table == nullptr ? nullptr : job.table->traffic()) {
    now.server_bytes += traffic->bytes;
    now.requests += traffic->requests;
    now.retries += traffic->retries;
  }
  return now;
}

class TrainingLoop {
 public:
  TrainingLoop(const TrainingJob& job, TrainingStrategy& strategy, bool resumes)
      : job_(job),
        task_(*job.task),
        strategy_(strategy),
        metric_name_(job.config.metric_name()),
        rule_(job.options(), job.config.metric(), SerialSteps(job, strategy)),
        history_(job.resources.memory.Reserve(HistoryBytes(job.options()), "the history")),
        checkpointer_(job, resumes),
        state_(checkpointer_.state()),
        progress_(state_.progress) {
    for (const EpochReport& epoch : progress_.epochs) rule_.Observe(epoch);
  }

  TrainReport Run(std::optional<uint64_t>& saved) {
    const uint64_t first_step = state_.optimiser.steps;
    try {
      while (progress_.epochs.size() < rule_.most_epochs() && !Stalled()) {
        TrainEpoch();
        EndEpoch();
      }
      progress_.stalled = Stalled();
      if (progress_.epochs.size() < rule_.most_epochs()) SayWhyItStops();
      Test();
    } catch (const Error& error) {
      if (!job_.Resumable(error) || !checkpointer_.writes()) throw;
      job_.ranks.Announce(error);
      checkpointer_.Save();
      saved = state_.optimiser.steps;
      throw;
    }
    progress_.finished = true;
    checkpointer_.Save();
    if (job_.table != nullptr) job_.table->Trim();
    return Report(first_step);
  }

 private:
  bool Stalled() const {
    return progress_.partial.batches == 0 && rule_.Stalled(progress_.best_epoch);
  }

  void TrainEpoch() {
    const std::string stage = NameOfEpoch(progress_.epochs.size() + 1);
    const auto report = [&](uint64_t done, uint64_t total) {
      job_.resources.monitor.Report({stage, "batches", done, total});
    };
    const Profile before = TrafficSoFar(job_);
    strategy_.TrainEpoch(state_, profile_,
                         {.report = report,
                          .checkpoint_due = [&] { return checkpointer_.IsDue(); },
                          .checkpoint = [&] { checkpointer_.Save(); }});
    const Profile after = TrafficSoFar(job_);
    for (const auto counter : kTrafficCounters)
      profile_.*counter += after.*counter - before.*counter;
    profile_.rank_wait_seconds += after.rank_wait_seconds - before.rank_wait_seconds;
  }

  void EndEpoch() {
    if (job_.table != nullptr) job_.table->Barrier();
    Stopwatch watch;
    const Evaluation valid = task_.Validate(strategy_, state_);
    profile_.evaluation_seconds += watch.Lap();
    const EpochReport epoch{.seconds = progress_.partial.seconds,
                            .loss = progress_.partial.loss_sum / progress_.partial.weight,
                            .valid = ScoreOf(valid.scores, metric_name_),
                            .valid_loss = valid.loss};
    if (progress_.best_epoch == 0 ||
        rule_.Beats(epoch, progress_.epochs[progress_.best_epoch - 1])) {
      task_.KeepBest(valid, state_);
      progress_.best_epoch = progress_.epochs.size() + 1;
      profile_.checkpoint_seconds += watch.Lap();
    }
    progress_.epochs.push_back(epoch);
    rule_.Observe(epoch);
    progress_.partial = {};
    if (const auto trivial = ScoreOf(valid.trivial, metric_name_))
      progress_.trivial.valid = trivial;
    checkpointer_.Save();
    SayEpoch(epoch);
  }

  void Test() {
    std::string table_digest = job_.table == nullptr ? "" : job_.table->Digest();
    const Stopwatch watch;
    Evaluation test = task_.Test(strategy_, state_);
    profile_.evaluation_seconds += watch.Seconds();
    progress_.test = std::move(test.scores);
    progress_.trivial.test_scores = std::move(test.trivial);
    progress_.breakdown = std::move(test.breakdown);
    progress_.table_digest = std::move(table_digest);
  }

  TrainReport Report(uint64_t first_step) const {
    TrainReport report = ReportOf(job_.config, progress_, state_.weights.Digest());
    report.resumed_at_step = first_step;
    report.table.warm_nodes = progress_.warm_nodes;
    report.profile = profile_;
    report.profile.checkpoint_seconds += checkpointer_.seconds();
    task_.Record(report);
    strategy_.Record(report.profile);
    job_.devices.Record(job_.resources.memory, report.profile);
    SumTraffic(job_.ranks.all(), report.profile);
    return report;
  }

  std::string NameOfEpoch(size_t number) const {
    const std::optional<uint32_t>& epochs = job_.options().epochs;
    return epochs ? fmt::format("epoch {}/{}", number, *epochs) : fmt::format("epoch {}", number);
  }

  void Say(std::string_view text) const {
    if (job_.is_root()) job_.resources.monitor.Notice(text);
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

  void SayWhyItStops() const {
    const EpochReport& last = progress_.epochs.back();
    Say(last.valid || last.valid_loss
            ? fmt::format("stopping early: validation has levelled off; epoch {} is the best",
                          progress_.best_epoch)
            : "stopping early: the training loss no longer falls");
  }

  const TrainingJob& job_;
  TrainingTask& task_;
  TrainingStrategy& strategy_;
  std::string metric_name_;
  StoppingRule rule_;
  Reservation history_;  // The memory of progress_.epochs, and of its JSON.
  Checkpointer checkpointer_;
  Checkpoint& state_;
  RunProgress& progress_;
  Profile profile_;
};

}  // namespace

uint64_t LoopFootprint(const TrainingJob& job) {
  return Checkpointer::Footprint(job) + job.task->Footprint() + HistoryBytes(job.options());
}

TrainReport RunLoop(const TrainingJob& job, TrainingStrategy& strategy, bool resumes,
                    std::optional<uint64_t>& saved) {
  return TrainingLoop(job, strategy, resumes).Run(saved);
}

}  // namespace sluice

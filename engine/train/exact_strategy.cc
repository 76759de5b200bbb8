// `--strategy exact`: batches are sampled from the whole graph. Several devices, in one process or
// on as many ranks, each take a share of a batch, and all-reduce their gradients.
#include <deque>
#include <optional>

#include "engine/device/replayer.h"
#include "engine/pipeline/scratch_plan.h"
#include "engine/remote/servers.h"
#include "engine/run/weight_mean.h"
#include "engine/train/training_strategy.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

class Exact final : public TrainingStrategy {
 public:
  explicit Exact(const TrainingJob& job) : job_(job), devices_(job.devices.list) {
    plan_ = job.config.typed() ? PlanTyped() : PlanOneType();
  }

  Plan plan() const override { return plan_.summary; }

  void TrainEpoch(Checkpoint& state, Profile& profile, const EpochHooks& hooks) override {
    Start();
    for (Learner& learner : storage_) {
      learner.SetWeights(state.weights);
      learner.SetOptimiser(state.optimiser);
    }
    // `state` moves on only as a whole, whatever is thrown and whenever another rank fails.
    PartialEpoch partial = state.progress.partial;
    const RunKeys keys(job_.options().seed);
    const size_t epoch = state.progress.epochs.size();
    TrainSteps steps(job_, learners_, collectives_.get(), keys, epoch, partial.loss_sum);
    std::optional<WeightMean> mean;
    if (state.mean) mean.emplace(storage_.front(), state.weights, *state.mean, MeanBytes() > 0);
    Stopwatch watch;
    const auto collect = [&] {
      loader_->CheckDamage();
      partial.loss_sum = steps.Settle();
      partial.seconds += watch.Lap();
      storage_.front().GetWeights(state.weights);
      storage_.front().GetOptimiser(state.optimiser);
      if (mean) mean->Collect();
      state.progress.partial = partial;
    };
    const BatchSpec spec = job_.SharedSpec(Split::kTrain, keys.Batches(epoch));
    hooks.report(partial.batches, spec.steps());
    const auto step = [&](std::span<const Batch> batches) {
      const double weight = steps.Take(batches);
      partial.Add(weight, /*step_loss=*/0, watch.Lap());
      if (mean) mean->AfterStep({epoch, partial.batches, spec.steps()});
      if (hooks.checkpoint_due()) {
        collect();
        hooks.checkpoint();
      }
      hooks.report(partial.batches, spec.steps());
    };
    ExpectValidation(job_, *loader_);
    try {
      job_.Load(*loader_, spec, Split::kTrain, spec.PositionOf(partial.batches), profile, step);
      // The last step may have no seeds for this rank, and the others wait for it all the same.
      while (partial.batches < spec.steps()) step({});
    } catch (const Error& error) {
      if (job_.Resumable(error)) collect();
      throw;
    }
    collect();
  }

  void Infer(Split split, const Parameters& weights, const OutputVisitor& visit) override {
    Start();
    InferSplit(job_, *loader_, learners_, split, weights, visit);
  }

  void Encode(const Parameters& weights, const VectorSink& sink) override {
    Start();
    EncodeNodes(job_, *loader_, learners_, weights, sink);
  }

  void Record(Profile& profile) const override {
    if (loader_) loader_->Record(profile);
    for (const Replayer& replayer : replayers_) profile.replayed_steps += replayer.replays();
  }

 private:
  bool several() const { return devices_.size() > 1 || job_.ranks.size() > 1; }

  bool shares_cache() const {
    return job_.ranks.host().size() > 1 && job_.task->samples_stored_graph() &&
           !job_.config.learns();
  }

  // The device memory that holds the mean of a typed run's weights, or 0 if the host holds that.
  uint64_t MeanBytes() const {
    const uint64_t bytes = job_.network().tensors().Footprint();
    const bool wanted = job_.config.typed() && !devices_.front()->on_host();
    return wanted && bytes <= plan_.spare_device_bytes ? bytes : 0;
  }

  LoaderPlan PlanOneType() const {
    SampledJob sampled = job_.DescribeShared();
    if (several()) sampled.host_bytes += Collectives::kFootprint;
    sampled.shares_cache = shares_cache();
    sampled.devices_may_sample =
        (!job_.config.learns() || job_.table_device_bytes > 0) && !job_.model().propagates();
    sampled.read_plan = job_.options().read_plan;
    // Unless the user asks for scratch files, a table on disk gains more from long windows.
    if (!job_.looks_ahead || sampled.read_plan != ReadPlan::kAuto)
      sampled.scratch_bytes =
          RoomToPack(job_.resources, job_.scratch_bytes, job_.ranks.host().size());
    return job_.PlanFor(devices_, sampled);
  }

  LoaderPlan PlanTyped() const {
    TypedLoad load = job_.DescribeTyped();
    load.wanted_device_bytes = job_.network().tensors().Footprint();  // See MeanBytes.
    if (several()) load.host_bytes += Collectives::kFootprint;
    if (job_.servers != nullptr) return job_.servers->Plan(devices_, load);
    return PlanTypedLoader(job_.resources, job_.dataset, devices_, load);
  }

  void Start() {
    if (loader_) return;
    // The shapes of a typed batch seldom repeat, so its steps are not worth recording.
    const uint64_t replay_bytes = job_.config.typed() ? 0 : plan_.spare_device_bytes;
    for (const auto& device : devices_) {
      Replayer& replayer = replayers_.emplace_back(*device, replay_bytes);
      learners_.push_back(
          &storage_.emplace_back(replayer, job_.network(), job_.options().precision));
    }
    if (several()) collectives_ = Collectives::Open(job_.resources.memory, devices_, job_.ranks);
    loader_ = std::make_unique<Loader>(job_.resources, *job_.graph, devices_, plan_);
    if (shares_cache()) loader_->ShareCache(job_.ranks.host());
  }

  const TrainingJob& job_;
  DeviceSpan devices_;
  LoaderPlan plan_;
  std::deque<Replayer> replayers_;
  std::deque<Learner> storage_;
  std::vector<Learner*> learners_;
  std::unique_ptr<Collectives> collectives_;
  std::unique_ptr<Loader> loader_;
};

}  // namespace

std::unique_ptr<TrainingStrategy> PlanExact(const TrainingJob& job) {
  return std::make_unique<Exact>(job);
}

}  // namespace sluice

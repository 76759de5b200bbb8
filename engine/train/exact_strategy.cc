// `--strategy exact`: batches are sampled from the whole graph. Several devices, in one process or
// on as many ranks, each take a share of a batch, and all-reduce their gradients.
//
// `--sync mixed` takes the same steps, in the order of a PartMixer. Its shares are those of the
// model's replicas, which may also train apart for some steps and then average their weights.
#include <deque>
#include <optional>
#include <utility>

#include "engine/device/replayer.h"
#include "engine/device/replicas.h"
#include "engine/pipeline/scratch_plan.h"
#include "engine/remote/servers.h"
#include "engine/rows/scan_profile.h"
#include "engine/run/weight_mean.h"
#include "engine/train/part_mixer.h"
#include "engine/train/training_strategy.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

class Exact final : public TrainingStrategy {
 public:
  explicit Exact(const TrainingJob& job) : job_(job), devices_(job.devices.list) {
    if (job.mixes) mixer_ = std::make_unique<PartMixer>(job);
    plan_ = job.config.typed() ? PlanTyped() : PlanOneType();
  }

  Plan plan() const override { return plan_.summary; }

  void TrainEpoch(Checkpoint& state, Profile& profile, const EpochHooks& hooks) override {
    Start();
    for (Learner& learner : storage_) {
      learner.SetWeights(state.weights);
      learner.SetOptimiser(state.optimiser);
    }
    // A run that can resume must find `state` whole. Copies reach it only in `collect`, whenever
    // another rank fails. In place its tensors change at each step, so no resumable error may come
    // between a learner's Step and `partial.Add`, and `collect` throws none.
    PartialEpoch partial = state.progress.partial;
    const RunKeys keys(job_.options().seed);
    const size_t epoch = state.progress.epochs.size();
    TrainSteps steps(job_, learners_, collectives_.get(), keys, epoch, partial.loss_sum);
    std::optional<WeightMean> mean;
    if (state.mean) mean.emplace(storage_.front(), state.weights, *state.mean, MeanBytes() > 0);
    Stopwatch watch;
    const auto collect = [&] {
      if (loader_) loader_->CheckDamage();
      if (mixer_) mixer_->CheckDamage();
      partial.loss_sum = steps.Settle();
      partial.seconds += watch.Lap();
      storage_.front().GetWeights(state.weights);
      storage_.front().GetOptimiser(state.optimiser);
      if (mean) mean->Collect();
      state.progress.partial = partial;
    };
    BatchSpec spec = job_.SharedSpec(Split::kTrain, keys.Batches(epoch));
    if (mixer_) mixer_->Order(spec);
    // Between the ends of two rounds the replicas differ, so there is no state to resume from.
    const uint32_t round = mixer_ && collectives_ ? std::max(job_.options().sync_every, 1U) : 1;
    hooks.report(partial.batches, spec.steps());
    const auto step = [&](std::span<const Batch> batches) {
      const double weight = steps.Take(batches, /*apart=*/round > 1);
      partial.Add(weight, /*step_loss=*/0, watch.Lap());
      if (mean) mean->AfterStep({epoch, partial.batches, spec.steps()});
      const bool ends_round = partial.batches % round == 0 || partial.batches == spec.steps();
      if (round > 1 && ends_round) {
        steps.AverageModels();
        collect();
      }
      if (ends_round && hooks.checkpoint_due()) {
        collect();
        hooks.checkpoint();
      }
      hooks.report(partial.batches, spec.steps());
    };
    try {
      LoadEpoch(spec, partial.batches, profile, step);
      // The last step may have no seeds for this rank, and the others wait for it all the same.
      while (partial.batches < spec.steps()) step({});
    } catch (const Error& error) {
      if (job_.Resumable(error) && round == 1) collect();
      throw;
    }
    collect();
  }

  void Infer(Split split, const Parameters& weights, const OutputVisitor& visit) override {
    Start();
    InferSplit(job_, OpenLoader(), learners_, split, weights, visit);
  }

  void Encode(const Parameters& weights, const VectorSink& sink) override {
    Start();
    EncodeNodes(job_, OpenLoader(), learners_, weights, sink);
  }

  void Record(Profile& profile) const override {
    AddUp(closed_loaders_, profile);
    if (loader_) loader_->Record(profile);
    for (const Replayer& replayer : replayers_) profile.replayed_steps += replayer.replays();
  }

 private:
  bool several() const { return devices_.size() > 1 || job_.ranks.size() > 1; }

  // A lone learner on the host trains the checkpoint's own tensors. Several need copies, so that
  // the checkpoint stays whole if one of them fails.
  bool in_place() const {
    return !several() && !mixer_ && SharesBudget(*devices_.front(), job_.resources);
  }

  uint64_t BytesSparedInPlace() const {
    return in_place() ? Learner::kStateSets * job_.tensors().Footprint() : 0;
  }

  bool shares_cache() const {
    return job_.ranks.host().size() > 1 && job_.task->samples_stored_graph() &&
           !job_.config.learns() && !job_.mixes;
  }

  // The device memory that holds the mean of a typed run's weights, or 0 if the host holds that.
  uint64_t MeanBytes() const {
    const uint64_t bytes = job_.tensors().Footprint();
    const bool wanted = job_.config.typed() && !devices_.front()->on_host();
    return wanted && bytes <= plan_.spare_device_bytes ? bytes : 0;
  }

  LoaderPlan PlanOneType() const {
    SampledJob sampled = job_.DescribeShared();
    sampled.device_bytes -= BytesSparedInPlace();
    if (several()) sampled.host_bytes += Collectives::kFootprint;
    if (mixer_) sampled.host_bytes += PartMixer::Footprint(job_, job_.looks_ahead);
    sampled.shares_cache = shares_cache();
    sampled.devices_may_sample =
        (!job_.config.learns() || job_.table_device_bytes > 0) && !job_.model().propagates();
    sampled.read_plan = job_.options().read_plan;
    sampled.may_defer_sums = in_place() && job_.model().TakesDeferredSums() &&
                             job_.servers == nullptr && sampled.read_plan == ReadPlan::kAuto;
    // Unless the user asks for scratch files, a table on disk gains more from long windows.
    if (!job_.looks_ahead || sampled.read_plan != ReadPlan::kAuto)
      sampled.scratch_bytes =
          RoomToPack(job_.resources, job_.scratch_bytes, job_.ranks.host().size());
    LoaderPlan plan = job_.PlanFor(devices_, sampled);
    if (mixer_) mixer_->Plan(sampled, plan);
    return plan;
  }

  LoaderPlan PlanTyped() const {
    TypedLoad load = job_.DescribeTyped();
    load.device_bytes -= BytesSparedInPlace();
    load.wanted_device_bytes = job_.tensors().Footprint();  // See MeanBytes.
    if (several()) load.host_bytes += Collectives::kFootprint;
    if (job_.servers != nullptr) return job_.servers->Plan(devices_, load);
    return PlanTypedLoader(job_.resources, job_.dataset, devices_, load);
  }

  void Start() {
    if (!learners_.empty()) return;
    // The shapes of a typed batch seldom repeat, so its steps are not worth recording. Shelves take
    // the memory that is spare.
    const bool replays = !job_.config.typed() && !(mixer_ && mixer_->plans_shelves());
    for (const auto& device : devices_) {
      Replayer& replayer = replayers_.emplace_back(*device, replays ? plan_.spare_device_bytes : 0);
      for (uint32_t i = 0; i < job_.replicas(); ++i) {
        learners_.push_back(
            &storage_.emplace_back(replayer, job_.network(), job_.options().precision,
                                   in_place() ? Storage::kInPlace : Storage::kCopies));
      }
    }
    BufferManager& memory = job_.resources.memory;
    if (mixer_ && !job_.config.links() && !job_.config.learns()) {
      collectives_ = std::make_unique<ReplicaCollectives>(memory, devices_, job_.ranks,
                                                          job_.tensors().floats());
    } else if (several()) {
      collectives_ = Collectives::Open(memory, devices_, job_.ranks);
    }
  }

  Loader& OpenLoader() {
    if (loader_) return *loader_;
    loader_ = std::make_unique<Loader>(job_.resources, *job_.graph, devices_, plan_);
    if (shares_cache()) loader_->ShareCache(job_.ranks.host());
    return *loader_;
  }

  // Shelves of parts and the loader take their memory in turn.
  void LoadEpoch(const BatchSpec& spec, uint64_t first_step, Profile& profile,
                 const Loader::Consumer& step) {
    if (mixer_ && mixer_->Fit(spec)) {
      if (loader_) std::exchange(loader_, nullptr)->Record(closed_loaders_);
      return mixer_->Run(spec, first_step, profile, step);
    }
    ExpectValidation(job_, OpenLoader());
    job_.Load(*loader_, spec, Split::kTrain, spec.PositionOf(first_step), profile, step,
              mixer_ ? mixer_->preview() : nullptr);
  }

  const TrainingJob& job_;
  DeviceSpan devices_;
  std::unique_ptr<PartMixer> mixer_;  // Null unless the job mixes.
  LoaderPlan plan_;
  std::deque<Replayer> replayers_;
  std::deque<Learner> storage_;
  std::vector<Learner*> learners_;
  std::unique_ptr<Collectives> collectives_;
  std::unique_ptr<Loader> loader_;
  Profile closed_loaders_;  // What those have read that made way for shelves.
};

}  // namespace

std::unique_ptr<TrainingStrategy> PlanExact(const TrainingJob& job) {
  return std::make_unique<Exact>(job);
}

}  // namespace sluice

// `--strategy exact`: batches are sampled from the whole graph. Several devices each take an equal
// share of a batch, and all-reduce their gradients.
#include <optional>

#include "engine/train/training_job.h"
#include "storage/base/fail.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

uint32_t ShareOfBatch(const TrainingJob& job) {
  const size_t devices = job.devices.list.size();
  if (job.options().batch_size % devices != 0) {
    Fail(ErrorKind::kUsage,
         "--batch-size is {}, but must be a multiple of the {} devices that share it",
         job.options().batch_size, devices);
  }
  return job.options().batch_size / devices;
}

class Exact final : public TrainingStrategy {
 public:
  explicit Exact(const TrainingJob& job)
      : job_(job), devices_(job.devices.list), share_(ShareOfBatch(job)) {
    SampledJob sampled = job.Describe(share_, devices_.size());
    if (devices_.size() > 1) sampled.host_bytes += Collectives::kFootprint;
    plan_ = PlanLoader(job.resources, job.dataset, devices_, sampled);
  }

  Plan plan() const override { return plan_.summary; }

  void TrainEpoch(Checkpoint& state, Profile& profile, const EpochHooks& hooks) override {
    Start();
    for (Learner& learner : storage_) {
      learner.SetWeights(state.weights);
      learner.SetOptimiser(state.optimiser);
    }
    const auto collect = [&] {
      storage_.front().GetWeights(state.weights);
      storage_.front().GetOptimiser(state.optimiser);
    };
    const RunKeys keys(job_.options().seed);
    const size_t epoch = state.progress.epochs.size();
    const BatchSpec spec = job_.SpecOf(Split::kTrain, share_, keys.Batches(epoch));
    const uint64_t steps = CeilDiv(spec.batches(), devices_.size());
    PartialEpoch& partial = state.progress.partial;
    hooks.report(partial.batches, steps);
    Stopwatch watch;
    const auto step = [&](std::span<const DeviceBatch> batches) {
      const TrainingJob::Loss loss = job_.Step(learners_, collectives_.get(), batches, keys, epoch);
      ++partial.batches;
      partial.weight += loss.weight;
      partial.loss_sum += loss.sum;
      partial.seconds += watch.Lap();
      if (hooks.checkpoint_due()) {
        collect();
        hooks.checkpoint();
      }
      hooks.report(partial.batches, steps);
    };
    try {
      loader_->Run(spec, std::min(partial.batches * devices_.size(), spec.batches()), profile,
                   step);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInterrupted) collect();
      throw;
    }
    collect();
  }

  void Infer(Split split, const Parameters& weights,
             const TrainingJob::OutputVisitor& visit) override {
    Start();
    job_.Infer(*loader_, learners_,
               job_.SpecOf(split, share_, RunKeys(job_.options().seed).Evaluation()), weights,
               visit);
  }

  void Record(Profile& profile) const override {
    if (loader_) loader_->Record(profile);
  }

 private:
  void Start() {
    if (loader_) return;
    for (const auto& device : devices_) {
      learners_.push_back(&storage_.emplace_back(*device, job_.model, job_.options().precision));
    }
    if (devices_.size() > 1) collectives_ = Collectives::Open(job_.resources.memory, devices_);
    loader_ = std::make_unique<Loader>(job_.resources, job_.dataset, devices_, plan_);
  }

  const TrainingJob& job_;
  DeviceSpan devices_;
  uint32_t share_;
  LoaderPlan plan_;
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

// `--strategy partition` with `--sync mixed`, which is its default.
//
// A good part holds few classes, so a model that trains on one part at a time learns those and
// forgets the rest, and an average of such models hardly moves. Here every step draws on several
// parts, regrouped in each epoch as in Cluster-GCN (Chiang et al. 2019), and a round of averaging
// is one step long. An epoch so has as many steps as with `exact`, of nearly as varied nodes.
#include <fmt/format.h>

#include <array>
#include <deque>

#include "engine/rows/scan_profile.h"
#include "engine/train/mixed_steps.h"
#include "engine/train/training_strategy.h"
#include "storage/base/stopwatch.h"

namespace sluice {
namespace {

class MixedStrategy final : public TrainingStrategy {
 public:
  explicit MixedStrategy(const TrainingJob& job)
      : job_(job), devices_(job.devices.list), parts_(job), plan_(job, parts_) {}

  Plan plan() const override { return plan_.summary; }

  void TrainEpoch(Checkpoint& state, Profile& profile, const EpochHooks& hooks) override {
    Start();
    for (Learner& learner : learners_) {
      learner.SetWeights(state.weights);
      learner.SetOptimiser(state.optimiser);
    }
    const size_t epoch = state.progress.epochs.size();
    const MixSchedule schedule(plan_.seeds_by_part, job_.options().batch_size, plan_.summary.mix,
                               RunKeys(job_.options().seed).PartOrder(epoch));
    std::deque<MixedBatches> batches;
    for (size_t i = 0; i < devices_.size(); ++i) {
      MixCursor cursor(schedule, (job_.ranks.rank() * devices_.size()) + i,
                       job_.ranks.size() * devices_.size(), state.progress.partial.batches);
      batches.emplace_back(job_, parts_, plan_, i, shelves_[i], std::move(cursor), epoch);
    }
    MixedSteps steps(job_, learners_, batches, schedule.slots(), epoch);
    TakeSteps(steps, state, hooks);
    for (const MixedBatches& one : batches) one.Record(profile);
    if (plan_.keeps_shelf) return;
    for (PartShelf& shelf : shelves_) shelf.clear();
  }

  void Infer(Split split, const Parameters& weights, const OutputVisitor& visit) override {
    Start();
    Loader loader(job_.resources, *job_.graph, devices_.first(1),
                  split == Split::kTest ? plan_.test : plan_.validation);
    InferSplit(job_, loader, std::array{&learners_.front()}, split, weights, visit);
    loader.Record(evaluation_);
  }

  void Record(Profile& profile) const override { AddUp(evaluation_, profile); }

 private:
  void Start() {
    if (!learners_.empty()) return;
    parts_claim_ = job_.resources.memory.Reserve(parts_.Footprint(), "the parts");
    for (const auto& device : devices_)
      learners_.emplace_back(*device, job_.model(), job_.options().precision);
    shelves_ = std::vector<PartShelf>(devices_.size());
    if (job_.is_root() && job_.servers == nullptr && plan_.summary.passes > 1) {
      job_.resources.monitor.Notice(fmt::format(
          "the {} parts of a step do not fit in memory at once, so each is read about {} times in "
          "an epoch; more memory, more parts or a lower --mix would be faster",
          plan_.summary.mix, plan_.summary.passes));
    }
  }

  // `state` moves on only by whole steps, whatever is thrown and whenever another rank fails.
  void TakeSteps(MixedSteps& steps, Checkpoint& state, const EpochHooks& hooks) const {
    PartialEpoch partial = state.progress.partial;
    const auto collect = [&] {
      learners_.front().GetWeights(state.weights);
      learners_.front().GetOptimiser(state.optimiser);
      state.progress.partial = partial;
    };
    const uint64_t count = plan_.summary.batches;
    Stopwatch watch;
    hooks.report(partial.batches, count);
    try {
      while (partial.batches < count) {
        job_.resources.monitor.CheckStop();
        const auto [weight, loss] = steps.Take(partial.batches);
        partial.Add(weight, loss, watch.Lap());
        if (hooks.checkpoint_due()) {
          collect();
          hooks.checkpoint();
        }
        hooks.report(partial.batches, count);
      }
    } catch (const Error& error) {
      if (job_.Resumable(error)) collect();
      throw;
    }
    collect();
  }

  const TrainingJob& job_;
  DeviceSpan devices_;
  JobParts parts_;
  Reservation parts_claim_;  // Charges `parts_` to the host's budget.
  MixPlan plan_;
  std::deque<Learner> learners_;
  std::vector<PartShelf> shelves_;
  Profile evaluation_;
};

}  // namespace

std::unique_ptr<TrainingStrategy> PlanMixed(const TrainingJob& job) {
  return std::make_unique<MixedStrategy>(job);
}

}  // namespace sluice

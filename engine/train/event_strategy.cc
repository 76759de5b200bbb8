#include "engine/train/event_strategy.h"

#include <algorithm>
#include <cmath>

#include "engine/events/event_learner.h"
#include "storage/base/stopwatch.h"
#include "storage/import/node_list.h"

namespace sluice {
namespace {

class EventSteps final : public TrainingStrategy {
 public:
  EventSteps(const TrainingJob& job, const EventTask& task) : job_(job), task_(task) {
    const Resources& resources = job.resources;
    const TrainOptions& options = job.options();
    const LinkView& view = *job.dataset.link_view();
    const uint64_t bytes =
        job.loop_bytes +
        std::max({EventLog::WritingFootprint(view), LeastNodeListMemory(job.dataset, resources.io),
                  EventLearner::Footprint(resources, view, options),
                  EventScoresFootprint(resources, view, options)});
    resources.memory.Require(bytes, "training on links in time", " or lower --dim or --batch-size");
    plan_ = {.minimum_memory = resources.memory.BudgetFor(bytes),
             .batches = CeilDiv(task.Bounds(options.batch_size).examples, options.batch_size),
             .window_batches = 1};
  }

  Plan plan() const override { return plan_; }

  void TrainEpoch(Checkpoint& state, Profile& profile, const EpochHooks& hooks) override {
    const TrainOptions& options = job_.options();
    PartialEpoch& partial = state.progress.partial;
    const RandomKey key = RunKeys(options.seed).Batches(state.progress.epochs.size());
    const uint64_t steps = CeilDiv(task_.log().count(Split::kTrain), options.batch_size);
    Stopwatch watch;
    EventLearner learner(job_.resources, task_.log(), options, task_.candidates(), partial.batches);
    hooks.report(partial.batches, steps);
    while (partial.batches < steps) {
      job_.resources.monitor.CheckStop();
      const auto [links, loss] =
          learner.Step(key.With(partial.batches), state.weights, state.optimiser);
      if (!std::isfinite(loss)) job_.FailDiverged();
      const double seconds = watch.Lap();
      profile.compute_seconds += seconds;
      partial.Add(links, loss, seconds);
      if (hooks.checkpoint_due()) hooks.checkpoint();
      hooks.report(partial.batches, steps);
    }
  }

  // Only a task on nodes infers.
  void Infer(Split /*split*/, const Parameters& /*weights*/,
             const OutputVisitor& /*visit*/) override {}

  void Record(Profile& profile) const override { profile.io = job_.resources.io; }

 private:
  const TrainingJob& job_;
  const EventTask& task_;
  Plan plan_;
};

}  // namespace

std::unique_ptr<TrainingStrategy> PlanEventSteps(const TrainingJob& job, const EventTask& task) {
  return std::make_unique<EventSteps>(job, task);
}

}  // namespace sluice

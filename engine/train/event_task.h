// Predicting links in time, each from those before it.
#pragma once

#include <memory>
#include <optional>

#include "engine/events/event_scores.h"
#include "engine/train/training_job.h"

namespace sluice {

class EventTask final : public TrainingTask {
 public:
  // `job` outlives the task, and its data set is a link view.
  explicit EventTask(const TrainingJob& job) : job_(job), view_(*job.dataset.link_view()) {}

  // These two are for after Start. There may be no candidates.
  const EventLog& log() const { return *log_; }
  const Candidates* candidates() const { return candidates_.get(); }

  // What lasts for the whole job. PlanEventSteps counts the rest.
  uint64_t Footprint() const override;
  uint64_t ScratchBytes() const override { return EventLog::ScratchBytes(view_); }
  TaskBounds Bounds(uint32_t batch_size) const override;
  bool samples_stored_graph() const override { return false; }

  void Start(RunConfig& config, bool resumes) override;

  const Graph& graph() const override { return job_.dataset; }
  BatchSpec Seeds(Split split) const override { return {.chosen = {0, log_->count(split)}}; }
  // An EventLearner has the loss, and makes no Batch, so nothing calls these two.
  double LossWeight(const Batch& /*batch*/) const override { return 0; }
  void Backpropagate(const Scope& /*scope*/, const Value& /*out*/, const Batch& /*batch*/,
                     double /*divisor*/, LossLog& /*log*/) const override {}

  void InheritFromParent(Checkpoint& state) override;
  // The run's config has the time of its last training link, which is all that others need.
  void RecordExamples(const Path& /*folder*/, RunProgress& /*progress*/) override {}

  Evaluation Validate(TrainingStrategy& strategy, Checkpoint& state) override;
  void KeepBest(const Evaluation& valid, Checkpoint& state) override;
  Evaluation Test(TrainingStrategy& strategy, Checkpoint& state) override;
  void Record(TrainReport& report) const override { report.links = counts_; }

 private:
  RunConfig ReadParent() const;
  Evaluation Evaluate(Split split, const Parameters& weights, RunProgress& progress) const;

  const TrainingJob& job_;
  const LinkView& view_;
  std::unique_ptr<Candidates> candidates_;
  std::unique_ptr<EventLog> log_;
  LinkCounts counts_;
};

}  // namespace sluice

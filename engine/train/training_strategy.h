// How the learners of a job share an epoch's batches, and keep their weights in step.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "engine/train/forward_pass.h"
#include "engine/train/train_step.h"

namespace sluice {

// The loop's side of an epoch.
struct EpochHooks {
  std::function<void(uint64_t done, uint64_t total)> report;  // Progress, in batches.
  std::function<bool()> checkpoint_due;
  std::function<void()> checkpoint;
};

// One way to get from one epoch's weights to the next's. Making one plans it, and throws if a
// budget is too small; it allocates only once it is used.
class TrainingStrategy {
 public:
  virtual ~TrainingStrategy() = default;

  virtual Plan plan() const = 0;
  // Goes on from state.progress.partial. At each checkpoint, and if it returns or throws what is
  // Resumable, `state` is one to resume from.
  virtual void TrainEpoch(Checkpoint& state, Profile& profile, const EpochHooks& hooks) = 0;
  // As InferSplit, sampling from the whole graph.
  virtual void Infer(Split split, const Parameters& weights, const OutputVisitor& visit) = 0;
  // As EncodeNodes. The options give links only to a strategy that has this.
  virtual void Encode(const Parameters& /*weights*/, const VectorSink& /*sink*/) {}

  // Adds what the strategy has read and uploaded to `profile`.
  virtual void Record(Profile& profile) const = 0;
};

// The first is also for Sync::kMixed.
std::unique_ptr<TrainingStrategy> PlanExact(const TrainingJob& job);
std::unique_ptr<TrainingStrategy> PlanPartitioned(const TrainingJob& job);
std::unique_ptr<TrainingStrategy> PlanPushPull(const TrainingJob& job);

}  // namespace sluice

// Steps of data-parallel training: the task's loss, its gradient, an all-reduce and Adam.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/device/collectives.h"
#include "engine/nn/learner.h"
#include "engine/train/training_job.h"

namespace sluice {

// The steps of some learners in one epoch. A device that runs behind the host is asked for its
// losses only once in many steps, so the learners may have gone on from a loss that is not finite.
// Call Settle before their weights or the table are kept.
class TrainSteps {
 public:
  // The learners are those of one device, or the same number for each of the job's devices in turn.
  // `loss_sum` is that of the epoch's earlier steps. With `collectives`, every rank makes each call
  // at once.
  TrainSteps(const TrainingJob& job, std::span<Learner* const> learners, Collectives* collectives,
             const RunKeys& keys, uint64_t epoch, double loss_sum = 0);

  // Gives batch i to learner i; any further learners only take part in the update. Returns what the
  // step's loss is divided by to give its mean, and changes nothing if that is 0.
  double Take(std::span<const Batch> batches) { return Take(batches, /*apart=*/false); }
  // If `apart`, each learner moves along the gradient of its own batch.
  double Take(std::span<const Batch> batches, bool apart);
  // Gives all the learners the mean of their weights and of their optimisers' moments.
  void AverageModels();
  // Returns the sum of the loss of all steps. It and Take throw kDiverged if one's is not finite.
  double Settle();

 private:
  // The learners of all ranks.
  uint64_t Replicas() const { return learners_.size() * job_.ranks.size(); }
  void ComputeGradient(size_t learner, const Batch& batch, const ModelInput& input, double weight);
  // Returns `loss_sum_` with the losses that are in the logs, and empties those.
  double ReadLogs();

  const TrainingJob& job_;
  std::span<Learner* const> learners_;
  Collectives* collectives_;
  RunKeys keys_;
  uint64_t epoch_;
  size_t most_unread_;         // How many steps' losses are read together.
  std::vector<LossLog> logs_;  // One for each learner.
  size_t unread_ = 0;
  double loss_sum_;
};

}  // namespace sluice

// One step of push-pull on one rank, after P3 (Gandhi and Iyer 2021). With A_r the first layer's
// edges in the batch of rank r, and X_j and W_j the columns and weights of rank j:
//
//   Push    j computes A_r X_j W_j for every r, and r gets their sum
//   Finish  r runs the rest of the model on that, and back; all get G_r, the gradient of the sum
//   Pull    j adds up (A_r X_j)^T G_r for W_j; the other weights' gradients are all-reduced
//   Update  Adam
//
// Each phase starts a transfer that the next waits for, so the phases of other steps may run in
// between. A step keeps the weights that it started with.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "engine/device/collectives.h"
#include "engine/nn/learner.h"
#include "engine/train/training_job.h"

namespace sluice {

// A step's loss, over all its batches on all ranks.
struct StepLoss {
  double sum = 0;
  double weight = 0;  // What `sum` is divided by to give the mean.
};

// The pipeline runs empty after this many steps, and the ranks' columns are put together. Only then
// is there a state to save. It is a count and not a time, so that a resume changes nothing.
inline constexpr uint64_t kPushPullRoundSteps = 32;

// How a model is split, on one rank.
struct ColumnSplit {
  ColumnSplit(const Model& model, int rank, int ranks);

  // Leaves only what this rank is the one to know, so that a sum over the ranks is the whole.
  void KeepOwn(const Parameters& parameters) const;

  bool first_rank;
  Range columns;
  std::vector<TensorId> split;
  std::vector<Range> shared;  // The floats of all the other tensors.
  uint64_t shared_floats = 0;
};

class PushPullStep {
 public:
  // The memory, in bytes, that `under_way` steps take at once.
  struct Footprint {
    Footprint(const TrainingJob& job, const ColumnSplit& split, std::span<const HopBound> hops,
              uint64_t under_way);

    uint64_t host = 0;
    uint64_t in_mpi = 0;  // The share of `host` that MPI takes.
    uint64_t device = 0;
  };

  // Does the Push. A step that does not `train` has only Outputs to follow.
  PushPullStep(const TrainingJob& job, const ColumnSplit& split, Learner& learner,
               std::unique_ptr<Loader::Group> group, bool trains);

  void Finish(const RunKeys& keys, uint64_t epoch);
  void Pull();
  StepLoss Update();

  // This rank's batch, which the last step may lack.
  const Batch* own() const { return own_; }
  Array<float> Outputs();

 private:
  // A result of this rank's columns, and the host memory that it and its gradient travel in.
  struct Partial {
    Value value;
    Payload payload;
    int rank = 0;
  };

  Scope ScopeOn(Tape& tape) const;
  Partial Download(const Value& value, int rank) const;
  DeviceBuffer Upload(const Payload& payload) const;
  void ReadGradient(const Value& leaf, const Payload& to) const;
  void SumLogits();
  void PushPartials();
  std::vector<Value> OwnSums() const;

  const TrainingJob& job_;
  const ColumnSplit& split_;
  Learner& learner_;
  Device& device_;
  Channel& channel_;
  std::unique_ptr<Loader::Group> group_;
  std::vector<ModelInput> inputs_;  // The input of each rank's batch, from this rank's columns.
  const Batch* own_ = nullptr;
  DeviceBuffer weights_;
  DeviceBuffer gradient_;
  Tape logits_tape_;
  Tape first_tape_;
  std::vector<Partial> partial_logits_;
  std::vector<Value> logits_;
  std::vector<Partial> partials_;
  Payload number_;  // The weight of the labels, and later the loss.
  Payload shared_gradient_;
  StepLoss loss_;
  std::unique_ptr<Transfer> transfer_;
};

}  // namespace sluice

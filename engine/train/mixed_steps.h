// The steps of `--sync mixed`. Each part takes the gradient of its own batch at the same weights.
// Those are averaged by training nodes, and every learner gives the average to its copy of one
// optimiser.
//
// A slot's batches are averaged in their order, and then the slots in theirs, in f64 on rank 0. So
// the result does not depend on which device or rank has which slot.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "engine/nn/learner.h"
#include "engine/train/mixed_batches.h"

namespace sluice {

class MixedSteps {
 public:
  struct Totals {
    double weight = 0;  // What `loss` is divided by to give its mean.
    double loss = 0;
  };

  // The host memory that the steps take, in bytes.
  static uint64_t Footprint(const TrainingJob& job);

  // Each of the job's devices has a learner, and its batches. All outlive this object.
  MixedSteps(const TrainingJob& job, std::deque<Learner>& learners,
             std::deque<MixedBatches>& batches, uint32_t slots, uint64_t epoch);

  // Every rank takes each step at once. It changes nothing if the weight is 0, or if it throws.
  Totals Take(uint64_t step);

 private:
  // The mean gradient of some batches, and their totals, as one message between ranks.
  struct Mean {
    Totals& totals() const { return message.As<Totals>().front(); }
    std::span<float> gradient() const {
      return message.As<float>().subspan(sizeof(Totals) / sizeof(float));
    }

    Payload message;
  };

  struct Worker {
    LossLog log;
    Mean mean;            // The mean of the slot that the device has last taken.
    Array<float> single;  // The gradient of a batch, on its way into `mean`.
  };

  void Compute(size_t device, uint64_t step, uint32_t slot);
  void AddBatch(size_t device, uint32_t part, const Batch& batch);
  void Collect(Range slots);

  const TrainingJob& job_;
  std::deque<Learner>& learners_;
  std::deque<MixedBatches>& batches_;
  uint32_t slots_;
  uint64_t epoch_;
  std::vector<Worker> workers_;
  Totals totals_;      // The totals of the slots that rank 0 has collected in this step.
  Array<double> sum_;  // Their gradients, each times its weight.
};

}  // namespace sluice

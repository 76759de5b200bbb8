// The part of training that LibTorch does: autograd, the loss and the optimiser.
#pragma once

#include <cstdint>
#include <span>

#include "engine/kernels/layer.h"
#include "engine/nn/parameters.h"
#include "engine/pipeline/batch.h"
#include "engine/sample/bounds.h"

namespace sluice {

// All that a step reads and changes.
struct LearnerState {
  LearnerState(BufferManager& memory, const ModelShape& shape)
      : weights(memory, shape), first_moment(memory, shape), second_moment(memory, shape) {}

  Parameters weights;
  Parameters first_moment;  // Adam's.
  Parameters second_moment;
  uint64_t steps = 0;
};

struct BatchLoss {
  double mean = 0;  // Cross-entropy.
  uint64_t labelled = 0;
};

// Writes the gradient of the batch's mean loss. A batch with no labels leaves `gradient` alone.
BatchLoss ComputeGradient(const Compute& compute, const Parameters& weights, const Batch& batch,
                          const Dropout& dropout, const Parameters& gradient);

// The most memory that ComputeGradient takes.
uint64_t GradientFootprint(const ModelShape& shape, std::span<const HopBound> hops, int threads);

// As torch.optim.Adam with its default betas and epsilon.
void AdamStep(LearnerState& state, const Parameters& gradient, double lr, double weight_decay);

}  // namespace sluice

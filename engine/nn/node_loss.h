// What node prediction minimises, computed on the device that has the model's outputs.
#pragma once

#include <cstdint>

#include "engine/nn/objective.h"
#include "engine/nn/tape.h"

namespace sluice {

// The device memory that BackpropagateLabels takes for `rows` nodes, beside the model's own step,
// in bytes. On the host it takes a float for each node.
uint64_t NodeLossFootprint(const Objective& objective, uint64_t rows);

// Returns the sum of the loss of `out`, which has a row for each of `labels`. It replaces `out` by
// the gradient of that sum over `divisor`, and takes that back through `tape`.
double BackpropagateLabels(BufferManager& host, Tape& tape, const Value& out,
                           const Objective& objective, const Labels& labels, double divisor);

}  // namespace sluice

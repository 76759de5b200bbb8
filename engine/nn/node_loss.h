// What node prediction minimises, computed on the device that has the model's outputs.
#pragma once

#include <cstdint>

#include "engine/nn/loss_log.h"
#include "engine/nn/objective.h"
#include "engine/nn/tape.h"

namespace sluice {

// The device memory that BackpropagateLabels takes for `rows` nodes, beside the model's own step,
// in bytes.
uint64_t NodeLossFootprint(const Objective& objective, uint64_t rows);

// Logs the sum of the loss of `out`, which has a row for each of `labels`. It replaces `out` by the
// gradient of that sum over `divisor`, and takes that back through `tape`.
void BackpropagateLabels(Tape& tape, const Value& out, const Objective& objective,
                         const Labels& labels, double divisor, LossLog& log);

}  // namespace sluice

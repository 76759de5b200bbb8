// Runs a job's model without training it, for a task to score. Every rank makes each call.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "engine/nn/learner.h"
#include "engine/train/training_job.h"

namespace sluice {

// Gets a batch's labels, as the data set stores them, and a packed row of outputs for each.
using OutputVisitor =
    std::function<void(std::span<const std::byte> labels, std::span<const float> outputs)>;
// Gets packed rows of nodes' vectors, in node order.
using VectorSink = std::function<void(std::span<const float>)>;

// Shares the split's nodes among the learners of all ranks, whose weights it replaces. Only rank 0
// visits, in the order of the split.
void InferSplit(const TrainingJob& job, Loader& loader, std::span<Learner* const> learners,
                Split split, const Parameters& weights, const OutputVisitor& visit);

// Tells `loader`, before an epoch, that InferSplit will take the validation split next.
void ExpectValidation(const TrainingJob& job, Loader& loader);

// Hands `sink` the output for every node, on every rank. It replaces the learners' weights.
void EncodeNodes(const TrainingJob& job, Loader& loader, std::span<Learner* const> learners,
                 const Parameters& weights, const VectorSink& sink);

// Rank 0 visits the batches of all ranks, in their order. A rank that has none passes null.
void GatherToRoot(const TrainingJob& job, const Batch* batch, std::span<const float> outputs,
                  const OutputVisitor& visit);
// The host memory that GatherToRoot takes for batches of up to `rows` seeds, in bytes.
uint64_t GatherToRootFootprint(const TrainingJob& job, uint64_t rows);

}  // namespace sluice

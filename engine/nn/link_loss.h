// What link prediction minimises. Each end of each link is to be told apart, by a softmax, from the
// batch's negatives, given the other end.
#pragma once

#include <span>

#include "engine/nn/loss_log.h"
#include "engine/nn/model.h"
#include "storage/ids/sides.h"

namespace sluice {

struct BatchLinks {
  // Indices into the model's output: the rows of the sources, then of the destinations, then of the
  // negatives.
  std::span<const uint32_t> rows;
  std::span<const uint32_t> relations;  // Each link's relation.
  // For a bipartite graph, where a link's end has rivals only on its own side: the graph's sides,
  // and the node of each of `rows`.
  const Sides* sides = nullptr;
  std::span<const NodeId> nodes;
};

// The bytes that BackpropagateLinks takes on the device, not counting the model's own step, and
// those that it takes on the host.
uint64_t LinkLossFootprint(const Device& device, const LinkShape& shape, uint64_t links,
                           uint64_t negatives);
uint64_t LinkLossHostFootprint(const LinkShape& shape, uint64_t links, uint64_t negatives);

// Logs the sum of the loss over both ends of each link. It takes the gradient of that sum and of
// the N3 penalty, weighted by `regularise`, back through the scope's tape, divided by `divisor`.
void BackpropagateLinks(Device& device, BufferManager& host, const Model& model, const Scope& scope,
                        const Value& out, const BatchLinks& links, double regularise,
                        double divisor, LossLog& log);

// The layer that computes queries * keys^T, in fp32 at any precision: TransE's scores are
// differences of large sums.
Layer ScoreLayer(ConstRows queries, size_t query_count, ConstRows keys, size_t key_count,
                 uint32_t width);

}  // namespace sluice

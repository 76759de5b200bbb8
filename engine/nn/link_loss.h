// What link prediction minimises. An end of each link is to be told apart from negatives, given the
// other end. Many links share one draw of negatives, so their scores are a matrix product.
#pragma once

#include <span>

#include "engine/batch/part_order.h"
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

struct LinkObjective {
  RankingLoss loss = RankingLoss::kSoftmax;
  Corrupt corrupt = Corrupt::kBoth;
  double temperature = 0;  // What scores are divided by, unless it is 0.
  // The negatives are this many draws of one size. Each serves an equal share of the links.
  uint32_t draws = 1;
  double n3 = 0;  // The weight of the N3 penalty.
  // The weight of half the squares of the tape's side output, at each of BatchLinks::rows.
  double l2 = 0;
  // If not empty, the BatchSpec::negative_weights that the softmax corrects for.
  std::span<const uint64_t> negative_weights;
  // For batches by parts. A negative from its link's own part counts as much less than others as
  // that part is more likely to be in the batch, so the loss estimates that of uniform negatives.
  const PartChances* parts = nullptr;

  // With `parts`: whether the model reads neighbours. A source outside the batch's parts has none,
  // unlike every negative, which would give it away. So it is asked for nothing: only its
  // destination is set against the negatives.
  bool reads_neighbours = false;

  // The most terms that the loss of that many links has.
  uint64_t Terms(uint64_t links) const { return corrupt == Corrupt::kBoth ? 2 * links : links; }
};

// The terms that the loss of these links has.
uint64_t TermsOfLinks(const BatchLinks& links, const LinkObjective& objective);

// The most that a batch has.
struct LinkBatchSize {
  uint64_t links = 0;
  uint64_t negatives = 0;  // Over all draws.
  uint64_t rows = 0;       // Rows of the model's output.
};

// The bytes that BackpropagateLinks takes on the device, not counting the model's own step, and
// those that it takes on the host.
uint64_t LinkLossFootprint(const Device& device, const LinkShape& shape, const LinkBatchSize& size,
                           const LinkObjective& objective);
uint64_t LinkLossHostFootprint(const LinkShape& shape, const LinkBatchSize& size);

// Logs the sum of the loss's terms. It takes the gradient of that sum and of the penalties back
// through the scope's tape, divided by `divisor`.
void BackpropagateLinks(Device& device, BufferManager& host, const Model& model, const Scope& scope,
                        const Value& out, const BatchLinks& links, const LinkObjective& objective,
                        double divisor, LossLog& log);

// The layer that computes queries * keys^T, in fp32 at any precision: TransE's scores are
// differences of large sums.
Layer ScoreLayer(ConstRows queries, size_t query_count, ConstRows keys, size_t key_count,
                 uint32_t width);

}  // namespace sluice

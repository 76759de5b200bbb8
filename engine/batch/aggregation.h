// How a model weighs a node's edges. For all but attention, a destination gets
//
//   Scale * the sum of (factor * row) over its sampled neighbours and, but for kMean, itself.
//
// A neighbour's factor is its edge's weight or 1, and its own is OwnWeight. kSymmetric multiplies
// each by the source's norm too.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace sluice {

struct Aggregation {
  enum class Rule {
    kSelf,       // Its own row alone.
    kMean,       // Of the neighbours.
    kSum,        // Of the neighbours and itself.
    kSymmetric,  // As kSum, with each edge divided by the square roots of both ends' degrees.
    kAttention,  // Over the neighbours and itself, with weights that the layer computes.
  };

  bool own_edge() const { return rule != Rule::kMean; }
  bool has_edge_weights() const { return rule == Rule::kSum || rule == Rule::kSymmetric; }
  bool has_norms() const { return rule == Rule::kSymmetric; }

  // A sum over `taken` of `degree` neighbours is scaled up to estimate the whole.
  float Scale(uint64_t degree, uint64_t taken, float norm) const {
    if (rule == Rule::kMean) return taken == 0 ? 0 : 1 / static_cast<float>(taken);
    return has_edge_weights() ? norm / OwnWeight(degree, taken) : 1;
  }
  static float OwnWeight(uint64_t degree, uint64_t taken) {
    return taken == 0 ? 1 : static_cast<float>(taken) / static_cast<float>(degree);
  }

  Rule rule = Rule::kMean;
  bool roots = true;     // The layer takes each destination's own row beside the sum.
  bool weights = false;  // It takes the graph's edge weights.
  uint32_t heads = 1;    // For attention.
};

struct HopSpec {
  int fanout = 0;
  Aggregation aggregation;
};

// The hops to sample, from the seeds outwards. The last is aggregated as the rows are read.
// Attention cannot be, nor can learned inputs; they `take_rows`, in one more hop that just fetches.
inline std::vector<HopSpec> HopsFor(const Aggregation& aggregation, std::span<const int> fanout,
                                    bool take_rows = false) {
  std::vector<HopSpec> hops;
  for (const int size : fanout) {
    hops.push_back({aggregation.rule == Aggregation::Rule::kSelf ? 0 : size, aggregation});
  }
  if (take_rows || aggregation.rule == Aggregation::Rule::kAttention) {
    hops.push_back({0, {.rule = Aggregation::Rule::kSelf, .roots = false}});
  }
  return hops;
}

}  // namespace sluice

// How a layer aggregates a node's neighbours. For all rules but attention, a destination gets
//
//   Normaliser * the sum of (edge weight * row) over its sampled neighbours and its self-loop.
//
// kMean has no self-loop. A neighbour's edge weight is the graph's, or 1, and the self-loop's is
// OwnWeight. kSymmetric also multiplies each by its source's *norm*, 1 / sqrt(1 + in-degree).
#pragma once

#include <cstdint>

namespace sluice {

struct Aggregation {
  enum class Rule {
    kSelf,       // The node's own row alone.
    kMean,       // The mean of the neighbours.
    kSum,        // The sum of the neighbours and the node itself.
    kSymmetric,  // As kSum, with each edge divided by the square roots of both ends' degrees.
    kAttention,  // As kSum, with edge weights that the layer computes.
  };

  constexpr bool own_edge() const { return rule != Rule::kMean && self_loops; }
  constexpr bool has_edge_weights() const { return rule == Rule::kSum || rule == Rule::kSymmetric; }
  constexpr bool has_norms() const { return rule == Rule::kSymmetric; }

  // A sum over `taken` of `degree` neighbours is scaled up to estimate the whole.
  constexpr float Normaliser(uint64_t degree, uint64_t taken, float norm) const {
    if (rule == Rule::kMean) return taken == 0 ? 0 : 1 / static_cast<float>(taken);
    return has_edge_weights() ? norm / OwnWeight(degree, taken) : 1;
  }
  static constexpr float OwnWeight(uint64_t degree, uint64_t taken) {
    return taken == 0 ? 1 : static_cast<float>(taken) / static_cast<float>(degree);
  }

  Rule rule = Rule::kMean;
  bool roots = true;       // The layer takes each destination's own row beside the sum.
  bool weights = false;    // The layer takes the graph's edge weights.
  uint32_t heads = 1;      // The heads of attention.
  bool positions = false;  // The layer takes each edge's position, to look up its other columns.
  // How many relations the layer tells apart. If any, it takes each edge's, and the rule is kMean.
  uint32_t relations = 0;
  // If false, kSymmetric has no self-loop, and a norm is 1 / sqrt(in-degree), as in LightGCN.
  bool self_loops = true;
};

}  // namespace sluice

// How a layer aggregates a node's neighbours. For all rules but attention, a destination gets
//
//   Normaliser * the sum of (edge weight * row) over its sampled neighbours and its self-loop.
//
// kMean has no self-loop. A neighbour's edge weight is the graph's, or 1, and the self-loop's is
// OwnWeight. kSymmetric also multiplies each by its source's *norm*, 1 / sqrt(1 + in-degree).
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace sluice {

struct Aggregation {
  enum class Rule {
    kSelf,       // The node's own row alone.
    kMean,       // The mean of the neighbours.
    kSum,        // The sum of the neighbours and the node itself.
    kSymmetric,  // As kSum, with each edge divided by the square roots of both ends' degrees.
    kAttention,  // As kSum, with edge weights that the layer computes.
  };

  bool own_edge() const { return rule != Rule::kMean; }
  bool has_edge_weights() const { return rule == Rule::kSum || rule == Rule::kSymmetric; }
  bool has_norms() const { return rule == Rule::kSymmetric; }

  // A sum over `taken` of `degree` neighbours is scaled up to estimate the whole.
  float Normaliser(uint64_t degree, uint64_t taken, float norm) const {
    if (rule == Rule::kMean) return taken == 0 ? 0 : 1 / static_cast<float>(taken);
    return has_edge_weights() ? norm / OwnWeight(degree, taken) : 1;
  }
  static float OwnWeight(uint64_t degree, uint64_t taken) {
    return taken == 0 ? 1 : static_cast<float>(taken) / static_cast<float>(degree);
  }

  Rule rule = Rule::kMean;
  bool roots = true;       // The layer takes each destination's own row beside the sum.
  bool weights = false;    // The layer takes the graph's edge weights.
  uint32_t heads = 1;      // The heads of attention.
  bool positions = false;  // The layer takes each edge's position, to look up its other columns.
  // How many relations the layer tells apart. If any, it takes each edge's, and the rule is kMean.
  uint32_t relations = 0;
};

struct HopSpec {
  int fanout = 0;  // The most neighbours to sample for a node, or kAllNeighbours.
  Aggregation aggregation;
};

// The hops to sample, from the seeds outwards. The last is aggregated as its rows are read, and its
// edges are then dropped. That does not suit attention, edge positions, relations or learned
// inputs, which `take_rows`: they get one more hop, which only fetches.
inline std::vector<HopSpec> HopsFor(const Aggregation& aggregation, std::span<const int> fanout,
                                    bool take_rows = false) {
  std::vector<HopSpec> hops;
  for (const int size : fanout) {
    hops.push_back({aggregation.rule == Aggregation::Rule::kSelf ? 0 : size, aggregation});
  }
  if (take_rows || aggregation.positions || aggregation.relations > 0 ||
      aggregation.rule == Aggregation::Rule::kAttention) {
    hops.push_back({0, {.rule = Aggregation::Rule::kSelf, .roots = false}});
  }
  return hops;
}

}  // namespace sluice

#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "engine/batch/hop_spec.h"
#include "engine/infer/sums_capacity.h"
#include "engine/rows/row_pass.h"

namespace sluice {

// Aggregates a table's rows over the full neighbourhoods of consecutive nodes, as many at a time as
// fit. A node's own row comes first in its sum, and then the rest in ascending order.
class NeighbourSums {
 public:
  // The host bytes of a capacity.
  static SumsCapacity::Cost CostOf(uint32_t dim, const Aggregation& aggregation);

  // `marks` has each node's norm, or for attention its logits. Other rules have none.
  NeighbourSums(const Graph& dataset, Scanner& scanner, const Column& table,
                const Aggregation& aggregation, const BlockFile* marks,
                const SumsCapacity& capacity);

  // Computes the sums of as many nodes from `first` on as fit, and returns those nodes. That takes
  // one pass over the table, or several if the fewest nodes have more edges than fit.
  Range Load(NodeId first, Profile& profile);

  // The sums of the loaded nodes, from the `skip`th on.
  Columns Sums(uint64_t skip) const;

 private:
  // Some destinations, and the keys of those of their edges that are in memory.
  struct Share {
    Range destinations;
    std::span<uint64_t> keys;
    float* edge_weights = nullptr;
  };

  Range ChooseNodes(NodeId first);
  void ReadEdges(Range edges);
  void MakeKeys(Share& share, Range edges);
  // Calls visit(destination, edge_weights) for each edge in memory, in the order of their sources.
  template <typename Visit>
  void ForEachEdge(const Visit& visit);
  float Logit(size_t destination, size_t head, float as_source) const;
  void FindLargestLogits(size_t nodes, std::span<const Range> passes);
  void StartWithOwnRows(Range nodes);
  void Weigh(Range edges, size_t nodes);

  const Graph& dataset_;
  Scanner& scanner_;
  Column table_;
  Aggregation aggregation_;
  const BlockFile* marks_file_;
  uint32_t groups_;  // The weights that each edge has: 0, 1, or one for each head.
  EdgeKeys edge_keys_;
  uint64_t step_;  // See SumsCapacity.
  std::vector<Share> shares_;
  // The arrays from here on are indexed by destination.
  Array<uint64_t> offsets_;
  Array<float> normalisers_;
  Array<float> sums_;
  Array<float> marks_;
  Array<float> largest_;  // For attention: each head's largest logit, which its softmax subtracts.
  Array<float> totals_;   // For attention: the sum that each head's softmax divides by.
  Array<uint64_t> next_weight_;
  // The arrays from here on are indexed by edge.
  Array<uint64_t> keys_;
  Array<float> edge_weights_;
  Array<float> weights_;
};

}  // namespace sluice

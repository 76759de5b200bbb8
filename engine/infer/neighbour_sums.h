#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "engine/batch/aggregation.h"
#include "engine/rows/row_pass.h"

namespace sluice {

// Gathers a table's rows over the full neighbourhoods of consecutive nodes, as many at a time as
// fit. A node's own row comes first in its sum, and then the rest in ascending order.
class NeighbourSums {
 public:
  // How `bytes` of memory are divided. It changes no sum.
  struct Capacity {
    Capacity(const DatasetInfo& info, uint32_t dim, const Aggregation& aggregation, uint64_t bytes);

    static uint64_t LeastBytes(uint32_t dim, const Aggregation& aggregation);

    uint64_t nodes;
    uint64_t edges;
  };

  // `marks` has each node's norm, or for attention its logits. Other rules have none.
  NeighbourSums(const Graph& dataset, Scanner& scanner, const Column& table,
                const Aggregation& aggregation, const BlockFile* marks, const Capacity& capacity);

  // Sums for the nodes from `first` on, and returns which those were. That takes one pass over
  // the table, or several for a node with more neighbours than fit.
  Range Load(NodeId first, Profile& profile);

  // Those of the loaded nodes, from the `skip`th on.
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
  // Calls visit(destination, factors) for each of those edges, in the order of their sources.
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
  uint32_t groups_;  // Factors for each edge.
  EdgeKeys edge_keys_;
  std::vector<Share> shares_;
  // By destination.
  Array<uint64_t> offsets_;
  Array<float> normalisers_;
  Array<float> sums_;
  Array<float> marks_;
  Array<float>
      largest_;          // For attention: the logit of each head that its softmax is taken against,
  Array<float> totals_;  // and the sum that it divides by.
  Array<uint64_t> next_weight_;
  // By edge.
  Array<uint64_t> keys_;
  Array<float> edge_weights_;
  Array<float> weights_;
};

}  // namespace sluice

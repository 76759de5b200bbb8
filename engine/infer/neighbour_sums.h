#pragma once

#include <cstdint>

#include "engine/kernels/dense.h"
#include "engine/pipeline/row_pass.h"

namespace sluice {

// Sums a table's rows over the full neighbourhoods of consecutive nodes, as many at a time as fit.
class NeighbourSums {
 public:
  // How `bytes` of memory are divided. It changes no sum.
  struct Capacity {
    Capacity(const DatasetInfo& info, uint32_t dim, uint64_t bytes);

    static uint64_t LeastBytes(uint32_t dim);

    uint64_t nodes;
    uint64_t edges;
  };

  NeighbourSums(const StoredDataset& dataset, Scanner& scanner, const RowTable& table,
                const Capacity& capacity);

  // Sums for the nodes from `first` on, and returns which those were. That takes one pass over
  // the table, or several for a node with more neighbours than fit.
  Range Load(NodeId first, Profile& profile);

  // The means of the loaded nodes, from the `skip`th on.
  Columns Means(uint64_t skip) const;

 private:
  void ReadSources(Range edges);
  RowRequest MakeRequest(Range destinations, Range edges);

  const StoredDataset& dataset_;
  Scanner& scanner_;
  RowTable table_;
  EdgeKeys edge_keys_;
  Array<uint64_t> offsets_;
  Array<float> scales_;
  Array<float> sums_;
  Array<uint64_t> keys_;
};

}  // namespace sluice

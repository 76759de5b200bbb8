// Neighbour sampling as PyG does it: a node is expanded once, at the hop that first reaches it.
#pragma once

#include <vector>

#include "engine/kernels/edge_key.h"
#include "engine/sample/lists.h"

namespace sluice {

// Its nodes have places: the seeds in their order, and then each hop's new nodes in ascending
// order.
struct SampledSubgraph {
  uint64_t Charge() const;
  uint64_t edges() const;

  Array<uint64_t> keys;  // Each node above its place, as SubgraphSampler::shift says. They ascend.
  std::vector<Array<uint32_t>> hops;  // Each edge's source, and then each edge's destination.
  std::vector<int64_t> nodes_per_hop;
};

class SubgraphSampler {
 public:
  struct Request {
    RandomKey key;
    std::span<const NodeId> seeds;  // Distinct.
  };

  // Throws kUsage if a batch could outgrow its places.
  SubgraphSampler(const StoredDataset& dataset, std::vector<int> fanout, uint64_t most_seeds);

  int shift() const { return shift_; }
  uint64_t most_nodes() const { return most_nodes_; }
  uint64_t most_edges() const { return most_edges_; }
  // For each request, while it is sampled.
  uint64_t Footprint() const { return footprint_; }

  // Scans each file once for each hop.
  std::vector<SampledSubgraph> Sample(Scanner& scanner, std::span<const Request> requests) const;

 private:
  struct Frontier;

  void Grow(BufferManager& memory, const Wish& wish, int fanout, SampledSubgraph& graph,
            Frontier& frontier) const;

  const StoredDataset& dataset_;
  std::vector<int> fanout_;
  int shift_;
  uint64_t most_nodes_;
  uint64_t most_edges_ = 0;
  uint64_t footprint_ = 0;
};

}  // namespace sluice

// Neighbour sampling as PyG does it: a node is expanded once, at the hop that first reaches it.
#pragma once

#include <vector>

#include "engine/kernels/edge_key.h"
#include "engine/sample/adjacency.h"

namespace sluice {

// Its nodes have places: the seeds in their order, and then each hop's new nodes in ascending
// order.
struct SampledSubgraph {
  // `count` edges in a row have this destination.
  struct Run {
    uint32_t destination;
    uint32_t count;
  };

  struct Hop {
    Array<uint32_t> sources;
    Array<Run> destinations;
    Array<float>
        values;  // For each edge, if they have weights or relations. See SampleRequest::weights.
  };

  uint64_t Charge() const;
  uint64_t edges() const;

  Array<uint64_t> keys;  // Each node above its place, as SubgraphSampler::shift says. They ascend.
  std::vector<Hop> hops;
  std::vector<int64_t> nodes_per_hop;
};

class SubgraphSampler {
 public:
  struct Request {
    RandomKey key;
    std::span<const NodeId> seeds;  // Distinct.
  };

  // Throws kUsage if a batch could outgrow its places.
  SubgraphSampler(const Graph& dataset, std::vector<int> fanout, uint64_t most_seeds,
                  uint64_t threads);

  bool has_values() const { return dataset_.info().weighted || dataset_.info().relations > 0; }
  size_t hops() const { return fanout_.size(); }
  int shift() const { return shift_; }
  // Places are below this.
  uint64_t node_limit() const { return uint64_t{1} << std::min(shift_, 31); }
  uint64_t most_nodes() const { return most_nodes_; }
  uint64_t most_edges() const { return most_edges_; }
  // For that many requests and their seeds, while they are sampled and afterwards.
  uint64_t Footprint(uint64_t requests) const {
    return (requests * each_) + (std::min(requests, threads_) * (growing_ - each_));
  }
  uint64_t MostWithin(uint64_t bytes, uint64_t most) const {
    return sluice::MostWithin(most, bytes, [&](uint64_t count) { return Footprint(count); });
  }

  // Scans each file once for each hop.
  std::vector<SampledSubgraph> Sample(Scanner& scanner, std::span<const Request> requests) const;

 private:
  struct Frontier;

  void Grow(BufferManager& memory, const SampleRequest& wish, int fanout, SampledSubgraph& graph,
            Frontier& frontier) const;

  const Graph& dataset_;
  std::vector<int> fanout_;
  int shift_;
  uint64_t most_nodes_;
  uint64_t most_edges_ = 0;
  uint64_t threads_;
  uint64_t each_ = 0;
  uint64_t growing_ = 0;  // For one, while a thread adds a hop to it.
};

}  // namespace sluice

// Neighbour sampling as PyG's NeighborLoader does it, for a host's own model: a node is expanded
// once, at the hop that first reaches it, and all hops number the nodes in one way.
//
// A node's *place* is its row in the subgraph: the seeds in their order, and then each hop's new
// nodes in ascending order. Every hop becomes a block, in which `indices` has the sources' places
// and `own_rows` the destinations'. The batch's input has a key for each node: the node, above
// SubgraphBounds::shift() bits of its place. The keys ascend.
//
// The seeds of a batch of links are their distinct ends, ascending, and seeds.rows has the place of
// each of InputSeeds::nodes. An edge that is drawn between the ends of an input link is dropped.
#pragma once

#include <vector>

#include "engine/sample/adjacency.h"
#include "engine/sample/batch_sampler.h"
#include "engine/sample/input_seeds.h"

namespace sluice {

// The most that one subgraph can hold.
class SubgraphBounds {
 public:
  // Throws kUsage if a batch could outgrow its places.
  SubgraphBounds(const Graph& graph, const InputList& list, uint64_t threads);

  size_t hops() const { return hops_; }
  int shift() const { return shift_; }
  // Places are below this.
  uint64_t node_limit() const { return uint64_t{1} << std::min(shift_, 31); }
  uint64_t most_nodes() const { return most_nodes_; }
  uint64_t most_edges() const { return most_edges_; }
  // The bytes that so many batches take, while they are sampled together and afterwards.
  uint64_t Footprint(uint64_t batches) const {
    return (batches * each_) + (std::min(batches, threads_) * (growing_ - each_));
  }
  // The number of batches, up to `most`, whose footprint is within `bytes`.
  uint64_t MostWithin(uint64_t bytes, uint64_t most) const {
    return sluice::MostWithin(most, bytes, [&](uint64_t count) { return Footprint(count); });
  }

 private:
  size_t hops_;
  int shift_;
  uint64_t most_nodes_;
  uint64_t most_edges_ = 0;
  uint64_t threads_;
  uint64_t each_ = 0;     // Bytes for one batch.
  uint64_t growing_ = 0;  // Bytes for one batch while a thread adds a hop to it.
};

class SubgraphSampler final : public BatchSampler {
 public:
  // All the arguments outlive the sampler.
  SubgraphSampler(const Graph& graph, Scanner& scanner, const InputList& list,
                  const InputOrder& order)
      : graph_(graph), scanner_(scanner), list_(list), order_(order) {}

  // Samples every hop, since all of them become blocks.
  std::vector<Batch> SampleInnerHops(Range positions) override;
  void SampleLastHop(std::span<Batch> /*batches*/) override {}

 private:
  void PlaceSeeds(InputSeeds seeds, Batch& batch) const;
  void SampleHop(std::span<Batch> batches, size_t hop);
  void DropOwnLinks(Batch& batch) const;
  void AddBlock(const SampleRequest& request, Block block, Batch& batch) const;

  const Graph& graph_;
  Scanner& scanner_;
  const InputList& list_;
  const InputOrder& order_;
};

}  // namespace sluice

// Neighbour sampling from disk, as GraphSAGE defines it (Hamilton et al. 2017).
//
// A batch starts with its distinct seeds as its frontier. Each hop draws up to `fanout`
// in-neighbours for every node of the frontier, and those edges become a block. The block's
// sources, which include its destinations, are the next frontier. The last hop's edges stay in the
// batch's input, for a RowSource to add up. batch.h has an example.
//
//   Sampler sampler(graph, scanner, spec);
//   std::vector<Batch> batches = sampler.SampleInnerHops({0, 100});  // These share their reads.
//   sampler.SampleLastHop(std::span(batches).first(10));             // So do these.
//
// A node's sample depends only on the spec's key, the batch's index, the hop and the node. So a
// batch is the same whichever others are sampled with it, and on whichever machine.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/batch/batch_spec.h"
#include "engine/kernels/edge_key.h"
#include "engine/sample/adjacency.h"
#include "engine/sample/batch_sampler.h"

namespace sluice {

// The bytes that a thread takes, beyond a batch's hops, while it samples for that many links.
uint64_t LinkSamplingBytes(uint64_t links);

class Sampler final : public BatchSampler {
 public:
  // Neighbours are drawn from `adjacency`, or without one from the graph's own edges. If the spec's
  // hops have norms, `graph` must be a variant from WithNorms.
  Sampler(const Graph& graph, Scanner& scanner, BatchSpec spec, Adjacency* adjacency = nullptr);
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;

  std::vector<Batch> SampleInnerHops(Range positions) override;
  void SampleLastHop(std::span<Batch> batches) override;

  // Puts the batches of `sequel` after the spec's own, so that they share reads with the last of
  // those. It has the same hops and no links, and outlives the sampler. Batches must then be
  // completed in order, from position `first`.
  void Append(const BatchSpec& sequel, uint64_t first) {
    sequel_ = &sequel;
    incomplete_ = spec_.batches() - first;
  }

  // As SampleInnerHops, for the batches that have these indices.
  std::vector<Batch> SampleInnerHopsOf(std::span<const uint64_t> indices);

 private:
  // Draws the neighbours of each batch's frontier, and leaves the edges in the batch's input.
  // The first `own` batches are the spec's, and the rest are the sequel's.
  void SampleHop(std::span<Batch> batches, size_t own, size_t hop);
  void SampleBlocks(std::span<Batch> batches, size_t own);
  void ReadNorms(std::span<Batch> batches, std::span<Array<float>> norms);
  void AllocateSample(Batch& batch, SampleRequest& request, const HopSpec& hop) const;
  // MakeKeys and MakeBlock cut their work into at most `pieces` tasks.
  void MakeKeys(Batch& batch, const SampleRequest& request, const float* norms, size_t hop,
                size_t pieces) const;
  // Turns the edges in a batch's input into a block, and moves the frontier to its sources.
  void MakeBlock(Batch& batch, size_t pieces) const;

  const Graph& graph_;
  Scanner& scanner_;
  BufferManager& memory_;
  ThreadPool& pool_;
  BatchSpec spec_;
  const BatchSpec* sequel_ = nullptr;
  uint64_t incomplete_ = UINT64_MAX;  // The spec's own batches that have yet to be completed.
  EdgeKeys edge_keys_;
  StoredAdjacency stored_;
  Adjacency& adjacency_;
};

}  // namespace sluice

#pragma once

#include "engine/host/buffer_ring.h"
#include "engine/rows/pooled_source.h"

namespace sluice {

// Copies a sampled batch and its rows into the arrays that a host is given.
class SubgraphWriter {
 public:
  // The memory of one set of arrays for the largest batch, without its inputs.
  static uint64_t Footprint(const DatasetInfo& info, const InputList& list,
                            const SubgraphBounds& bounds);

  // `depth` sets of arrays are used in turn.
  SubgraphWriter(const Resources& resources, const DatasetInfo& info, const InputList& list,
                 const SubgraphBounds& bounds, size_t depth)
      : resources_(resources), info_(info), list_(list), bounds_(bounds), depth_(depth) {}

  size_t depth() const { return depth_; }

  // Makes the arrays large enough for the waiting batches of `source`, by their real sizes and with
  // a margin, so that they seldom grow. Before they do, the source gives its pool's memory back.
  void Reserve(PooledSource& source);
  // Writes the first waiting batch of `source`, which has started to load it. The rows that are
  // there are copied while the others are read.
  Subgraph Write(PooledSource& source, const InputOrder& order);

 private:
  void WriteNodes(const PooledSource& source, Range keys, const Subgraph& out) const;

  const Resources& resources_;
  const DatasetInfo& info_;
  const InputList& list_;
  const SubgraphBounds& bounds_;
  size_t depth_;
  BufferRing<int64_t> nodes_;
  BufferRing<int64_t> edges_;
  BufferRing<float> features_;
  BufferRing<int64_t> classes_;
  BufferRing<float> targets_;
  BufferRing<float> edge_weights_;
  BufferRing<int64_t> edge_relations_;
  BufferRing<int64_t> edge_ids_;
};

}  // namespace sluice

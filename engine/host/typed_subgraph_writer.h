#pragma once

#include <vector>

#include "engine/host/buffer_ring.h"
#include "engine/host/input_labels.h"
#include "engine/sample/typed_subgraphs.h"

namespace sluice {

// Copies a typed sample and its rows into the arrays that a host is given.
class TypedSubgraphWriter {
 public:
  // The memory of one set of arrays for the largest batch.
  static uint64_t Footprint(const GraphTypes& types, const InputList& list,
                            const TypedSubgraphBounds& bounds);

  // Reserves `depth` sets of arrays. The other arguments outlive the writer.
  TypedSubgraphWriter(const Resources& resources, const GraphTypes& types, const InputList& list,
                      const TypedSubgraphBounds& bounds, const InputLabels& labels, size_t depth);

  size_t depth() const { return depth_; }

  TypedSubgraph Write(const TypedSample& sample, const TypedBatch& rows);

 private:
  TypedSubgraph::Nodes WriteNodes(const TypedSample& sample, const TypedBatch& rows, NodeSetId set);
  TypedSubgraph::Edges WriteEdges(const TypedSample& sample, EdgeSetId set) const;
  void WriteLabels(const InputSeeds& seeds, TypedSubgraph& out) const;

  ThreadPool& pool_;
  const GraphTypes& types_;
  const InputList& list_;
  const InputLabels& labels_;
  size_t depth_;
  // The features of each node set, which may be wide. The other arrays come from the heap.
  std::vector<BufferRing<float>> features_;
  Reservation heap_;
};

}  // namespace sluice

// Neighbour sampling in a typed graph, in which no seed sees the future.
//
// A batch starts with its distinct seeds, each a node at a time, as its frontier. For each edge
// set, a hop finds the edges that each destination had at its time (past_edges.h), and takes the
// latest of them or a uniform sample (edge_draw.h). Their sources inherit the time, and with the
// destinations they become the next frontiers (source_rows.h). typed_batch.h has an example.
//
// A uniform draw is a function of the spec's key, the batch's index if spec.keyed_by_batch, the
// hop, the edge set's name, the time, and the degree at that time. No later row changes any of
// those, as it would a node's number. Nor does the way in which a set is cut into segments.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/batch/batch_spec.h"
#include "engine/sample/batch_sampler.h"
#include "engine/sample/edge_draw.h"
#include "engine/sample/new_row.h"
#include "engine/sample/source_rows.h"

namespace sluice {

// Throws kDamaged for a typed graph that no draw takes.
void CheckEdgeSets(const Graph& graph);
// Throws kUsage for a spec that no typed sampler takes, and kDamaged for a graph that none does.
void CheckTypedSampling(const Graph& graph, const BatchSpec& spec);

// The key of one hop of the typed batch that has this index.
RandomKey TypedHopKey(const BatchSpec& spec, uint64_t index, size_t hop);

// Its batches lack only their inputs' cells and ages, which ReadTypedRows adds.
class TypedSampler final : public BatchSampler {
 public:
  // `spec` is for a typed graph. If `new_row` is given, it must outlive the sampler.
  TypedSampler(const Graph& graph, Scanner& scanner, BatchSpec spec,
               const AppendedRow* new_row = nullptr);

  std::vector<Batch> SampleInnerHops(Range positions) override;
  void SampleLastHop(std::span<Batch> batches) override;

 private:
  void SampleHop(std::span<Batch> batches, size_t hop);
  // Adds a block of one edge set to each hop that draws an edge from it.
  void DrawSet(std::span<DrawnHop> hops, size_t hop, EdgeSetId set);
  // Whether the hop before this one has drawn all that this one would draw from the set.
  bool Repeats(const TypedBatch& batch, size_t hop, EdgeSetId set) const;

  const Graph& graph_;
  Scanner& scanner_;
  BatchSpec spec_;
  const AppendedRow* new_row_;
  IndexedRows words_;
  std::vector<std::optional<NewEdge>> new_edges_;  // The new row's edge in each edge set.
};

}  // namespace sluice

#pragma once

#include <cstdint>
#include <span>

#include "engine/sample/adjacency.h"
#include "storage/dataset/graph.h"

namespace sluice {

// The lists of one part's nodes, in memory. It draws what a StoredAdjacency of those nodes does,
// but gives no positions or relations.
class PartLists final : public Adjacency {
 public:
  static uint64_t Footprint(const Graph& graph, uint64_t nodes, uint64_t edges, bool weights);

  // Reads the lists of `nodes`, and with `weights` those of their edges.
  PartLists(Scanner& scanner, const Graph& graph, Range nodes, bool weights);

  void Draw(std::span<SampleRequest> requests, const HopSpec& hop,
            const MakeRoom& make_room) override;

 private:
  NodeId NeighbourAt(uint64_t index) const;
  void DrawFor(const SampleRequest& request, const HopSpec& hop, Range nodes, uint64_t first) const;

  ThreadPool& pool_;
  Range nodes_;
  uint32_t id_bytes_;
  Array<uint64_t> offsets_;  // As stored: they count the edges of the whole graph.
  Buffer neighbours_;
  Array<float> weights_;
};

}  // namespace sluice

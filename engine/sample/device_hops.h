// Queues the kernels that sample one hop of many batches on a device, and make it a block. Arrays
// have the size of their bounds, and the counts stay on the device, so nothing here waits for it.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "engine/batch/bounds.h"
#include "engine/device/list_queue.h"

namespace sluice {

// The destinations of a hop, and what decides their draws.
struct HopRequest {
  const uint32_t* counts = nullptr;
  portable::PerBatch<const uint64_t> nodes;
  const RandomKey* keys = nullptr;
  portable::PerBatch<const portable::HiddenEdge> hidden;
  portable::PerBatch<const Range> listed;  // If given, the only nodes that have neighbours.
};

// A hop's edges by destination. portable::HopEdges describes the arrays.
struct DeviceEdges {
  portable::HopEdges View() const {
    return {key_counts.data, indptr, keys, normalisers, weights, positions, relations};
  }

  DeviceLists<uint32_t> key_counts;
  DeviceLists<uint32_t> indptr;
  DeviceLists<uint64_t> keys;
  DeviceLists<float> normalisers;
  DeviceLists<float> weights;
  DeviceLists<uint64_t> positions;
  DeviceLists<uint32_t> relations;
};

// The arrays of a Block, for each batch.
struct DeviceBlock {
  DeviceEdges edges;  // Without its keys.
  DeviceLists<uint32_t> indices;
  DeviceLists<uint32_t> own_rows;
  DeviceLists<uint32_t> offsets;
  DeviceLists<Target> targets;
  DeviceLists<uint32_t> places;
  DeviceLists<uint32_t> relation_offsets;
  DeviceLists<EdgeRows> relation_edges;
};

class DeviceHops {
 public:
  // Calls its second argument for slabs on the device, which make up the column. Of the lists, only
  // those of the listed nodes are needed.
  using Slabs =
      std::function<void(const Column&, const std::function<void(const portable::Slab&)>&)>;

  // The Slabs of a dry run, which reads nothing.
  static void SkipSlabs(const Column& /*column*/,
                        const std::function<void(const portable::Slab&)>& /*visit*/) {}

  // The columns of `graph` that sampling reads, for a model that aggregates so.
  static std::vector<const Column*> ColumnsFor(const Graph& graph, const Aggregation& aggregation);

  // If the hops have norms, `graph` must be a variant from WithNorms.
  DeviceHops(const ListQueue& queue, const Graph& graph, Slabs slabs)
      : queue_(queue), graph_(graph), edge_keys_(graph.info().nodes), slabs_(std::move(slabs)) {}

  // Draws a hop, and writes each batch's number of edges to `edge_counts`. Unlike those of a
  // BatchInput from the host, the weights include their sources' norms.
  DeviceEdges Sample(const HopBound& hop, const HopRequest& request, uint32_t* edge_counts) const;

  // Makes those edges a block. `sources` gets its sources, and `source_counts` their numbers.
  DeviceBlock MakeBlock(const HopBound& hop, const HopRequest& request, DeviceEdges edges,
                        const uint32_t* edge_counts, portable::PerBatch<uint64_t> sources,
                        uint32_t* source_counts) const;

  // Writes how many distinct sources the keys of each batch have.
  void CountSources(const uint32_t* key_counts, portable::PerBatch<const uint64_t> keys,
                    uint32_t* source_counts) const;

 private:
  // Returns the word of `column` at each of `rows`. Those of a sound column are below `limit`.
  template <typename Word>
  DeviceLists<Word> LookUp(const Column& column, const uint32_t* counts,
                           portable::PerBatch<const uint64_t> rows, size_t most,
                           uint64_t limit) const;
  DeviceLists<uint32_t> RankSources(const portable::SortedKeys& sorted, size_t most_sources,
                                    uint32_t* source_counts) const;
  void ListRelations(const HopBound& hop, const HopRequest& request, const uint32_t* edge_counts,
                     DeviceBlock& block) const;

  ListQueue queue_;
  const Graph& graph_;
  EdgeKeys edge_keys_;
  Slabs slabs_;
};

}  // namespace sluice

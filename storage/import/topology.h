// From edges in any order to the adjacency: pack each edge into an integer whose high bits are its
// destination, sort the integers, and write them out while dropping repeats.
#pragma once

#include <cstdint>
#include <functional>
#include <span>

#include "storage/dataset/graph.h"
#include "storage/dataset/manifest.h"
#include "storage/resources.h"

namespace sluice {

struct Edge {
  NodeId src = 0;
  NodeId dst = 0;
  uint32_t value = 0;  // A relation, or the bits of a float weight.
};

enum class EdgeValue { kNone, kWeight, kRelation };

constexpr EdgeValue EdgeValueOf(const DatasetInfo& info) {
  if (info.weighted) return EdgeValue::kWeight;
  return info.relations > 0 ? EdgeValue::kRelation : EdgeValue::kNone;
}

struct TopologyJob {
  using Sink = std::function<void(std::span<const Edge>)>;

  uint64_t rows = 0;  // How many edges `produce` gives, at most.
  bool add_reverse = false;
  // Edges that differ in relation are different edges, and a relation may join a node to itself.
  EdgeValue value = EdgeValue::kNone;
  // Hands every edge to the sink. It is called once, with a quarter of the free memory at its
  // disposal.
  std::function<void(const Sink&)> produce;
  // For weights: folds the `next` weight of a repeated edge into what is `kept`. Weights ascend.
  std::function<float(const Edge& edge, float kept, float next)> combine;
};

struct DroppedEdges {
  uint64_t duplicates = 0;
  uint64_t self_loops = 0;
};

// The scratch space that the sort takes with `memory` bytes free.
uint64_t SortBytes(const TopologyJob& job, uint32_t id_bytes, uint64_t memory);

// Writes the offsets, neighbours and edge values in `folder`. `manifest` gives the node count and
// id width, and receives the files, the edge count and the degrees.
DroppedEdges BuildTopology(const Resources& resources, const Path& folder, const TopologyJob& job,
                           Manifest& manifest);

// A variant of `graph` that has the edges of `job`, in scratch files. If they are `in_order`, by
// destination and then source, they are not sorted again.
Graph WithOtherEdges(const Resources& resources, const Graph& graph, const TopologyJob& job,
                     bool in_order);

// Gives `sink` the data set's edges by destination and then source, with `value` if it has those.
void ScanEdges(const Resources& resources, const Graph& dataset, EdgeValue value,
               const TopologyJob::Sink& sink);
inline constexpr uint64_t kScanEdgesBytes = MiB(2);

}  // namespace sluice

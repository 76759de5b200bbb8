// Neighbour sampling in a typed graph as PyG's NeighborLoader does it, for a host's own model. The
// draws are those of a training job (edge_draw.h), but a node is expanded only once, at the hop
// that first reaches it, and all hops number the nodes of a type in one way.
//
// A disjoint batch has a *tree* for each seed, and any other has one for them all. A *member* is a
// node in a tree, and its *place* is its row among those of its type: the seeds in their order, and
// then what each hop adds. Trees are numbered in order of time, so that members sort as TimedNodes.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/batch/batch.h"
#include "engine/sample/edge_draw.h"
#include "engine/sample/input_seeds.h"
#include "engine/sample/link_edges.h"
#include "engine/sample/typed_subgraph_bounds.h"

namespace sluice {

// A member and an index in one key, which sorts by node, then by tree, and then by the index.
struct MemberKey {
  static constexpr WideKey Of(NodeId node, uint32_t tree, uint32_t index) {
    return (WideKey{node} << 64) | (uint64_t{tree} << 32) | index;
  }
  static constexpr NodeId Node(WideKey key) { return key >> 64; }
  static constexpr uint32_t Tree(WideKey key) { return key >> 32; }
  static constexpr uint32_t Index(WideKey key) { return key; }
  static constexpr WideKey Member(WideKey key) { return key >> 32; }
};

// One batch, with all but its nodes' cells.
struct TypedSample {
  static constexpr uint32_t kDropped = UINT32_MAX;

  struct Nodes {
    BatchArray<WideKey> keys;  // A MemberKey for each member, with its place. They ascend.
    Array<Time> times;         // If the set is timed: when each of `keys` became known.
    std::vector<int64_t> per_hop;
  };
  // The edges that one hop drew from one set. The last four arrays are as in an EdgeDraw.
  struct Edges {
    EdgeSetId set = 0;
    size_t hop = 0;
    size_t kept = 0;                    // The edges that are not dropped.
    Array<uint32_t> sources;            // The place of each edge's source, or kDropped.
    BatchArray<uint32_t> destinations;  // The place of each edge's destination.
    Array<uint64_t> positions;
    Array<Time> times;
    BatchArray<float> weights;
    BatchArray<uint32_t> cells;
  };

  // The most heap memory that a sample and its rows take beside their arrays, in bytes.
  static uint64_t BookkeepingBytes(const Graph& graph, uint64_t hops);

  uint64_t index = 0;
  InputSeeds seeds;
  Array<uint32_t> seed_places;  // The place of each of seeds.nodes.
  Array<Time> tree_times;       // The last time that each tree sees.
  Array<uint32_t> tree_inputs;  // If disjoint: the index among seeds.inputs that each tree is for.
  Array<WideKey> links;         // The input links as LinkKeys, ascending.
  std::vector<Nodes> nodes;     // One for each node set.
  std::vector<Edges> edges;     // Hop by hop.
};

// Samples, and for each of them a Batch that lacks only what ReadTypedCells adds. Member i of a
// node set has the row typed.hops[0].frontiers[set].own_rows[i] of typed.inputs[set].
struct TypedWindow {
  std::vector<TypedSample> samples;
  std::vector<Batch> rows;
  Reservation bookkeeping;
};

class TypedSubgraphSampler {
 public:
  // All the arguments outlive the sampler.
  TypedSubgraphSampler(const Graph& graph, Scanner& scanner, const InputList& list,
                       const TypedSubgraphBounds& bounds, const LinkEdges& link_edges)
      : graph_(graph),
        scanner_(scanner),
        memory_(scanner.resources().memory),
        list_(list),
        bounds_(bounds),
        link_edges_(link_edges),
        words_(IndexBits(graph)) {}

  // Each hop reads each column once, for all the batches.
  TypedWindow Sample(const InputOrder& order, Range batches) const;

 private:
  struct Destinations;

  void PlantTrees(TypedSample& sample, std::span<uint32_t> seed_trees) const;
  void PlaceSeeds(TypedSample& sample) const;
  void SampleHop(const InputOrder& order, std::span<TypedSample> samples, size_t hop) const;
  Destinations DestinationsOf(const TypedSample& sample, NodeSetId set) const;
  void FindUnknown(NodeSetId set, std::span<std::vector<Destinations>> all) const;
  void AddEdges(const Destinations& destinations, size_t hop, EdgeDraw draw,
                TypedSample& sample) const;
  void FindRows(TypedWindow& window) const;

  const Graph& graph_;
  Scanner& scanner_;
  BufferManager& memory_;
  const InputList& list_;
  const TypedSubgraphBounds& bounds_;
  const LinkEdges& link_edges_;
  IndexedRows words_;
};

}  // namespace sluice

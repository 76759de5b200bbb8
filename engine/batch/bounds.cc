#include "engine/batch/bounds.h"

#include <algorithm>

#include "engine/batch/batch.h"
#include "engine/kernels/edge_key.h"
#include "sluice/train.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

uint64_t MostOfOne(const Degrees& degrees, int fanout) {
  return fanout == kAllNeighbours ? degrees.max : std::min<uint64_t>(degrees.max, fanout);
}

// The most edges that `destinations` distinct nodes can draw.
uint64_t MostEdges(const Degrees& degrees, uint64_t destinations, int fanout) {
  const uint64_t cap = MostOfOne(degrees, fanout);
  __uint128_t edges = 0;
  for (size_t bits = degrees.histogram.size(); bits-- > 0;) {
    const uint64_t nodes = std::min(destinations, degrees.histogram[bits]);
    edges += static_cast<__uint128_t>(nodes) * std::min(cap, (uint64_t{1} << bits) - 1);
    destinations -= nodes;
  }
  return static_cast<uint64_t>(std::min<__uint128_t>(edges, degrees.edges));
}

// The arrays that a hop keeps by destination.
uint64_t AdjacencyFootprint(const HopBound& hop) {
  return ChargeFor<uint32_t>(hop.destinations + 1) + ChargeFor<float>(hop.destinations) +
         ChargeFor<float>(hop.aggregation.has_edge_weights() ? hop.edges() : 0) +
         ChargeFor<uint64_t>(hop.aggregation.positions ? hop.edges() : 0) +
         ChargeFor<uint32_t>(hop.aggregation.relations > 0 ? hop.edges() : 0);
}

// The arrays in which a block lists its edges by relation.
uint64_t ByRelationFootprint(const HopBound& hop) {
  const uint64_t relations = hop.aggregation.relations;
  return relations == 0 ? 0 : ChargeFor<uint32_t>(relations + 2) + ChargeFor<EdgeRows>(hop.edges());
}

}  // namespace

HopBound::HopBound(const Degrees& degrees, uint64_t nodes, const HopSpec& spec)
    : destinations(nodes),
      drawn(MostEdges(degrees, nodes, spec.fanout)),
      most_drawn(MostOfOne(degrees, spec.fanout)),
      aggregation(spec.aggregation) {}

std::vector<HopBound> BoundHops(const Degrees& degrees, uint64_t seeds,
                                std::span<const HopSpec> specs) {
  const uint64_t most_destinations = EdgeKeys(degrees.nodes).max_destinations();
  std::vector<HopBound> hops;
  uint64_t destinations = seeds;  // They may repeat, so they can outnumber the nodes.
  for (const HopSpec& spec : specs) {
    const HopBound hop(degrees, destinations, spec);
    if (destinations > most_destinations || hop.keys() > UINT32_MAX) {
      Fail(ErrorKind::kUsage,
           "hop {} of a batch could have {} nodes and {} edges, and the limits are {} and 2^32; "
           "lower --batch-size or --fanout",
           hops.size() + 1, destinations, hop.drawn, most_destinations);
    }
    hops.push_back(hop);
    destinations = std::min(degrees.nodes, destinations + hop.drawn);
  }
  return hops;
}

uint64_t HopFootprint(const HopBound& hop) {
  const uint64_t scratch =
      (hop.drawn > 0 ? ChargeFor<uint64_t>(2 * hop.destinations) : 0) +
      (hop.aggregation.has_norms() || hop.aggregation.rule == Aggregation::Rule::kSelf
           ? ChargeFor<uint32_t>(hop.destinations)
           : 0);
  return scratch + ChargeFor<uint64_t>(hop.keys()) + AdjacencyFootprint(hop);
}

InnerHopsFootprint::InnerHopsFootprint(std::span<const HopBound> hops, uint64_t label_bytes) {
  const uint64_t seeds = hops.front().destinations;
  uint64_t blocks = Batch::BookkeepingBytes(hops.size() - 1) + ChargeFor<uint64_t>(seeds) +
                    ChargeFor<uint32_t>(seeds) + BufferManager::Charge(seeds * label_bytes);
  peak = blocks + (2 * ChargeFor<uint64_t>(seeds));
  for (size_t i = 0; i + 1 < hops.size(); ++i) {
    const HopBound& hop = hops[i];
    const uint64_t sources = hops[i + 1].destinations;
    blocks += ChargeFor<uint32_t>(sources + 1) + (2 * ChargeFor<uint32_t>(hop.keys())) +
              ChargeFor<uint32_t>(hop.edges()) + ChargeFor<uint32_t>(hop.destinations) +
              ByRelationFootprint(hop);
    peak = std::max(peak, blocks + ChargeFor<uint64_t>(hop.destinations) + HopFootprint(hop) +
                              ChargeFor<uint64_t>(sources));
    blocks += AdjacencyFootprint(hop);
  }
  kept = blocks + ChargeFor<uint64_t>(hops.back().destinations);
}

}  // namespace sluice

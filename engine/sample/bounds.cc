#include "engine/sample/bounds.h"

#include <algorithm>

#include "engine/kernels/edge_key.h"
#include "sluice/train.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

uint64_t Charge32(uint64_t count) { return BufferManager::Charge(count * sizeof(uint32_t)); }
uint64_t Charge64(uint64_t count) { return BufferManager::Charge(count * sizeof(uint64_t)); }

}  // namespace

uint64_t MostEdges(const Manifest& manifest, uint64_t destinations, int fanout) {
  const DatasetInfo& info = manifest.info;
  const uint64_t cap =
      fanout == kAllNeighbours ? info.max_degree : std::min<uint64_t>(info.max_degree, fanout);
  __uint128_t edges = 0;
  for (size_t bits = manifest.degree_histogram.size(); bits-- > 0;) {
    const uint64_t nodes = std::min(destinations, manifest.degree_histogram[bits]);
    edges += static_cast<__uint128_t>(nodes) * std::min(cap, (uint64_t{1} << bits) - 1);
    destinations -= nodes;
  }
  return static_cast<uint64_t>(std::min<__uint128_t>(edges, info.edges));
}

std::vector<HopBound> BoundHops(const Manifest& manifest, uint64_t seeds,
                                std::span<const int> fanout) {
  const uint64_t most_destinations = EdgeKeys(manifest.info.nodes).max_destinations();
  std::vector<HopBound> hops;
  uint64_t destinations = seeds;  // They may repeat, so they can outnumber the nodes.
  for (const int size : fanout) {
    const uint64_t edges = MostEdges(manifest, destinations, size);
    if (destinations > most_destinations || destinations + edges > UINT32_MAX) {
      Fail(ErrorKind::kUsage,
           "hop {} of a batch could have {} nodes and {} edges, and the limits are {} and 2^32; "
           "lower --batch-size or --fanout",
           hops.size() + 1, destinations, edges, most_destinations);
    }
    hops.push_back({.destinations = destinations, .edges = edges});
    destinations = std::min(manifest.info.nodes, destinations + edges);
  }
  return hops;
}

uint64_t HopFootprint(const HopBound& hop) {
  return Charge64(2 * hop.destinations) + Charge64(hop.edges + hop.destinations) +
         Charge32(hop.destinations);
}

InnerHopsFootprint::InnerHopsFootprint(std::span<const HopBound> hops) {
  const uint64_t seeds = hops.front().destinations;
  uint64_t blocks = Charge64(seeds) + (2 * Charge32(seeds));  // With the seeds and labels.
  peak = blocks + (2 * Charge64(seeds));
  for (size_t i = 0; i + 1 < hops.size(); ++i) {
    const HopBound& hop = hops[i];
    const uint64_t sources = hops[i + 1].destinations;
    blocks += Charge32(sources + 1) + Charge32(hop.edges + hop.destinations);
    peak =
        std::max(peak, blocks + Charge64(hop.destinations) + HopFootprint(hop) + Charge64(sources));
    blocks += Charge32(hop.destinations);
  }
  kept = blocks + Charge64(hops.back().destinations);
}

}  // namespace sluice

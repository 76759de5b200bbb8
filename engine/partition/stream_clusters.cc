#include "engine/partition/stream_clusters.h"

#include <bit>

#include "storage/sort/key_sort.h"

namespace sluice::partition {

Array<Member> LoneMembers(const Job& job, const Level& graph) {
  const WeightedGraph lists(job, graph);
  Array<Member> members = job.NewArray<Member>(graph.nodes);
  for (Node node = 0; node < graph.nodes; ++node) {
    members[node] = {node, static_cast<uint32_t>(lists.degree(node))};
  }
  return members;
}

uint64_t DealFootprint(const Sizes& sizes) {
  return sizes.PerNode<uint64_t>() + sizes.PerNode<Part>();
}

Array<Part> DealClusters(const Job& job, std::span<const uint64_t> weights) {
  const Array<uint64_t> keys = job.NewArray<uint64_t>(weights.size());
  size_t count = 0;
  for (Node cluster = 0; cluster < weights.size(); ++cluster) {
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(weights[cluster]));
    if (weights[cluster] > 0) keys[count++] = PairOf(~bits, cluster);
  }
  SortKeys(job.resources.pool, keys.span().first(count));
  Array<Part> parts = job.NewArray<Part>(weights.size(), 0);
  LightestPart lightest(std::vector<uint64_t>(job.sizes.parts, 0));
  for (const uint64_t key : keys.span().first(count)) {
    parts[Second(key)] = lightest.Take(weights[Second(key)]);
  }
  return parts;
}

}  // namespace sluice::partition

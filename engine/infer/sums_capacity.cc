#include "engine/infer/sums_capacity.h"

#include <algorithm>

#include "engine/kernels/edge_key.h"

namespace sluice {
namespace {

constexpr uint64_t kLeastNodes = 16;
constexpr uint64_t kLeastEdges = 1024;

}  // namespace

uint64_t SumsCapacity::LeastBytes(uint64_t step, const Cost& cost) {
  return cost(RoundUp(kLeastNodes, step), kLeastEdges);
}

SumsCapacity::SumsCapacity(const DatasetInfo& info, uint64_t node_step, const Cost& cost,
                           uint64_t bytes)
    : step(node_step) {
  const uint64_t least = RoundUp(kLeastNodes, step);
  const double degree = 1.05 * static_cast<double>(info.edges) / static_cast<double>(info.nodes);
  const auto usual_edges = [&](uint64_t count) {
    return std::min(static_cast<uint64_t>(static_cast<double>(count) * degree), info.edges);
  };
  // The fewest nodes get room for their edges before any node is added.
  const uint64_t least_edges =
      kLeastEdges + MostWithin(usual_edges(least - kLeastNodes), bytes,
                               [&](uint64_t more) { return cost(least, kLeastEdges + more); });
  const auto edges_for = [&](uint64_t more_nodes) { return least_edges + usual_edges(more_nodes); };
  const uint64_t more =
      MostWithin(std::min(info.nodes, EdgeKeys(info.nodes).max_destinations() - least), bytes,
                 [&](uint64_t count) { return cost(least + count, edges_for(count)); });
  nodes = RoundDown(least + more, step);
  edges = edges_for(more);
}

}  // namespace sluice

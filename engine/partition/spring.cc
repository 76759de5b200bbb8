#include "engine/partition/spring.h"

#include <numeric>

#include "engine/partition/stream_clusters.h"

namespace sluice::partition {
namespace {

// The largest share of a part's links at which a cluster may change.
constexpr double kVolumeShare = 0.1;
constexpr double kNodeShare = 1.05;  // The largest share of a part's nodes that a merge may make.

class Merger {
 public:
  Merger(const Job& job, const Level& graph, std::span<const Member> members)
      : job_(job),
        members_(members),
        richest_(job.NewArray(graph.nodes, kNone)),
        sizes_(job.NewArray<uint64_t>(graph.nodes, 0)) {
    FindRichestNeighbours(graph);
    parents_ = job.NewArray<Node>(graph.nodes);
    std::iota(parents_.begin(), parents_.end(), 0);
    for (const Member& member : members) ++sizes_[member.cluster];
  }

  // Merges the smallest clusters first. One that has grown since it was queued waits for its new
  // turn.
  void Merge() {
    const Array<Pair> heap = job_.NewArray<Pair>(members_.size());
    Pair* end = heap.begin();
    const auto push = [&](Node cluster) {
      *end++ = PairOf(sizes_[cluster], cluster);
      std::push_heap(heap.begin(), end, std::greater());
    };
    for (Node cluster = 0; cluster < members_.size(); ++cluster) {
      if (richest_[cluster] != kNone) push(cluster);
    }
    const double most = kNodeShare * static_cast<double>(members_.size()) / job_.sizes.parts;
    while (end != heap.begin()) {
      std::pop_heap(heap.begin(), end--, std::greater());
      const Node cluster = Second(*end);
      if (First(*end) != sizes_[cluster]) {
        push(cluster);
        continue;
      }
      const Node host = ClusterOf(richest_[cluster]);
      if (host == cluster || static_cast<double>(sizes_[cluster] + sizes_[host]) > most) continue;
      parents_[cluster] = host;
      sizes_[host] += std::exchange(sizes_[cluster], 0);
      KeepRicher(richest_[host], richest_[cluster]);
    }
  }

  std::span<const uint64_t> sizes() const { return sizes_.span(); }

  Node ClusterOf(Node node) {
    Node cluster = members_[node].cluster;
    while (parents_[cluster] != cluster) cluster = parents_[cluster] = parents_[parents_[cluster]];
    return cluster;
  }

 private:
  void KeepRicher(Node& kept, Node other) const {
    if (other == kNone) return;
    if (kept == kNone || members_[other].degree > members_[kept].degree) kept = other;
  }

  void FindRichestNeighbours(const Level& graph) {
    const Array<Node> of_node = job_.NewArray(graph.nodes, kNone);
    WeightedGraph(job_, graph).ForEach({}, members_, [&](Node node, List list, int) {
      list.ForEach([&](Node neighbour, uint32_t) { KeepRicher(of_node[node], neighbour); });
    });
    for (Node node = 0; node < graph.nodes; ++node) {
      KeepRicher(richest_[members_[node].cluster], of_node[node]);
    }
  }

  const Job& job_;
  std::span<const Member> members_;
  // The arrays below are indexed by cluster.
  Array<Node> richest_;  // The neighbour of any member that has the highest degree.
  Array<uint64_t> sizes_;
  Array<Node> parents_;
};

}  // namespace

Needs SpringNeeds(const Sizes& sizes) {
  const uint64_t merger = (2 * sizes.PerNode<Node>()) + sizes.PerNode<uint64_t>() +
                          std::max(WeightedGraph::Footprint(sizes), DealFootprint(sizes));
  Needs needs = ShuffleNeeds(sizes);
  needs.memory = sizes.PerNode<Member>() + std::max(needs.memory, merger);
  return needs;
}

void Spring(const Job& job, const Level& graph, std::span<Part> parts) {
  const Array<Member> members = LoneMembers(job, graph);
  const double most_volume = kVolumeShare * static_cast<double>(graph.links) / job.sizes.parts;
  ClusterEdges(
      job, *ShuffleEdges(job, graph), static_cast<uint64_t>(most_volume), members.span(),
      [](Node u, Node v, const auto& volumes) { return volumes[0] <= volumes[1] ? u : v; });
  Merger merger(job, graph, members.span());
  merger.Merge();
  const Array<Part> dealt = DealClusters(job, merger.sizes());
  for (Node node = 0; node < graph.nodes; ++node) parts[node] = dealt[merger.ClusterOf(node)];
}

}  // namespace sluice::partition

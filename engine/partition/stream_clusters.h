// Clustering in one pass over the edges, after Hollocou, Maudet, Bonald and Lelarge (2017), as
// SPRING and 2PS-L both begin.
#pragma once

#include <span>

#include "engine/partition/edge_stream.h"

namespace sluice::partition {

struct Member {
  Node cluster;  // The node's cluster. Clusters are named after nodes.
  uint32_t degree;
};

// The first clustering, with each node in a cluster of its own.
Array<Member> LoneMembers(const Job& job, const Level& graph);

// For each edge between two clusters of at most `most_volume`, moves one end to the other's
// cluster: `mover(u, v, volumes)` says which, or kNone. Returns each cluster's volume, the sum of
// its degrees.
template <typename Mover>
Array<uint64_t> ClusterEdges(const Job& job, const BlockFile& edges, uint64_t most_volume,
                             std::span<Member> members, const Mover& mover) {
  Array<uint64_t> volumes = job.NewArray<uint64_t>(members.size());
  for (Node node = 0; node < members.size(); ++node) volumes[node] = members[node].degree;
  ForEachEdge(job, edges, "clustering", members, [&](Node u, Node v) {
    const std::array<uint64_t, 2> both = {volumes[members[u].cluster], volumes[members[v].cluster]};
    if (members[u].cluster == members[v].cluster || std::max(both[0], both[1]) > most_volume)
      return;
    const Node node = mover(u, v, both);
    if (node == kNone) return;
    Member& member = members[node];
    volumes[member.cluster] -= member.degree;
    member.cluster = members[node == u ? v : u].cluster;
    volumes[member.cluster] += member.degree;
  });
  return volumes;
}

uint64_t DealFootprint(const Sizes& sizes);

// The part of each cluster: the heaviest go first, each to the lightest part.
Array<Part> DealClusters(const Job& job, std::span<const uint64_t> weights);

}  // namespace sluice::partition

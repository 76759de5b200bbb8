// The edges of a graph in random order, each once, as the streaming methods expect them.
#pragma once

#include <cstdint>
#include <memory>

#include "engine/partition/weighted_graph.h"

namespace sluice::partition {

// The two ends of an edge.
using Pair = uint64_t;

constexpr Pair PairOf(Node first, Node second) { return (Pair{first} << 32) | second; }
constexpr Node First(Pair pair) { return pair >> 32; }
constexpr Node Second(Pair pair) { return static_cast<Node>(pair); }

Needs ShuffleNeeds(const Sizes& sizes);

// A scratch file of pairs. `graph` is undirected.
std::unique_ptr<BlockFile> ShuffleEdges(const Job& job, const Level& graph);

// Calls visit(first, second) in order, having prefetched both ends' entries of `table`. `stage`
// names the pass in reports of progress, unless it is empty.
template <typename T, typename Visit>
void ForEachEdge(const Job& job, const BlockFile& edges, std::string_view stage, std::span<T> table,
                 const Visit& visit) {
  constexpr size_t kAhead = 16;
  job.scanner.Scan(edges, BlockSet({0, edges.bytes()}), [&](std::span<const Piece> pieces) {
    for (const Piece& piece : pieces) {
      const uint64_t end = std::min(piece.end(), edges.bytes());
      const std::span pairs(reinterpret_cast<const Pair*>(piece.bytes.data()),
                            (end - piece.offset) / sizeof(Pair));
      for (size_t i = 0; i < pairs.size(); ++i) {
        const Pair ahead = pairs[std::min(i + kAhead, pairs.size() - 1)];
        __builtin_prefetch(&table[First(ahead)]);
        __builtin_prefetch(&table[Second(ahead)]);
        visit(First(pairs[i]), Second(pairs[i]));
      }
      if (stage.empty()) continue;
      job.resources.monitor.Report(
          {stage, "edges", end / sizeof(Pair), edges.bytes() / sizeof(Pair)});
    }
  });
}

}  // namespace sluice::partition

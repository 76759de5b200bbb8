// The two sides of a bipartite graph, as its schema records them or its ids say: "src:ID",
// "dst:ID".
//
// Ids are numbered by length and then by their bytes, and a part keeps its nodes in that order. So
// the sides alternate in a few long runs of nodes, however large the graph is:
//
//   node  0      1      2      3      4       5
//   id    dst:1  dst:2  src:1  src:2  dst:10  src:10      runs start at 0, 0, 2, 4 and 5
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "storage/dataset/graph.h"

namespace sluice {

enum class Side : uint8_t { kSrc, kDst };

constexpr Side Opposite(Side side) { return side == Side::kSrc ? Side::kDst : Side::kSrc; }

// The side of each node. Thread-safe.
class Sides {
 public:
  // The memory that the sides of such a data set keep, at most.
  static uint64_t Footprint(const Graph& dataset);

  // Whether every id of `dataset` names a side.
  static bool AreInIds(const Resources& resources, const Graph& dataset);

  // The sides of `dataset`, or null unless it has nodes on two sides. Throws kInput if they could
  // not be recorded.
  static std::unique_ptr<Sides> Of(const Resources& resources, const Graph& dataset);

  Side SideOf(NodeId node) const { return static_cast<Side>(RunOf(node) % 2); }
  // The first node after `node` that is on the other side, or the number of nodes.
  NodeId EndOfRun(NodeId node) const { return starts_[RunOf(node) + 1]; }

  uint64_t size(Side side) const { return before_[static_cast<size_t>(side)].span().back(); }
  // Node `index` of the side's nodes in ascending order. Requires index < size(side).
  NodeId NodeAt(Side side, uint64_t index) const;

 private:
  size_t RunOf(NodeId node) const;

  // Each run's first node, and then the number of nodes. Even runs are kSrc's; run 0 may be empty.
  Array<NodeId> starts_;
  // For each side: how many of its nodes come before each of its runs, and then how many it has.
  std::array<Array<uint64_t>, 2> before_;
};

}  // namespace sluice

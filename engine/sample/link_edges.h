// The edges of a typed graph that would give links away.
//
// A link is stored in its own edge set and in that set's reverse. The user may have supplied a
// reverse too, so any table that runs the other way counts; within one type, only if neither has a
// reverse by name. If both ends have one type, an edge between them counts whichever way it runs.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/batch/batch_array.h"
#include "engine/sample/input_list.h"
#include "storage/sort/key_sort.h"

namespace sluice {

constexpr WideKey LinkKey(NodeId src, NodeId dst) { return (WideKey{src} << 64) | dst; }

class LinkEdges {
 public:
  // The most memory that the constructor takes, in bytes.
  static uint64_t Footprint(const Graph& graph, const InputList& list);

  // If the list's task is on links that have no times, this finds the edges of its valid and test
  // links, in one pass over their sets.
  LinkEdges(const Resources& resources, const Graph& graph, const InputList& list);

  // Whether a batch must drop the edges of its own links from that set. It need not if they are
  // events, since a link sees only the earlier ones.
  bool MustDrop(EdgeSetId set) const { return ways_[set].any() && drops_; }
  // Whether an edge of that set is between the ends of one of `links`, which are sorted LinkKeys.
  bool IsAmong(std::span<const WideKey> links, EdgeSetId set, NodeId src, NodeId dst) const;
  // The positions of the held-out links' edges in that set, ascending.
  std::span<const uint64_t> withheld(EdgeSetId set) const { return withheld_[set].span(); }

 private:
  // Which way round the edges of one set have the links.
  struct Ways {
    bool any() const { return forward || backward; }

    bool forward = false;
    bool backward = false;
  };

  static std::vector<Ways> WaysOf(const Graph& graph, const InputList& list);

  std::vector<Ways> ways_;
  bool drops_;
  std::vector<BatchArray<uint64_t>> withheld_;
};

}  // namespace sluice

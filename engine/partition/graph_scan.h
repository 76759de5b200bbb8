// One pass over the links of a graph, a window at a time.
//
// A window is some whole batches: as many as the room allows, or all if every array is resident.
// The pass holds the window's range of each array. If an array that is touched at neighbours is
// paged, the window's lists are read first, and the entries that they lead to are picked.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/partition/weighted_graph.h"

namespace sluice::partition {

class GraphScan {
 public:
  using Visitor = std::function<void(const Batch&)>;

  // The memory that picking takes in a window of `stretch` batches. See StepArrays.
  static uint64_t PickFootprint(const Sizes& sizes, const std::vector<uint32_t>& around,
                                bool by_label, uint64_t stretch);

  // `lists` has all the lists or none, and `spare` has room for a batch's longest.
  GraphScan(WeightedGraph& graph, std::span<const std::byte> lists, std::span<std::byte> spare,
            const Pass& pass, const Visitor& visit);

  void Run();

 private:
  uint64_t offset(Node node) const { return graph_.offsets()[node]; }
  Node LastNodeUpTo(Node begin, Node end, uint64_t link) const;
  Batch BatchOf(Node begin, Node end, const std::byte* lists, uint64_t first_link) const;

  void CutWindow(Range reach);
  void VisitWindow();
  void VisitLongList();
  void Read(const std::function<void(Range links, const std::byte* lists)>& take);
  void Visit(Range links, const std::byte* lists);
  void Pick(const Batch& window, uint64_t links, const std::optional<List>& piece);
  void PutBack();

  WeightedGraph& graph_;
  const Job& job_;
  Sizes sizes_;
  std::span<const std::byte> lists_;
  std::span<std::byte> spare_;
  const Pass& pass_;
  const Visitor& visit_;
  Uses held_;  // The arrays of which each window's range is held.
  bool picks_;
  uint64_t most_nodes_ = UINT32_MAX;  // The limits of a window.
  uint64_t most_links_ = UINT64_MAX;

  // The members below describe the window in hand.
  Node begin_ = 0;
  std::vector<Node> ends_;  // Where each of its batches ends.
  uint64_t wanted_ = 0;     // About how many of its nodes are wanted.
  Node next_ = 0;           // The first wanted node that has not been visited.
  std::optional<Selection> neighbours_;
  std::optional<Selection> labels_;
};

}  // namespace sluice::partition

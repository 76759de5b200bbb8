// Moving nodes out of the parts that hold too much, those that cost the least cut first.
#pragma once

#include <optional>
#include <vector>

#include "engine/partition/tally.h"
#include "engine/partition/weighted_graph.h"
#include "storage/sort/external_sorter.h"

namespace sluice::partition {

class Rebalancer {
 public:
  // The memory beside its one NodeMarks, which the caller counts among the step's arrays.
  static uint64_t Footprint(const Sizes& sizes);

  // The arguments outlive the rebalancer.
  Rebalancer(const Job& job, WeightedGraph& graph, Assignment& assignment);

  // Tries the nodes in `likely` before the others, and adds those that it moves to `moved`. It
  // always succeeds if only nodes are balanced and each weighs 1. Otherwise it does what it can
  // in `rounds`, at least 1, of up to two passes.
  void Run(const NodeMarks& likely, int rounds, NodeMarks& moved);

 private:
  // What a move may do to the part that receives it.
  enum class Rule { kStayWithin, kLowerTheOverload };

  bool Round(const NodeMarks* among, Rule rule, NodeMarks& moved);
  void ListOffers(ExternalSorter<uint64_t>& sorter);
  std::optional<Part> PartFor(uint64_t offer, Rule rule, bool only_as_offered);
  uint64_t Offer(Node node, List list, PartTally& tally) const;
  float Relief(Node node) const;
  bool Allows(Rule rule, Node node, Part to) const;
  std::optional<Part> AnyPartFor(Rule rule, Node node);

  const Job& job_;
  WeightedGraph& graph_;
  Assignment& assignment_;
  std::vector<PartTally> tallies_;
  NodeMarks offered_;
  Array<uint64_t> offers_;  // The offers of one batch, by node.
  std::vector<Part> open_;  // Parts that may have room.
  size_t next_open_ = 0;
};

struct Rebalanced {
  Saved parts;
  bool within = false;  // Whether every constraint is met. That on nodes always is.
};

// The memory and the scratch space of each of the two below, in bytes.
uint64_t RebalanceFootprint(const Sizes& sizes);
uint64_t RebalanceScratch(const Sizes& sizes);

// Rebalances without refining, and only if there is need.
Rebalanced Rebalance(const Job& job, const Level& level, Saved given);

// Gives each empty part a node from a part that can spare one.
Saved FillEmptyParts(const Job& job, Saved given);

}  // namespace sluice::partition

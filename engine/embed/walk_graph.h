#pragma once

#include <memory>

#include "engine/embed/recipe.h"

namespace sluice {

// What walks and negatives are drawn from. All of it is on disk.
struct WalkGraph {
  // An edge's alias: the chance of taking its own node, out of 2^24, above the other node.
  static constexpr int kChanceShift = 40;
  static constexpr NodeId kNowhere = (NodeId{1} << kChanceShift) - 1;

  static uint64_t LeastMemory(const Recipe& recipe, const DatasetInfo& info);
  static uint64_t ScratchBytes(const Recipe& recipe, const Graph& dataset);

  WalkGraph(const Resources& resources, const Recipe& recipe, const Graph& stored);

  Graph dataset;  // Walks go from `src` to `dst`, so a directed graph has its edges turned round.
  std::unique_ptr<BlockFile> aliases;     // An alias for each edge, if edges have weights.
  std::unique_ptr<BlockFile> popularity;  // A float for each node: its degree to the power 0.75.
  double total_popularity = 0;
  // For LINE, a double for each node: the weight out of it and the nodes before it.
  std::unique_ptr<BlockFile> reached;
  double total_weight = 0;
};

}  // namespace sluice

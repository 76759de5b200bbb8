// Lowering the cut of an assignment by passes over the graph.
#pragma once

#include <compare>
#include <span>

#include "engine/partition/weighted_graph.h"

namespace sluice::partition {

// How good an assignment is. Less is better.
struct Score {
  double overload = 0;
  int64_t cut = 0;  // The weight of the links between parts.

  auto operator<=>(const Score&) const = default;
};

uint64_t RefineFootprint(const Sizes& sizes);

// Refines `parts`. It balances them if it can, and never makes their score worse.
Score Refine(const Job& job, WeightedGraph& graph, std::span<Part> parts);

}  // namespace sluice::partition

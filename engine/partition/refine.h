// Lowering the cut of an assignment by passes over the graph.
#pragma once

#include <compare>

#include "engine/partition/weighted_graph.h"

namespace sluice::partition {

// How good an assignment is. Less is better.
struct Score {
  double overload = 0;
  int64_t cut = 0;  // The weight of the links between parts.

  auto operator<=>(const Score&) const = default;
};

struct Refined {
  Saved parts;
  Score score;
};

uint64_t RefineFootprint(const Sizes& sizes);

// Refines the assignment `parts`. It balances it if it can, and never makes its score worse.
Refined Refine(const Job& job, const Level& level, Saved parts);

}  // namespace sluice::partition

#pragma once

#include <span>
#include <vector>

#include "engine/kernels/aggregation.h"

namespace sluice {

struct HopSpec {
  int fanout = 0;  // The most neighbours to sample for a node, or kAllNeighbours.
  Aggregation aggregation;
};

// The hops to sample, from the seeds outwards. The last is aggregated as its rows are read, and its
// edges are then dropped. That does not suit attention, edge positions, relations or learned
// inputs, which `take_rows`: they get one more hop, which only fetches.
inline std::vector<HopSpec> HopsFor(const Aggregation& aggregation, std::span<const int> fanout,
                                    bool take_rows = false) {
  std::vector<HopSpec> hops;
  for (const int size : fanout) {
    hops.push_back({aggregation.rule == Aggregation::Rule::kSelf ? 0 : size, aggregation});
  }
  if (take_rows || aggregation.positions || aggregation.relations > 0 ||
      aggregation.rule == Aggregation::Rule::kAttention) {
    hops.push_back({0, {.rule = Aggregation::Rule::kSelf, .roots = false}});
  }
  return hops;
}

}  // namespace sluice

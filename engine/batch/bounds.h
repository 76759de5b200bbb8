// The most that a batch can hold, from the degrees alone. Plans rest on these, which is why a job
// that starts never runs out of budget.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/batch/hop_spec.h"
#include "storage/dataset/graph.h"

namespace sluice {

struct HopBound {
  // The bound of a hop that has `nodes` distinct destinations.
  HopBound(const Degrees& degrees, uint64_t nodes, const HopSpec& spec);

  uint64_t edges() const { return drawn + (aggregation.own_edge() ? destinations : 0); }
  uint64_t keys() const { return edges() + (aggregation.roots ? destinations : 0); }

  uint64_t destinations;
  uint64_t drawn;       // Sampled neighbours, over all destinations.
  uint64_t most_drawn;  // Sampled neighbours of any one destination.
  Aggregation aggregation;
};

// The bound of each hop, from the seeds outwards. Throws kUsage if a batch could outgrow its 32-bit
// indices.
std::vector<HopBound> BoundHops(const Degrees& degrees, uint64_t seeds,
                                std::span<const HopSpec> specs);

// The budget that sampling one hop takes for one batch: its arrays, and scratch space.
uint64_t HopFootprint(const HopBound& hop);

// The budget that one batch takes for its seeds and for every hop but the last.
struct InnerHopsFootprint {
  InnerHopsFootprint(std::span<const HopBound> hops, uint64_t label_bytes);

  uint64_t kept = 0;  // Bytes that the batch holds once it is ready for its last hop.
  uint64_t peak = 0;  // The most bytes that it holds on the way there.
};

}  // namespace sluice

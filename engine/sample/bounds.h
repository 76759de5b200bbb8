// The most that a batch can hold, from the manifest alone. Plans rest on these, which is why a job
// that starts never runs out of budget.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "storage/format/manifest.h"

namespace sluice {

struct HopBound {
  uint64_t destinations = 0;
  uint64_t edges = 0;
};

// The most edges that `destinations` distinct nodes can draw.
uint64_t MostEdges(const Manifest& manifest, uint64_t destinations, int fanout);

// From the seeds outwards. Throws kUsage if a batch could outgrow the 32-bit indices within it.
std::vector<HopBound> BoundHops(const Manifest& manifest, uint64_t seeds,
                                std::span<const int> fanout);

// The budget that sampling one hop takes for one batch: its keys and scales, and scratch space.
uint64_t HopFootprint(const HopBound& hop);

struct InnerHopsFootprint {
  explicit InnerHopsFootprint(std::span<const HopBound> hops);

  uint64_t kept = 0;  // By a batch that is ready for its last hop.
  uint64_t peak = 0;  // On the way there.
};

}  // namespace sluice

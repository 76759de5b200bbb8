#include "engine/rows/window_plan.h"

namespace sluice {

BatchCost::BatchCost(uint64_t inner_bytes, const HopBound& hop, const WindowPlan& plan)
    : inner(inner_bytes),
      last_hop(HopFootprint(hop) + plan.extra_bytes),
      sums(plan.passes ? BufferManager::Charge(hop.destinations * plan.input.row_bytes()) : 0) {
  // The normalisers come with the last hop, but stay with the sums.
  const uint64_t normalisers = ChargeFor<float>(hop.destinations);
  last_hop -= normalisers;
  inner += normalisers;
  if (!plan.passes) return;
  // Sorting by source takes a copy of the keys if the device needs them as they are, and a copy of
  // the weights.
  if (plan.pulls) last_hop += ChargeFor<uint64_t>(hop.keys());
  if (hop.aggregation.has_edge_weights()) last_hop += ChargeFor<float>(hop.keys()) + normalisers;
}

}  // namespace sluice

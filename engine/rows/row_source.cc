#include "engine/rows/row_source.h"

#include "storage/base/fail.h"

namespace sluice {

HopBound RowContext::LastHopOf(const Batch& batch) const {
  return {graph.edges().degrees, batch.frontier.empty() ? plan.frontier : batch.frontier.size(),
          last_hop};
}

BatchCost RowContext::CostOf(const Batch& batch) const {
  const BatchCost cost(batch.frontier.empty() ? plan.inner_bytes : batch.Charge(), LastHopOf(batch),
                       plan);
  if (cost.total() > plan.batch_bytes) {
    Fail(ErrorKind::kDamaged, "{}: has larger degrees than its manifest says; import it again",
         graph.folder().string());
  }
  return cost;
}

}  // namespace sluice

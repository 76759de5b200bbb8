#include "engine/rows/pass_source.h"

#include <algorithm>

#include "engine/rows/last_hop.h"
#include "engine/rows/scan_profile.h"

namespace sluice {

// A window that takes all the memory needs the fewest passes, but its pass cannot start until the
// last window is consumed, and the processor idles whenever the pass waits for the disk. A smaller
// one starts while compute still has batches. With P the seconds of a full window's pass, I the
// part spent waiting, and C the compute on its batches, a window of share s takes the longer of
//
//   P + (2s - 1) C    (its pass, and the compute that cannot overlap it)   and
//   s (P - I + C)     (all its work, if the processor never idles).
//
// For each batch, the first falls as s falls only if C > P, and the two meet at the share below.
double PassSource::Share() const {
  const double compute = context().sink.queue.compute_seconds();
  const double slack = (compute * static_cast<double>(first_.batches)) - first_.seconds;
  return slack <= 0 ? 1 : std::max(0.5, slack / (slack + first_.wait_seconds));
}

void PassSource::Gather(std::span<Batch> window) {
  const RowContext& rows = context();
  const ScanTimer sorting(rows.scanner);
  // A device that is to add the other rows needs the batches' own keys as they are.
  std::vector<SortedEdges> copies;
  if (rows.plan.pulls) {
    copies =
        CopyBySource(rows.scanner, rows.graph, rows.last_hop, window, rows.plan.first_kept_row);
  } else {
    SortBySource(rows.scanner, rows.graph, rows.last_hop, window);
  }
  sorting.AddTo(rows.sink.profile, kSamplingStage);

  AllocateSums(window);
  std::vector<RowRequest> requests = RequestsFor(window);
  for (size_t i = 0; i < copies.size(); ++i)
    requests[i] = RequestFor(copies[i].keys, copies[i].edge_weights, requests[i].into);
  const ScanTimer pass(rows.scanner);
  AggregateRows(rows.scanner, rows.column, rows.edge_keys(), requests, rows.sink.profile);
  if (first_.batches == 0) first_ = {pass.Seconds(), pass.WaitSeconds(), window.size()};
}

}  // namespace sluice

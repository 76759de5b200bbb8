#include "engine/rows/pass_source.h"

#include "engine/rows/last_hop.h"
#include "engine/rows/scan_profile.h"

namespace sluice {

PassSource::PassSource(RowContext rows, bool first_of_several)
    : WindowSource(std::move(rows)), caching_(context().scanner.caching()) {
  if (first_of_several) context().scanner.set_caching(Caching::kNever);
}

double PassSource::Share() const { return times_.Share(context().sink.queue.compute_seconds()); }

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
  rows.scanner.set_caching(caching_);
  std::vector<RowRequest> requests = RequestsFor(window);
  for (size_t i = 0; i < copies.size(); ++i)
    requests[i] = RequestFor(copies[i].keys, copies[i].edge_weights, requests[i].into);
  const ScanTimer pass(rows.scanner);
  AggregateRows(rows.scanner, rows.column, rows.edge_keys(), requests, rows.sink.profile);
  times_.Add(pass.Seconds(), pass.WaitSeconds(), window.size());
}

}  // namespace sluice

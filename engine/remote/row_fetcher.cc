#include "engine/remote/row_fetcher.h"

#include "engine/remote/fetch_call.h"
#include "engine/rows/last_hop.h"
#include "engine/rows/scan_profile.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr uint64_t kMostInSum = 25'000;

// Ids that are close together take a byte or two each.
uint64_t RequestBytes(const FetchPlan& plan) {
  return plan.fetch == Fetch::kRows ? plan.most_nodes * 4
                                    : std::max(KiB(512), plan.most_nodes * 16);
}

}  // namespace

uint64_t FetchPlan::Footprint() const {
  return BufferManager::Charge(RequestBytes(*this)) + BufferManager::Charge(kAnswerBlockBytes) +
         (fetch == Fetch::kRows ? FetchRowsFootprint(most_nodes) : 0);
}

void FetchPlan::CheckDegree(uint64_t most_neighbours) const {
  if (fetch == Fetch::kRows || most_neighbours <= kMostInSum) return;
  Fail(ErrorKind::kUsage,
       "--fetch sums adds at most {} neighbours of a node, and one may have {}; lower the last "
       "--fanout, or use --fetch rows",
       kMostInSum, most_neighbours);
}

// The copy of the keys that finds their norms, and later each key's shard.
uint64_t FetchPlan::ExtraBytes(const HopBound& last_hop) const {
  if (fetch == Fetch::kRows) return 0;
  return BufferManager::Charge(
      last_hop.keys() * (last_hop.aggregation.has_norms() ? sizeof(uint64_t) : sizeof(uint16_t)));
}

void RowFetcher::Fill(std::span<const Batch> batches, const std::optional<PartChoice>& part,
                      const std::stop_token& stop) {
  BufferManager& memory = context_.resources.memory;
  const Buffer request = memory.Allocate(RequestBytes(context_.plan), "a request");
  const Buffer block = memory.Allocate(kAnswerBlockBytes, "a server's answer");
  const FetchCall fetch{context_,
                        links_,
                        {.sums = sums(),
                         .narrow = batches.front().input().sums.narrow,
                         .weighted = sums() && !batches.front().input().edge_weights.empty(),
                         .part = part},
                        request.span(),
                        block.span(),
                        stop};
  sums() ? FetchSums(fetch, batches) : FetchRows(fetch, RequestsFor(batches));
}

void FetchSource::Gather(std::span<Batch> window) {
  const RowContext& rows = context();
  Profile& profile = rows.sink.profile;
  const ScanTimer sorting(rows.scanner);
  (fetcher_.sums() ? ApplyNorms : SortBySource)(rows.scanner, rows.graph, rows.last_hop, window);
  sorting.AddTo(profile, kSamplingStage);
  AllocateSums(window);
  const ScanTimer fetching(rows.scanner);
  fetcher_.Fill(window, {}, rows.sink.stop);
  fetching.AddTo(profile, kGatherStage);
  ++profile.windows;
}

}  // namespace sluice

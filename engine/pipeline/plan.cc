// A window costs one pass over the features, so a data set that does not fit is read least when all
// spare memory goes to the window: a byte there saves a share of every pass, while a byte of cache
// saves one byte of each. The cache gets what the window turns out not to need. A data set that
// fits is kept whole, and then the window only has to be large enough to keep the threads busy.
#include "engine/pipeline/plan.h"

#include <fmt/format.h>

#include <algorithm>

namespace sluice {
namespace {

constexpr uint64_t kBookkeepingBytes = KiB(2);  // For one batch's vectors and queue entries.
constexpr uint64_t kLookaheadShare = 24;        // Of the spare memory.

// The working memory that leaves room to cache the whole data set; 0 if none does.
uint64_t RoomBesideDataset(const BufferManager& memory, const StoredDataset& dataset) {
  uint64_t bytes = 0;
  for (const auto& [name, record] : dataset.manifest().files) {
    const uint64_t padded = RoundUp(record.bytes, kBlockBytes);
    bytes += RoundDown(padded, kChunkBytes) + BufferManager::Charge(padded % kChunkBytes);
  }
  return memory.AvailableBesideCache(bytes);
}

}  // namespace

BatchCost::BatchCost(uint64_t inner_bytes, const HopBound& hop, uint32_t feature_dim,
                     Accumulators::Roots roots)
    : inner(inner_bytes + kBookkeepingBytes),
      last_hop(HopFootprint(hop)),
      rows(BufferManager::Charge(hop.destinations * Accumulators::RowBytes(feature_dim, roots))) {
  // The scales come with the last hop but stay with the rows.
  const uint64_t scales = BufferManager::Charge(hop.destinations * sizeof(float));
  last_hop -= scales;
  inner += scales;
}

LoaderPlan PlanLoader(const Resources& resources, const StoredDataset& dataset,
                      const SampledJob& job) {
  const BufferManager& memory = resources.memory;
  LoaderPlan plan;
  if (job.precision == Precision::kBf16) plan.roots = Accumulators::Roots::kBf16;
  const InnerHopsFootprint inner(job.hops);
  const uint64_t lookahead_bytes = inner.peak + kBookkeepingBytes;
  const uint64_t batch_bytes =
      BatchCost(inner.kept, job.hops.back(), dataset.info().feature_dim, plan.roots).total();
  const auto smallest = ScanShape::Smallest(
      std::max(dataset.largest_file_bytes(), job.seed_file_bytes), resources.io);
  const uint64_t least = job.compute_bytes + smallest.Footprint() + lookahead_bytes + batch_bytes;
  memory.Require(least, "one batch",
                 fmt::format(" or lower --batch-size (now {}) or --fanout", job.batch_size));

  const uint64_t beside_dataset = RoomBesideDataset(memory, dataset);
  const bool fits = beside_dataset >= least;
  uint64_t spare = (fits ? beside_dataset : memory.available()) - least;
  plan.scan = smallest.Grown(spare, dataset.info().bytes);
  spare -= plan.scan.Footprint() - smallest.Footprint();
  plan.lookahead =
      std::min({1 + (spare / kLookaheadShare / lookahead_bytes), job.batches, kMaxWindowBatches});
  spare -= (plan.lookahead - 1) * lookahead_bytes;
  plan.window_bytes = batch_bytes + spare;
  if (fits) {
    const uint64_t enough = 4 * std::max(resources.pool.threads(), 4) * batch_bytes;
    plan.window_bytes = std::min(plan.window_bytes, std::max(enough, MiB(64)));
  }

  const uint64_t window =
      std::min({plan.window_bytes / batch_bytes, job.batches, kMaxWindowBatches});
  if (job.repeats || window < job.batches) plan.caching = fits ? Caching::kAll : Caching::kDense;
  plan.summary = {.minimum_memory = memory.BudgetFor(least),
                  .batches = job.batches,
                  .batch_bytes = batch_bytes,
                  .window_batches = window,
                  .passes = CeilDiv(job.batches, window),
                  .dataset_fits = fits};
  return plan;
}

}  // namespace sluice

// If the features fit, they are read once and kept, and a window only shares scans of the topology.
//
// Otherwise a window costs one pass over them, and the job reads least when all spare memory goes
// to the window: a byte there saves a share of every pass, while a byte of cache saves one byte of
// each. The cache gets what the window turns out not to need.
#include "engine/pipeline/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/pipeline/resident_rows.h"

namespace sluice {
namespace {

constexpr uint64_t kBookkeepingBytes = KiB(2);  // For one batch's vectors and queue entries.
// Keeping the features is a loss if it leaves the topology to be scanned for fewer batches than
// this.
constexpr uint64_t kLeastResidentWindow = 16;

// What caching every file but the features takes.
uint64_t TopologyCharge(const StoredDataset& dataset) {
  uint64_t bytes = 0;
  for (const auto& [name, record] : dataset.manifest().files) {
    if (name == kFeaturesFile) continue;
    const uint64_t padded = RoundUp(record.bytes, kBlockBytes);
    bytes += RoundDown(padded, kChunkBytes) + BufferManager::Charge(padded % kChunkBytes);
  }
  return bytes;
}

// Whether fetching each wanted row's block would, over the whole job, read the file once anyway.
bool WantsMostRows(const SampledJob& job, const RowTable& features) {
  const HopBound& hop = job.hops.back();
  const double rows = static_cast<double>(job.epochs) * static_cast<double>(job.batches) *
                      static_cast<double>(hop.destinations + hop.edges);
  return rows * static_cast<double>(std::max(kBlockBytes, features.row_bytes())) >=
         static_cast<double>(features.file->bytes());
}

// Two groups share `bytes`, and each reads its weight divided by its share. The total is least when
// the shares go by the square roots of the weights. Returns the first share.
uint64_t FirstShare(uint64_t bytes, double first_weight, double second_weight) {
  return static_cast<uint64_t>(static_cast<double>(bytes) /
                               (1 + std::sqrt(second_weight / first_weight)));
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
  const RowTable features = RowTable::FeaturesOf(dataset);
  LoaderPlan plan;
  if (job.precision == Precision::kBf16) plan.roots = Accumulators::Roots::kBf16;
  const InnerHopsFootprint inner(job.hops);
  const uint64_t lookahead_bytes = inner.peak + kBookkeepingBytes;
  const BatchCost batch(inner.kept, job.hops.back(), features.dim, plan.roots);
  const auto smallest = ScanShape::Smallest(
      std::max(dataset.largest_file_bytes(), job.seed_file_bytes), resources.io);
  const uint64_t least = job.compute_bytes + smallest.Footprint() + lookahead_bytes + batch.total();
  memory.Require(least, "one batch",
                 fmt::format(" or lower --batch-size (now {}) or --fanout", job.batch_size));

  const uint64_t with_features = least + ResidentRows::Footprint(features, plan.roots);
  const uint64_t beside_topology = memory.AvailableBesideCache(TopologyCharge(dataset));
  const uint64_t sampled_bytes = batch.total() - batch.rows;
  const uint64_t least_window = (std::min(job.batches, kLeastResidentWindow) - 1) * sampled_bytes;
  const bool worth_keeping = WantsMostRows(job, features);
  const bool fits = worth_keeping && beside_topology >= with_features;
  plan.resident = fits || (worth_keeping && memory.available() >= with_features + least_window);
  const uint64_t queued_bytes = plan.resident ? sampled_bytes : batch.total();

  uint64_t spare =
      (fits ? beside_topology : memory.available()) - (plan.resident ? with_features : least);
  plan.scan = smallest.Grown(spare, dataset.info().bytes);
  spare -= plan.scan.Footprint() - smallest.Footprint();
  const auto topology = static_cast<double>(TopologyCharge(dataset));
  const double pass = topology + static_cast<double>(plan.resident ? 0 : features.file->bytes());
  const uint64_t for_lookahead = FirstShare(spare, topology * static_cast<double>(lookahead_bytes),
                                            pass * static_cast<double>(queued_bytes));
  plan.lookahead =
      std::min({1 + (for_lookahead / lookahead_bytes), job.batches, kMaxWindowBatches});
  spare -= (plan.lookahead - 1) * lookahead_bytes;
  plan.window_bytes = queued_bytes + spare;
  if (fits) {
    // Nothing is read twice, so the window only has to keep the threads busy.
    const uint64_t enough = 4 * std::max(resources.pool.threads(), 4) * queued_bytes;
    plan.window_bytes = std::min(plan.window_bytes, enough);
  }

  const uint64_t window =
      std::min({plan.window_bytes / queued_bytes, job.batches, kMaxWindowBatches});
  if (job.epochs > 1 || window < job.batches) plan.caching = Caching::kDense;
  if (fits) plan.caching = Caching::kAll;
  plan.summary = {.minimum_memory = memory.BudgetFor(least),
                  .batches = job.batches,
                  .batch_bytes = batch.total(),
                  .window_batches = window,
                  .passes = plan.resident ? 0 : CeilDiv(job.batches, window),
                  .features_fit = plan.resident,
                  .dataset_fits = fits};
  return plan;
}

}  // namespace sluice

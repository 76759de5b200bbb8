// If the features fit, they are read once and kept, and a window only shares scans of the topology.
// A device with a budget of its own keeps as many of the last rows as fit, and passes end there.
//
// Otherwise a window costs one pass over them, and the job reads least when all spare memory goes
// to the window: a byte there saves a share of every pass, while a byte of cache saves one byte of
// each. The cache gets what the window turns out not to need.
#include "engine/pipeline/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "engine/pipeline/kept_rows.h"
#include "engine/sample/norms.h"

namespace sluice {
namespace {

constexpr uint64_t kBookkeepingBytes = KiB(2);  // For one batch's vectors and queue entries.
// Keeping the features is a loss if it leaves the topology to be scanned for fewer batches than
// this.
constexpr uint64_t kLeastResidentWindow = 16;

// A device that could keep less than this share of the rows keeps none.
constexpr uint64_t kLeastKeptShare = 16;

uint64_t CacheCharge(uint64_t file_bytes) {
  const uint64_t padded = RoundUp(file_bytes, kBlockBytes);
  return RoundDown(padded, kChunkBytes) + BufferManager::Charge(padded % kChunkBytes);
}

// What caching every file that sampling may read takes.
uint64_t TopologyCharge(const StoredDataset& dataset, const Gathering& gathering) {
  uint64_t bytes = CacheCharge(NormsBytes(dataset.info(), gathering));
  for (const auto& [name, record] : dataset.manifest().files) {
    if (name != kFeaturesFile && name != kHaloFeaturesFile) bytes += CacheCharge(record.bytes);
  }
  return bytes;
}

// Whether fetching each wanted row's block would, over the whole job, read the file once anyway.
bool WantsMostRows(const SampledJob& job, const RowTable& features) {
  const HopBound& hop = job.hops.back();
  const double rows = static_cast<double>(job.epochs) * static_cast<double>(job.batches) *
                      static_cast<double>(hop.destinations + hop.drawn);
  return rows * static_cast<double>(std::max(kBlockBytes, features.row_bytes())) >=
         static_cast<double>(features.file->bytes());
}

// Two groups share `bytes`, and each reads its weight divided by its share. The total is least when
// the shares go by the square roots of the weights. Returns the first share.
uint64_t FirstShare(uint64_t bytes, double first_weight, double second_weight) {
  return static_cast<uint64_t>(static_cast<double>(bytes) /
                               (1 + std::sqrt(second_weight / first_weight)));
}

uint64_t InputBytes(const HopBound& hop, const Accumulators& input) {
  return BufferManager::Charge(hop.destinations * input.row_bytes());
}

ScanShape SmallestScan(const Resources& resources, const StoredDataset& dataset,
                       const SampledJob& job) {
  return ScanShape::Smallest(std::max(dataset.largest_file_bytes(), job.seed_file_bytes),
                             resources.io);
}

BatchCost MostCost(const StoredDataset& dataset, const SampledJob& job, const LoaderPlan& plan) {
  return {InnerHopsFootprint(job.hops, LabelBytes(dataset.info())).kept, job.hops.back(), plan};
}

uint64_t LookaheadBytes(const StoredDataset& dataset, const SampledJob& job) {
  return InnerHopsFootprint(job.hops, LabelBytes(dataset.info())).peak + kBookkeepingBytes;
}

}  // namespace

BatchCost::BatchCost(uint64_t inner_bytes, const HopBound& hop, const LoaderPlan& plan)
    : inner(inner_bytes + kBookkeepingBytes),
      last_hop(HopFootprint(hop)),
      rows(plan.passes ? InputBytes(hop, plan.input) : 0) {
  // The scales come with the last hop but stay with the rows.
  const uint64_t scales = BufferManager::Charge(hop.destinations * sizeof(float));
  last_hop -= scales;
  inner += scales;
  if (!plan.passes) return;
  if (plan.pulls) last_hop += BufferManager::Charge(hop.keys() * sizeof(uint64_t));
  if (hop.gathering.has_factors())
    last_hop += BufferManager::Charge(hop.keys() * sizeof(float)) + scales;
}

bool SharesBudget(const Device& device, const Resources& resources) {
  return &device.memory() == &resources.memory;
}

LeastMemory::LeastMemory(const Resources& resources, const StoredDataset& dataset,
                         DeviceSpan devices, const SampledJob& job) {
  const Device& first = *devices.front();
  const bool paged = job.features == SampledJob::Features::kPaged;
  const BatchCost sampled = MostCost(dataset, job, {.input = job.input, .passes = false});
  const uint64_t input = InputBytes(job.hops.back(), job.input);
  uint64_t batch = MostCost(dataset, job, {.input = job.input, .passes = !paged}).total();
  device = job.device_bytes;
  if (!first.on_host()) {
    // The next batch is uploaded while one is in use. Each is one buffer, beside its input.
    device += 2 * (BufferManager::Charge(sampled.total() + KiB(32)) + input);
  } else if (paged || !SharesBudget(first, resources)) {
    device += input;
  }
  if (SharesBudget(first, resources)) batch += device;
  host = job.host_bytes + (job.loaders * (SmallestScan(resources, dataset, job).Footprint() +
                                          LookaheadBytes(dataset, job) +
                                          (devices.size() * (batch + Uploader::Footprint(first)))));
}

LoaderPlan PlanLoader(const Resources& resources, const StoredDataset& dataset, DeviceSpan devices,
                      const SampledJob& job) {
  const BufferManager& memory = resources.memory;
  const RowTable features = RowTable::FeaturesOf(dataset);
  const uint64_t nodes = dataset.info().nodes;
  const Gathering& gathering = job.hops.back().gathering;
  const bool shared = SharesBudget(*devices.front(), resources);
  const LeastMemory least(resources, dataset, devices, job);
  const std::string remedy =
      fmt::format(" or lower --batch-size (now {}) or --fanout", job.batch_size);
  uint64_t device_room = UINT64_MAX;
  for (size_t i = 0; !shared && i < devices.size(); ++i) {
    devices[i]->memory().Require(least.device, "one batch", remedy);
    device_room = std::min(device_room, devices[i]->memory().available() - least.device);
  }
  memory.Require(least.host, "one batch", remedy);

  LoaderPlan plan{.input = job.input, .first_kept_row = nodes, .group = devices.size()};
  const auto keep_from = [&](uint64_t row) {
    plan.first_kept_row = row;
    plan.passes = row > 0;
    plan.pulls = row < nodes;
  };
  const BatchCost passed = MostCost(dataset, job, plan);
  const uint64_t topology = TopologyCharge(dataset, gathering);
  const RowKeeper keeper(features, job.input, gathering.has_norms());
  const bool worth_keeping =
      job.features == SampledJob::Features::kCheapest && WantsMostRows(job, features);
  uint64_t fixed = least.host;
  if (job.features == SampledJob::Features::kPaged) {
    keep_from(0);
  } else if (worth_keeping && shared) {
    const uint64_t with_features = fixed + keeper.Footprint(nodes);
    const uint64_t least_window =
        (std::min(job.batches, kLeastResidentWindow) - 1) * (passed.total() - passed.rows);
    if (memory.AvailableBesideCache(topology) >= with_features ||
        memory.available() >= with_features + least_window) {
      keep_from(0);
      fixed = with_features;
    }
  } else if (worth_keeping) {
    const uint64_t kept = std::min(nodes, keeper.MostRowsWithin(device_room));
    keep_from(nodes - kept);
    const uint64_t more =
        kept == nodes ? 0 : plan.group * (MostCost(dataset, job, plan).total() - passed.total());
    if (kept * kLeastKeptShare < nodes || fixed + more > memory.available()) {
      keep_from(nodes);
    } else {
      fixed += more;
    }
  }

  const uint64_t passed_bytes = plan.first_kept_row * features.row_bytes();
  const uint64_t beside_cache = memory.AvailableBesideCache(topology + CacheCharge(passed_bytes));
  const bool fits = beside_cache >= fixed && WantsMostRows(job, features) &&
                    job.features != SampledJob::Features::kPassed;
  uint64_t spare = ((fits ? beside_cache : memory.available()) - fixed) / job.loaders;
  const ScanShape smallest = SmallestScan(resources, dataset, job);
  plan.scan = smallest.Grown(spare, dataset.info().bytes);
  spare -= plan.scan.Footprint() - smallest.Footprint();
  plan.most_claimed = MostCost(dataset, job, plan).total();
  const uint64_t lookahead_bytes = LookaheadBytes(dataset, job);
  const uint64_t for_lookahead = FirstShare(
      spare, static_cast<double>(topology) * static_cast<double>(lookahead_bytes),
      static_cast<double>(topology + passed_bytes) * static_cast<double>(plan.most_claimed));
  plan.lookahead =
      std::min({1 + (for_lookahead / lookahead_bytes), job.batches, kMaxWindowBatches});
  spare -= (plan.lookahead - 1) * lookahead_bytes;
  plan.window_bytes = (plan.group * plan.most_claimed) + spare;
  if (fits) {
    // Nothing is read twice, so the window only has to keep the threads busy.
    const uint64_t enough =
        4 * std::max<uint64_t>({4, plan.group, static_cast<uint64_t>(resources.pool.threads())});
    plan.window_bytes = std::min(plan.window_bytes, enough * plan.most_claimed);
  }

  const uint64_t window =
      std::min({plan.window_bytes / plan.most_claimed, job.batches, kMaxWindowBatches});
  if (job.epochs > 1 || window < job.batches) plan.caching = Caching::kDense;
  if (fits) plan.caching = Caching::kAll;
  plan.summary = {
      .minimum_memory = memory.BudgetFor(least.host),
      .batches = job.batches,
      .batch_bytes = passed.total(),
      .window_batches = window,
      .passes = plan.passes && !fits ? CeilDiv(job.batches, window) : 0,
      .features_fit = !plan.passes || fits,
      .dataset_fits = fits,
      .minimum_device_memory = shared ? 0 : devices.front()->memory().BudgetFor(least.device),
      .device_rows = nodes - plan.first_kept_row};
  if (const uint64_t norms = NormsBytes(dataset.info(), gathering); norms > 0) {
    plan.summary.scratch_bytes = BlockFile::BytesOnDisk(norms);
  }
  return plan;
}

}  // namespace sluice

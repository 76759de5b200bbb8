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

#include "engine/pipeline/scratch_plan.h"
#include "engine/rows/kept_rows.h"
#include "engine/sample/norms.h"
#include "engine/sample/sampler.h"
#include "storage/base/fail.h"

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
uint64_t TopologyCharge(const Graph& dataset, const SampledJob& job) {
  if (job.topology_bytes) return CacheCharge(*job.topology_bytes);
  return CacheCharge(NormsBytes(dataset.info(), job.hops.front().aggregation)) +
         CacheCharge(job.seed_file_bytes) + dataset.TopologyCost(CacheCharge);
}

// Whether fetching each wanted row's block would, over the whole job, read the file once anyway.
bool WantsMostRows(const SampledJob& job, const RowTable& features, uint64_t nodes) {
  if (features.dim == 0) return true;
  const HopBound& hop = job.hops.back();
  const double rows = static_cast<double>(job.epochs) * static_cast<double>(job.batches) *
                      static_cast<double>(hop.destinations + hop.drawn);
  return rows * static_cast<double>(std::max(kBlockBytes, features.row_bytes())) >=
         static_cast<double>(nodes * features.row_bytes());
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

ScanShape SmallestScan(const Resources& resources, const Graph& dataset, const SampledJob& job) {
  return ScanShape::Smallest(std::max(dataset.largest_column_bytes(), job.seed_file_bytes),
                             resources.io);
}

BatchCost MostCost(const Graph& dataset, const SampledJob& job, const LoaderPlan& plan) {
  return {InnerHopsFootprint(job.hops, LabelBytes(dataset.info())).kept, job.hops.back(), plan};
}

uint64_t LookaheadBytes(const Graph& dataset, const SampledJob& job) {
  return InnerHopsFootprint(job.hops, LabelBytes(dataset.info())).peak + kBookkeepingBytes;
}

}  // namespace

BatchCost::BatchCost(uint64_t inner_bytes, const HopBound& hop, const LoaderPlan& plan)
    : inner(inner_bytes + kBookkeepingBytes),
      last_hop(HopFootprint(hop) + plan.extra_bytes),
      rows(plan.passes ? InputBytes(hop, plan.input) : 0) {
  // The scales come with the last hop but stay with the rows.
  const uint64_t normalisers = BufferManager::Charge(hop.destinations * sizeof(float));
  last_hop -= normalisers;
  inner += normalisers;
  if (!plan.passes) return;
  if (plan.pulls) last_hop += BufferManager::Charge(hop.keys() * sizeof(uint64_t));
  if (hop.aggregation.has_edge_weights())
    last_hop += BufferManager::Charge(hop.keys() * sizeof(float)) + normalisers;
}

BatchCost CostOf(const Graph& dataset, const BatchSpec& spec, const LoaderPlan& plan,
                 const SampledBatch& sample) {
  const BatchCost cost(sample.Charge(),
                       {dataset.edges().degrees, sample.frontier.size(), spec.hops.back()}, plan);
  if (cost.total() > plan.most_claimed) {
    Fail(ErrorKind::kDamaged, "{}: has larger degrees than its manifest says; import it again",
         dataset.folder().string());
  }
  return cost;
}

uint64_t RoomToPack(const Resources& resources, uint64_t others, int sharing) {
  const uint64_t free = FreeSpaceFor(resources.fs, resources.scratch.folder()) / sharing;
  const uint64_t allowed = resources.scratch.Room();
  const uint64_t room = allowed <= free / 10 * 9 ? allowed : free / 2;
  return room - std::min(room, others);
}

std::string SmallerBatches(uint32_t batch_size) {
  return fmt::format(" or lower --batch-size (now {}) or --fanout", batch_size);
}

bool SharesBudget(const Device& device, const Resources& resources) {
  return &device.memory() == &resources.memory;
}

LeastMemory::LeastMemory(const Resources& resources, const Graph& dataset, DeviceSpan devices,
                         const SampledJob& job) {
  const Device& first = *devices.front();
  const bool paged = job.features == SampledJob::Features::kPaged;
  const BatchCost sampled = MostCost(dataset, job, {.input = job.input, .passes = false});
  const uint64_t input = InputBytes(job.hops.back(), job.input);
  const uint64_t in_use = uint64_t{job.together} * job.held;  // Batches, on each device.
  uint64_t batch =
      in_use *
      MostCost(dataset, job, {.input = job.input, .passes = !paged, .extra_bytes = job.extra_bytes})
          .total();
  device = job.device_bytes;
  if (!first.on_host()) {
    // The next batch is uploaded while one is in use. Each is one buffer, beside its input.
    device += (in_use + job.together) * (BufferManager::Charge(sampled.total() + KiB(32)) + input);
  } else if (paged || !SharesBudget(first, resources)) {
    device += in_use * input;
  }
  if (SharesBudget(first, resources)) batch += device;
  host = job.host_bytes + (job.loaders * (SmallestScan(resources, dataset, job).Footprint() +
                                          LookaheadBytes(dataset, job) +
                                          (devices.size() * (batch + Uploader::Footprint(first)))));
}

LoaderPlan PlanLoader(const Resources& resources, const Graph& dataset, DeviceSpan devices,
                      const SampledJob& job) {
  const BufferManager& memory = resources.memory;
  const RowTable features = RowTable::FeaturesOf(dataset);
  const uint64_t nodes = dataset.info().nodes;
  const Aggregation& aggregation = job.hops.back().aggregation;
  const bool shared = SharesBudget(*devices.front(), resources);
  const LeastMemory least(resources, dataset, devices, job);
  const bool remote = job.features == SampledJob::Features::kRemote;
  const std::string remedy = SmallerBatches(job.batch_size);
  uint64_t device_room = UINT64_MAX;
  for (size_t i = 0; !shared && i < devices.size(); ++i) {
    devices[i]->memory().Require(least.device, "one batch", remedy);
    device_room = std::min(device_room, devices[i]->memory().available() - least.device);
  }
  memory.Require(least.host, "one batch", remedy);

  LoaderPlan plan{.input = job.input,
                  .first_kept_row = nodes,
                  .reads_features = !remote,
                  .group = devices.size() * job.together,
                  .extra_bytes = job.extra_bytes};
  const uint64_t in_use = plan.group * job.held;
  const auto keep_from = [&](uint64_t row) {
    plan.first_kept_row = row;
    plan.passes = row > 0;
    plan.pulls = row < nodes;
  };
  const BatchCost passed = MostCost(dataset, job, plan);
  const uint64_t topology = TopologyCharge(dataset, job);
  const RowKeeper keeper(features, job.input, aggregation.has_norms());
  const bool worth_keeping =
      job.features == SampledJob::Features::kCheapest && WantsMostRows(job, features, nodes);
  uint64_t fixed = least.host;
  if (job.features == SampledJob::Features::kPaged) {
    keep_from(0);
  } else if (features.dim == 0) {
    plan.passes = false;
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
        kept == nodes ? 0 : in_use * (MostCost(dataset, job, plan).total() - passed.total());
    if (kept * kLeastKeptShare < nodes || fixed + more > memory.available()) {
      keep_from(nodes);
    } else {
      fixed += more;
    }
  }

  const uint64_t passed_bytes = plan.first_kept_row * features.row_bytes();
  const uint64_t cacheable = topology + (remote ? 0 : CacheCharge(passed_bytes));
  const uint64_t beside_cache = memory.AvailableBesideCache(cacheable);
  const bool fits = beside_cache >= fixed && WantsMostRows(job, features, nodes) &&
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
  plan.window_bytes = (in_use * plan.most_claimed) + spare;
  plan.most_window = std::max(plan.group, RoundDown(kMaxWindowBatches, plan.group));
  if (fits && !remote && !job.looks_ahead) {
    // Nothing is read twice, so the window only has to keep the threads busy.
    const uint64_t enough =
        4 * std::max<uint64_t>({4, in_use, static_cast<uint64_t>(resources.pool.threads())});
    plan.window_bytes = std::min(plan.window_bytes, enough * plan.most_claimed);
  }
  if (job.shares_cache && fits) {
    plan.shared_bytes = cacheable;
  } else if (job.shares_cache) {
    const uint64_t useful = plan.passes ? kMaxWindowBatches : 2 * kLeastResidentWindow;
    const uint64_t needed = std::max(in_use, std::min(job.batches, useful)) * plan.most_claimed;
    plan.shared_bytes =
        std::min(cacheable, plan.window_bytes - std::min(plan.window_bytes, needed));
    plan.window_bytes -= plan.shared_bytes;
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
      .passes = plan.passes && (remote || !fits) ? CeilDiv(job.batches, window) : 0,
      .features_fit = !remote && (!plan.passes || fits),
      .dataset_fits = !remote && fits,
      .minimum_device_memory = shared ? 0 : devices.front()->memory().BudgetFor(least.device),
      .device_rows = nodes - plan.first_kept_row};
  if (const uint64_t norms = NormsBytes(dataset.info(), job.hops.front().aggregation); norms > 0) {
    plan.summary.scratch_bytes = BlockFile::BytesOnDisk(norms);
  }
  if (plan.summary.passes > 0 && !plan.pulls && !remote) {
    ConsiderScratch(resources, dataset, job, {MostCost(dataset, job, plan), lookahead_bytes}, plan);
  }
  return plan;
}

}  // namespace sluice

// If the features fit, they are read once and kept, and a window only shares scans of the topology.
// A device with a budget of its own keeps as many of the last rows as fit, and passes end there.
//
// Otherwise a window costs one pass over them, and the job reads least when all spare memory goes
// to the window: a byte there saves a share of every pass, while a byte of cache saves one byte of
// each. The cache gets what the window turns out not to need.
//
// On a small graph, or with whole neighbourhoods, the features may take less room than the sums of
// one batch. A budget with no room for those sums then keeps the features, and defers the sums.
#include "engine/pipeline/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/pipeline/device_plan.h"
#include "engine/pipeline/memory_shares.h"
#include "engine/pipeline/scratch_plan.h"
#include "engine/rows/kept_rows.h"
#include "engine/sample/norms.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

// Keeping the features is a loss if it leaves the topology to be scanned for fewer batches than
// this.
constexpr uint64_t kLeastResidentWindow = 16;
// Deferring the sums is slower, so it must save at least this much.
constexpr uint64_t kLeastDeferredSaving = MiB(4);

// What caching every file that sampling may read takes.
uint64_t TopologyCharge(const Graph& graph, const SampledJob& job) {
  if (job.topology_bytes) return CacheCharge(*job.topology_bytes);
  return CacheCharge(NormsBytes(graph.info(), job.hops.front().aggregation)) +
         CacheCharge(job.seed_file_bytes) + graph.TopologyCost(CacheCharge);
}

// Whether fetching each wanted row's block would, over the whole job, read the file once anyway.
bool WantsMostRows(const SampledJob& job, const Column& features, uint64_t nodes) {
  if (features.width == 0) return true;
  const HopBound& hop = job.hops.back();
  const double rows = static_cast<double>(job.epochs) * static_cast<double>(job.batches) *
                      static_cast<double>(hop.destinations + hop.drawn);
  return rows * static_cast<double>(std::max(kBlockBytes, features.row_bytes())) >=
         static_cast<double>(nodes * features.row_bytes());
}

uint64_t InputBytes(const HopBound& hop, const Accumulators& input) {
  return BufferManager::Charge(hop.destinations * input.row_bytes());
}

ScanShape SmallestScan(const Resources& resources, const Graph& graph, const SampledJob& job) {
  return ScanShape::Smallest(std::max(graph.largest_column_bytes(), job.seed_file_bytes),
                             resources.io);
}

BatchCost MostCost(const Graph& graph, const SampledJob& job, const WindowPlan& plan) {
  return {InnerHopsFootprint(job.hops, LabelBytes(graph.info())).kept, job.hops.back(), plan};
}

uint64_t LookaheadBytes(const Graph& graph, const SampledJob& job) {
  return InnerHopsFootprint(job.hops, LabelBytes(graph.info())).peak;
}

// Each thread takes some MiB in a layer, which counts for much of a small job's need.
std::string FewerThreads(const Resources& resources) {
  const int threads = resources.pool.threads();
  return threads > 2 ? fmt::format(" or --threads (now {})", threads) : "";
}

// How much less than LeastMemory::host a job needs if it defers its sums. 0 if it should not.
uint64_t DeferredSaving(const Graph& graph, const SampledJob& job, const RowKeeper& keeper) {
  if (!job.may_defer_sums || job.features != SampledJob::Features::kCheapest) return 0;
  const uint64_t stored = MostCost(graph, job, {.input = job.input}).total();
  const uint64_t deferred = MostCost(graph, job, {.input = job.input, .passes = false}).total() +
                            keeper.Footprint(graph.info().nodes);
  return stored >= deferred + kLeastDeferredSaving ? stored - deferred : 0;
}

}  // namespace

std::string SmallerBatches(uint32_t batch_size) {
  return fmt::format(" or lower --batch-size (now {}) or --fanout", batch_size);
}

bool SharesBudget(const Device& device, const Resources& resources) {
  return &device.memory() == &resources.memory;
}

LeastMemory::LeastMemory(const Resources& resources, const Graph& graph, DeviceSpan devices,
                         const SampledJob& job) {
  const Device& first = *devices.front();
  const bool paged = job.features == SampledJob::Features::kPaged;
  const BatchCost sampled = MostCost(graph, job, {.input = job.input, .passes = false});
  const uint64_t input = InputBytes(job.hops.back(), job.input);
  const uint64_t in_use = uint64_t{job.together} * job.held;  // Batches, on each device.
  uint64_t batch =
      in_use *
      MostCost(graph, job, {.input = job.input, .passes = !paged, .extra_bytes = job.extra_bytes})
          .total();
  device = job.device_bytes;
  if (!first.on_host()) {
    // The next batch is uploaded while one is in use. Each is one buffer, beside its input.
    device += (in_use + job.together) * (BufferManager::Charge(sampled.total() + KiB(32)) + input);
  } else if (paged || !SharesBudget(first, resources)) {
    device += in_use * input;
  }
  if (SharesBudget(first, resources)) batch += device;
  host = job.host_bytes + (job.loaders * (SmallestScan(resources, graph, job).Footprint() +
                                          LookaheadBytes(graph, job) +
                                          (devices.size() * (batch + Uploader::Footprint(first)))));
}

LoaderPlan PlanLoader(const Resources& resources, const Graph& graph, DeviceSpan devices,
                      const SampledJob& job) {
  const BufferManager& memory = resources.memory;
  const Column& features = graph.features();
  const uint64_t nodes = graph.info().nodes;
  const Aggregation& aggregation = job.hops.back().aggregation;
  const bool shared = SharesBudget(*devices.front(), resources);
  const LeastMemory least(resources, graph, devices, job);
  const bool remote = job.features == SampledJob::Features::kRemote;
  const std::string remedy = SmallerBatches(job.batch_size);
  uint64_t device_room = UINT64_MAX;
  for (size_t i = 0; !shared && i < devices.size(); ++i) {
    devices[i]->memory().Require(least.device, "one batch", remedy);
    device_room = std::min(device_room, devices[i]->memory().available() - least.device);
  }
  const RowKeeper keeper(features, job.input, aggregation.has_norms());
  const uint64_t least_host = least.host - DeferredSaving(graph, job, keeper);
  memory.Require(least_host, "one batch", remedy + FewerThreads(resources));

  LoaderPlan plan{
      .window = {.input = job.input,
                 .first_kept_row = nodes,
                 .extra_bytes = job.extra_bytes,
                 .inner_bytes = InnerHopsFootprint(job.hops, LabelBytes(graph.info())).kept,
                 .frontier = job.hops.back().destinations,
                 .group = devices.size() * job.together},
      .reads_features = !remote,
      .keeps_norms = aggregation.has_norms(),
      .lookahead_bytes = LookaheadBytes(graph, job)};
  WindowPlan& window = plan.window;
  const uint64_t in_use = window.group * job.held;
  const auto keep_from = [&](uint64_t row) { window.KeepFrom(row, nodes); };
  const BatchCost passed = MostCost(graph, job, window);
  const uint64_t topology = TopologyCharge(graph, job);
  const bool worth_keeping =
      job.features == SampledJob::Features::kCheapest && WantsMostRows(job, features, nodes);
  uint64_t fixed = least.host;
  if (job.features == SampledJob::Features::kPaged) {
    keep_from(0);
  } else if (least.host > memory.available()) {
    keep_from(0);
    window.defers_sums = true;
    fixed = least_host;
  } else if (features.width == 0) {
    window.passes = false;
  } else if (worth_keeping && shared) {
    const uint64_t with_features = fixed + keeper.Footprint(nodes);
    const uint64_t least_window =
        (std::min(job.batches, kLeastResidentWindow) - 1) * (passed.total() - passed.sums);
    if (memory.AvailableBesideCache(topology) >= with_features ||
        memory.available() >= with_features + least_window) {
      keep_from(0);
      fixed = with_features;
    }
  } else if (worth_keeping) {
    const uint64_t kept = std::min(nodes, keeper.MostRowsWithin(device_room));
    keep_from(nodes - kept);
    const uint64_t more =
        kept == nodes ? 0 : in_use * (MostCost(graph, job, window).total() - passed.total());
    if (kept * kLeastKeptShare < nodes || fixed + more > memory.available()) {
      keep_from(nodes);
    } else {
      fixed += more;
    }
  }

  const uint64_t passed_bytes = window.first_kept_row * features.row_bytes();
  const uint64_t cacheable = topology + (remote ? 0 : CacheCharge(passed_bytes));
  const uint64_t beside_cache = memory.AvailableBesideCache(cacheable);
  const bool fits = beside_cache >= fixed && WantsMostRows(job, features, nodes) &&
                    job.features != SampledJob::Features::kPassed;
  uint64_t spare = ((fits ? beside_cache : memory.available()) - fixed) / job.loaders;
  const ScanShape smallest = SmallestScan(resources, graph, job);
  plan.scan = smallest.Grown(spare, graph.info().bytes);
  spare -= plan.scan.Footprint() - smallest.Footprint();
  window.batch_bytes = MostCost(graph, job, window).total();
  const uint64_t lookahead_bytes = plan.lookahead_bytes;
  const uint64_t for_lookahead = FirstShare(
      spare, static_cast<double>(topology) * static_cast<double>(lookahead_bytes),
      static_cast<double>(topology + passed_bytes) * static_cast<double>(window.batch_bytes));
  window.lookahead =
      std::min({1 + (for_lookahead / lookahead_bytes), job.batches, kMaxWindowBatches});
  spare -= (window.lookahead - 1) * lookahead_bytes;
  window.bytes = (in_use * window.batch_bytes) + spare;
  window.most_batches = std::max(window.group, RoundDown(kMaxWindowBatches, window.group));
  if (fits && !remote && !job.looks_ahead) {
    // Nothing is read twice, so the window only has to keep the threads busy.
    const uint64_t enough =
        4 * std::max<uint64_t>({4, in_use, static_cast<uint64_t>(resources.pool.threads())});
    window.bytes = std::min(window.bytes, enough * window.batch_bytes);
  }
  if (job.shares_cache && fits) {
    plan.shared_bytes = cacheable;
  } else if (job.shares_cache) {
    const uint64_t useful = window.passes ? kMaxWindowBatches : 2 * kLeastResidentWindow;
    const uint64_t needed = std::max(in_use, std::min(job.batches, useful)) * window.batch_bytes;
    plan.shared_bytes = std::min(cacheable, window.bytes - std::min(window.bytes, needed));
    window.bytes -= plan.shared_bytes;
  }

  const uint64_t window_batches = std::min({window.capacity(), job.batches, kMaxWindowBatches});
  if (job.epochs > 1 || window_batches < job.batches) plan.caching = Caching::kDense;
  if (fits) plan.caching = Caching::kAll;
  plan.summary = {
      .minimum_memory = memory.BudgetFor(least_host),
      .batches = job.batches,
      .batch_bytes = window.defers_sums ? window.batch_bytes : passed.total(),
      .window_batches = window_batches,
      .passes = window.passes && (remote || !fits) ? CeilDiv(job.batches, window_batches) : 0,
      .features_fit = !remote && (!window.passes || fits),
      .dataset_fits = !remote && fits,
      .minimum_device_memory = shared ? 0 : devices.front()->memory().BudgetFor(least.device),
      .device_rows = nodes - window.first_kept_row};
  if (const uint64_t norms = NormsBytes(graph.info(), job.hops.front().aggregation); norms > 0) {
    plan.summary.scratch_bytes = BlockFile::BytesOnDisk(norms);
  }
  if (!shared && job.features != SampledJob::Features::kPaged)
    plan.spare_device_bytes = device_room - keeper.Footprint(nodes - window.first_kept_row);
  ConsiderDevices(resources, graph, devices, job, plan);
  if (!plan.device) ConsiderScratch(resources, graph, job, plan);
  return plan;
}

}  // namespace sluice

// If every column that the job can reach fits, the cache keeps them all, and a window has only
// enough batches to keep the threads busy. Otherwise each window costs a pass over those columns,
// and all spare memory goes to the lookahead and the window, as in plan.cc.
#include "engine/pipeline/typed_plan.h"

#include <algorithm>
#include <numeric>

#include "engine/pipeline/device_costs.h"
#include "engine/pipeline/memory_shares.h"
#include "engine/pipeline/typed_device_plan.h"
#include "engine/sample/typed_footprint.h"

namespace sluice {
namespace {

// Typed batches are small, so a window may have many. Each costs a little in every step of a scan.
constexpr uint64_t kMostTypedBatches = 8 * kMaxWindowBatches;

uint64_t EdgeSetCharge(const EdgeSet& set) {
  uint64_t bytes = 0;
  for (const EdgeSegment& segment : set.segments) {
    for (const Column* one :
         {&segment.destinations, &segment.offsets, &segment.neighbours, &segment.fences})
      bytes += CacheCharge(one->bytes());
    for (const auto& [name, values] : segment.columns) bytes += CacheCharge(values.bytes());
  }
  return bytes;
}

uint64_t NodeSetCharge(const NodeSet& set) {
  uint64_t bytes = 0;
  for (const NodeSegment& segment : set.segments) {
    bytes += CacheCharge(segment.changes.keys.bytes()) + CacheCharge(segment.changes.cells.bytes());
    for (const auto& [name, values] : segment.columns) bytes += CacheCharge(values.bytes());
  }
  return bytes;
}

// What caching the columns that a job can read would take, in bytes.
struct ReachedColumns {
  ReachedColumns(const Graph& graph, const TypedLoad& job) {
    const TypedSampling& sampling = job.sampling;
    inner = CacheCharge(job.seed_file_bytes);
    for (const TaskTable& task : graph.tasks()) {
      if (task.info.links || task.set != sampling.seeds) continue;
      for (const Column& split : task.splits) inner += CacheCharge(split.bytes());
    }
    all = inner;
    for (EdgeSetId set = 0; set < graph.edge_sets().size(); ++set) {
      const auto first = std::ranges::find_if(
          sampling.fanouts, [&](const std::vector<int>& hop) { return hop[set] != 0; });
      if (first == sampling.fanouts.end()) continue;
      all += EdgeSetCharge(graph.edges(set));
      if (first + 1 != sampling.fanouts.end()) inner += EdgeSetCharge(graph.edges(set));
    }
    for (NodeSetId set = 0; set < graph.node_sets().size(); ++set) {
      if (sampling.Reaches(sampling.hops(), set)) all += NodeSetCharge(graph.nodes(set));
    }
  }

  uint64_t inner = 0;  // The seeds and the edges of the inner hops.
  uint64_t all = 0;
};

// Whether fetching a block for each input row would, over the whole job, read `bytes` anyway.
bool WantsMostBlocks(const TypedLoad& job, uint64_t bytes) {
  const std::vector<uint64_t>& inputs = job.bounds.rows.back();
  const auto rows = static_cast<double>(std::reduce(inputs.begin(), inputs.end()));
  return rows * static_cast<double>(job.epochs * job.batches) * kBlockBytes >=
         static_cast<double>(bytes);
}

ScanShape SmallestTypedScan(const Resources& resources, const Graph& graph, const TypedLoad& job) {
  return ScanShape::Smallest(std::max(graph.largest_column_bytes(), job.seed_file_bytes),
                             resources.io);
}

}  // namespace

LeastTypedMemory::LeastTypedMemory(const Resources& resources, const Graph& graph,
                                   DeviceSpan devices, const TypedLoad& job)
    : device(job.device_bytes) {
  const Device& first = *devices.front();
  const TypedFootprint batch(graph, job.sampling, job.bounds, job.label_bytes);
  // The next batch is uploaded while one is in use. Each is one buffer.
  if (!first.on_host()) device += 2 * BufferManager::Charge(batch.complete() + KiB(32));
  const uint64_t each_device =
      batch.peak() + Uploader::Footprint(first) + (SharesBudget(first, resources) ? device : 0);
  host = job.host_bytes + SmallestTypedScan(resources, graph, job).Footprint() + batch.inner_peak +
         batch.inner_scratch + (devices.size() * each_device);
}

LoaderPlan PlanTypedLoader(const Resources& resources, const Graph& graph, DeviceSpan devices,
                           const TypedLoad& job) {
  const BufferManager& memory = resources.memory;
  const bool shared = SharesBudget(*devices.front(), resources);
  const LeastTypedMemory least(resources, graph, devices, job);
  const std::string remedy = SmallerBatches(job.batch_size);
  for (size_t i = 0; !shared && i < devices.size(); ++i)
    devices[i]->memory().Require(least.device, "one batch", remedy);
  memory.Require(least.host, "one batch", remedy);

  const TypedFootprint batch(graph, job.sampling, job.bounds, job.label_bytes);
  const ReachedColumns columns(graph, job);
  const uint64_t beside_cache = memory.AvailableBesideCache(columns.all);
  const bool fits = !job.remote && beside_cache >= least.host && WantsMostBlocks(job, columns.all);
  uint64_t spare = (fits ? beside_cache : memory.available()) - least.host;

  LoaderPlan plan{.window = {.passes = false,
                             .batch_bytes = batch.peak(),
                             .extra_bytes = batch.last_hop_scratch,
                             .inner_bytes = batch.inner,
                             .group = devices.size()},
                  .lookahead_bytes = batch.inner_peak};
  const ScanShape smallest = SmallestTypedScan(resources, graph, job);
  plan.scan = smallest.Grown(spare, columns.all);
  spare -= plan.scan.Footprint() - smallest.Footprint();

  WindowPlan& window = plan.window;
  const auto threads = static_cast<uint64_t>(resources.pool.threads());
  const uint64_t most =
      fits ? 2 * std::max<uint64_t>({4, window.group, threads}) : kMostTypedBatches;
  window.most_batches = std::max<uint64_t>(window.group, RoundDown(most, window.group));
  const auto more_lookahead = [&](uint64_t more) {
    return (more * batch.inner_peak) + (std::min(more, threads - 1) * batch.inner_scratch);
  };
  const uint64_t for_lookahead = FirstShare(
      spare, static_cast<double>(columns.inner + 1) * static_cast<double>(batch.inner_peak),
      static_cast<double>(columns.all + 1) * static_cast<double>(window.batch_bytes));
  const uint64_t useful = std::clamp<uint64_t>(job.batches, 1, most);
  window.lookahead = 1 + MostWithin(job.remote ? 0 : useful - 1, for_lookahead, more_lookahead);
  window.bytes = (window.group * window.batch_bytes) + spare - more_lookahead(window.lookahead - 1);
  if (fits) window.bytes = std::min(window.bytes, 3 * window.most_batches * window.batch_bytes);

  const uint64_t window_batches =
      std::clamp<uint64_t>(RoundDown(window.capacity() * 3 / 4, window.group), 1, useful);
  if (job.epochs > 1 || window_batches < job.batches) plan.caching = Caching::kDense;
  if (fits) plan.caching = Caching::kAll;
  plan.summary = {
      .minimum_memory = memory.BudgetFor(least.host),
      .batches = job.batches,
      .batch_bytes = batch.complete(),
      .window_batches = window_batches,
      .passes = fits ? 0 : CeilDiv(job.batches, window_batches),
      .features_fit = fits,
      .dataset_fits = fits,
      .minimum_device_memory = shared ? 0 : devices.front()->memory().BudgetFor(least.device)};
  if (!shared) plan.spare_device_bytes = LeastAvailable(devices) - least.device;
  ConsiderTypedDevices(resources, graph, devices, job, plan);
  return plan;
}

}  // namespace sluice

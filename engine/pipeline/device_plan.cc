// A device keeps the features if they all fit. Otherwise each window costs a pass, and a byte of
// window saves more than a byte of rows does, so rows stay only in what a whole epoch's window
// leaves. The lists are kept or paged, whichever the estimate favours.
#include "engine/pipeline/device_plan.h"

#include <algorithm>
#include <optional>

#include "engine/device/slab_pager.h"
#include "engine/pipeline/device_costs.h"
#include "engine/pipeline/disk_cost.h"
#include "engine/pipeline/memory_shares.h"
#include "engine/rows/kept_rows.h"
#include "engine/sample/device_sampler.h"
#include "engine/sample/norms.h"

namespace sluice {
namespace {

constexpr uint64_t kResidentWindow = 4;  // Batches that share the launches of their last hop.

struct Choice : DeviceChoice {
  WindowPlan rows;
};

class DevicePlanner {
 public:
  DevicePlanner(const Resources& resources, const Graph& graph, DeviceSpan devices,
                const SampledJob& job, const LoaderPlan& host)
      : graph_(graph),
        devices_(devices),
        job_(job),
        host_(host),
        threads_(resources.pool.threads()),
        keeper_(graph.features(), job.input, /*norms=*/false),
        steps_(std::min(CeilDiv(job.batches, host.window.group), kMaxWindowBatches)),
        host_room_(HostRoom(resources, devices, host, job.host_bytes + host.shared_bytes)),
        room_(Less(LeastAvailable(devices), job.device_bytes)) {
    const Aggregation& aggregation = job.hops.front().aggregation;
    const auto add = [&](uint64_t bytes) {
      list_bytes_ += bytes;
      list_charge_ += BufferManager::Charge(bytes);
    };
    add(NormsBytes(graph.info(), aggregation));
    // The columns of a variant with more edges are known only by their total.
    if (job.topology_bytes) add(*job.topology_bytes);
    for (const Column* column : DeviceHops::ColumnsFor(graph, aggregation)) {
      if (job.topology_bytes) {
        list_charge_ += std::min(*job.topology_bytes, kChunkBytes) + kBlockBytes;
      } else if (column != &graph.node_column(kNormsColumn)) {
        add(column->bytes());
      }
    }
  }

  std::optional<Choice> Plan(bool keeps_lists, bool keeps_rows) const {
    const uint64_t nodes = graph_.info().nodes;
    Choice choice{{.device = {.keeps_lists = keeps_lists}}, host_.window};
    if (graph_.features().width > 0) choice.rows.KeepFrom(keeps_rows ? 0 : nodes, nodes);
    uint64_t room =
        Less(room_, (keeps_lists ? list_charge_ : 0) + (keeps_rows ? keeper_.Footprint(nodes) : 0));
    const uint64_t largest =
        std::max(keeps_lists ? 0 : list_bytes_, keeps_rows ? 0 : graph_.features().bytes());
    choice.device.slab_bytes = SlabBytesFor(room, largest, graph_.features().row_bytes());
    room = Less(room, SlabPager::Footprint(choice.device.slab_bytes));

    // A size is the lookahead if nothing is paged, and otherwise the window.
    const bool resident = keeps_lists && keeps_rows;
    const auto need = [&](uint64_t size) {
      choice.window = resident ? CeilDiv(size * kResidentWindow, kResidentLookahead) : size;
      choice.device.lookahead = resident ? size : std::min(2 * size, steps_);
      return Need(choice);
    };
    const uint64_t size =
        MostWithin(resident ? std::min(steps_, kResidentLookahead) : steps_, room, need);
    if (size == 0) return std::nullopt;
    choice.spare = room - need(size);
    choice.device.window_bytes = WindowBytes(choice);
    if (const uint64_t kept =
            keeps_rows ? 0 : std::min(keeper_.MostRowsWithin(choice.spare), nodes - 1);
        !keeps_rows && size == steps_ && kept * kLeastKeptShare >= nodes) {
      choice.rows.KeepFrom(nodes - kept, nodes);
      choice.spare -= keeper_.Footprint(kept);
    }
    Estimate(choice);
    return choice;
  }

  // The seconds for each batch with the windows on the host, where reads overlap the rest.
  double HostSeconds() const {
    const DiskCost model(graph_, job_);
    const WindowPlan& window = host_.window;
    const HopBound& hop = job_.hops.back();
    const double share = Real(window.first_kept_row) / Real(graph_.info().nodes);
    const double sums = window.passes ? Real(hop.destinations * job_.input.row_bytes()) : 0;
    double read = std::min(Once(list_bytes_ + graph_.features().bytes()), model.Passed(1, 1));
    if (!host_.summary.dataset_fits) {
      const uint64_t batches = host_.summary.window_batches;
      const double lists = model.Sampled(batches, window.lookahead);
      double rows = share * (model.Passed(batches, window.lookahead) - lists);
      // Through scratch files, a batch's sums are written and read, and its rows are read.
      if (job_.scratch_bytes > graph_.features().bytes() && !window.pulls)
        rows = std::min(rows, 4 * sums);
      read = lists + rows + ((1 - share) * Once(graph_.features().bytes()));
    }
    const double work =
        (Real(hop.keys()) / kSampledKeysPerSecond) +
        (share * Real(hop.keys() * graph_.features().row_bytes()) / kAddedBytesPerSecond);
    const double staged = sums + Real(hop.keys() * sizeof(uint64_t));
    return std::max(read / kDiskBytesPerSecond, work / threads_) + (staged / kStagedBytesPerSecond);
  }

 private:
  // Each batch's share of bytes that the job reads once.
  double Once(uint64_t bytes) const { return Real(bytes) / Real(job_.batches * job_.epochs); }

  uint64_t WindowBytes(const Choice& choice) const {
    return DeviceWindowBytes(*devices_.front(), graph_, job_.hops.back(), choice.rows,
                             choice.window);
  }

  uint64_t HostBytes(const Choice& choice) const {
    return host_.window.group *
           DeviceSampler::HostFootprint(graph_, job_.hops, choice.device.lookahead);
  }

  // The device bytes of batches. One lookahead is sampled while the one before it is held.
  uint64_t Need(const Choice& choice) const {
    if (HostBytes(choice) > host_room_) return UINT64_MAX;
    const auto inner =
        DeviceSampler::InnerFootprint(*devices_.front(), graph_, job_.hops, choice.device.lookahead,
                                      job_.hidden_edges, job_.listed_parts);
    return job_.together * (inner.kept + std::max(inner.peak, inner.kept + WindowBytes(choice)));
  }

  // The host caches what it can of the paged bytes, and the lists come first.
  void Estimate(Choice& choice) const {
    const uint64_t lists = choice.device.keeps_lists ? 0 : list_bytes_;
    const uint64_t rows = choice.rows.first_kept_row * graph_.features().row_bytes();
    uint64_t cache = (host_room_ + host_.shared_bytes - HostBytes(choice)) / 10 * 9;
    choice.cached = lists + rows <= cache;
    double once = Real(list_bytes_ + graph_.features().bytes());
    const auto add = [&](uint64_t bytes, double passes) {
      const uint64_t cached = std::min(bytes, cache);
      cache -= cached;
      once -= Real(bytes - cached);
      choice.seconds += passes * PagingSeconds(bytes, cached);
    };
    add(lists,
        (1 / Real(choice.window)) + (Real(job_.hops.size() - 1) / Real(choice.device.lookahead)));
    add(rows, 1 / Real(choice.window * host_.window.group));
    choice.seconds += Once(static_cast<uint64_t>(once)) / kDiskBytesPerSecond;
  }

  const Graph& graph_;
  DeviceSpan devices_;
  const SampledJob& job_;
  const LoaderPlan& host_;
  int threads_;
  RowKeeper keeper_;
  uint64_t steps_;            // The most batches that a share has use for at once.
  uint64_t host_room_;        // Host bytes for seeds and for the cache.
  uint64_t room_;             // The bytes that each device has beside its consumer's.
  uint64_t list_bytes_ = 0;   // The bytes of the columns that sampling reads.
  uint64_t list_charge_ = 0;  // What keeping those costs a device's budget.
};

}  // namespace

// Rows that the device keeps are added just before a batch's turn, so only one then needs its sums.
uint64_t DeviceWindowBytes(const Device& device, const Graph& graph, const HopBound& last_hop,
                           const WindowPlan& rows, uint64_t batches) {
  const auto edges = DeviceSampler::LastHopFootprint(device, graph, last_hop, batches);
  const uint64_t sums = BufferManager::Charge(last_hop.destinations * rows.input.row_bytes());
  return std::max(edges.peak, edges.kept + ((rows.passes ? batches : 1) * sums));
}

void ConsiderDevices(const Resources& resources, const Graph& graph, DeviceSpan devices,
                     const SampledJob& job, LoaderPlan& plan) {
  if (!job.devices_may_sample || job.features != SampledJob::Features::kCheapest ||
      devices.front()->on_host() || job.batches == 0) {
    return;
  }
  const DevicePlanner planner(resources, graph, devices, job, plan);
  const bool wants_scratch =
      job.read_plan == ReadPlan::kPacked || job.read_plan == ReadPlan::kSliced;
  std::optional<Choice> best;
  for (const bool keeps_rows : {true, false}) {
    for (const bool keeps_lists : {true, false}) {
      if (!keeps_rows && (wants_scratch || graph.features().width == 0)) continue;
      const std::optional<Choice> choice = planner.Plan(keeps_lists, keeps_rows);
      if (choice && (!best || choice->seconds < best->seconds)) best = choice;
    }
  }
  if (!best || best->seconds > planner.HostSeconds()) return;

  const uint64_t window = std::min(best->window * plan.window.group, job.batches);
  plan.device = best->device;
  plan.window = best->rows;
  plan.keeps_norms = false;
  plan.spare_device_bytes = best->spare;
  plan.caching = job.epochs > 1 || window < job.batches ? Caching::kAll : Caching::kNever;
  Plan& summary = plan.summary;
  summary.window_batches = window;
  summary.features_fit = !plan.window.passes || best->cached;
  summary.dataset_fits = best->cached;
  summary.passes = summary.features_fit ? 0 : CeilDiv(job.batches, window);
  summary.device_rows = graph.info().nodes - plan.window.first_kept_row;
  summary.device_samples = true;
  summary.device_lists = best->device.keeps_lists;
}

}  // namespace sluice

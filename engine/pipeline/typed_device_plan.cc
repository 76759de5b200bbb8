// A device keeps every column that the job reads, if they fit. Otherwise it keeps those that are
// read most often, and the rest are paged to it whenever a hop wants them. A few divisions of its
// memory between columns and batches are tried, and the estimate picks one of them or the host.
#include "engine/pipeline/typed_device_plan.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <tuple>
#include <vector>

#include "engine/pipeline/device_costs.h"
#include "engine/pipeline/memory_shares.h"
#include "engine/pipeline/typed_device_epoch.h"
#include "engine/sample/typed_footprint.h"

namespace sluice {
namespace {

constexpr uint64_t kColumnShares = 4;  // Kept columns are tried in this many equal parts of memory.

// A column that the job reads, and how often.
struct ColumnUse {
  const Column* column = nullptr;
  uint64_t in_lookahead = 0;  // Passes for each lookahead.
  uint64_t in_window = 0;     // Passes for each window.
};

struct TypedChoice : DeviceChoice {
  std::vector<ColumnUse> paged;
};

class TypedDevicePlanner {
 public:
  TypedDevicePlanner(const Resources& resources, const Graph& graph, DeviceSpan devices,
                     const TypedLoad& job, const LoaderPlan& host)
      : graph_(graph),
        devices_(devices),
        job_(job),
        host_(host),
        threads_(resources.pool.threads()),
        batch_(graph, job.sampling, job.bounds, job.label_bytes),
        host_room_(HostRoom(resources, devices, host, job.host_bytes)),
        room_(Less(LeastAvailable(devices), job.device_bytes + job.wanted_device_bytes)) {
    DeviceTypedSampler::LookaheadFootprint(DryJob(CountPasses(&ColumnUse::in_lookahead)), 1);
    DeviceTypedSampler::WindowFootprint(DryJob(CountPasses(&ColumnUse::in_window)), 1);
    std::ranges::stable_sort(uses_, {}, [](const ColumnUse& use) {
      return std::tuple(-Real(use.in_lookahead + use.in_window), use.column->bytes());
    });
  }

  // The plan whose kept columns take up to `shares` / kColumnShares of the device's room.
  std::optional<TypedChoice> Plan(uint64_t shares) const {
    TypedChoice choice;
    const uint64_t room = PlaceColumns(ShareOf(room_, kColumnShares, shares).begin, choice);
    const uint64_t least_windows = TypedDeviceEpoch::kWindows * WindowBytes(1);
    const uint64_t least = LookaheadBytes(1);
    if (least > Less(room, least_windows)) return std::nullopt;

    // Lookaheads may take half of what is spare. Windows gain from all that they are left, since
    // they are laid out for real frontiers.
    const uint64_t most = std::min(CeilDiv(job_.batches, devices_.size()),
                                   choice.paged.empty() ? kResidentLookahead : kMaxWindowBatches);
    DevicePlan& plan = choice.device;
    plan.lookahead = MostWithin(most, std::midpoint(least, room - least_windows),
                                [&](uint64_t batches) { return LookaheadBytes(batches); });
    const uint64_t left = room - LookaheadBytes(plan.lookahead);
    plan.window_bytes = std::min(left / TypedDeviceEpoch::kWindows, WindowBytes(plan.lookahead));
    choice.window = MostWithin(plan.lookahead, plan.window_bytes,
                               [&](uint64_t batches) { return WindowBytes(batches); });
    choice.spare = left - (TypedDeviceEpoch::kWindows * plan.window_bytes);
    Estimate(choice);
    return choice;
  }

  // The seconds for each batch that the host samples, where reads overlap the rest.
  double HostSeconds() const {
    uint64_t bytes = 0;
    for (const ColumnUse& use : uses_) bytes += use.column->bytes();
    uint64_t edges = 0;
    for (const auto& hop : job_.bounds.blocks) {
      for (const TypedBounds::Edges& block : hop) edges += block.edges;
    }
    const std::vector<uint64_t>& inputs = job_.bounds.rows.back();
    const double scattered = Real(std::reduce(inputs.begin(), inputs.end()) * kBlockBytes);
    const double passed =
        host_.summary.dataset_fits ? Once(bytes) : Real(bytes) / Real(host_.summary.window_batches);
    return std::max(std::min(scattered, passed) / kDiskBytesPerSecond,
                    Real(edges) / kSampledKeysPerSecond / threads_) +
           (Real(batch_.complete()) / kStagedBytesPerSecond);
  }

 private:
  TypedDeviceJob DryJob(const DeviceHops::Slabs& slabs) const {
    return {*devices_.front(), graph_, job_.sampling, job_.bounds, slabs};
  }

  // Slabs for a dry run, which count each column's passes in that member of its use.
  DeviceHops::Slabs CountPasses(uint64_t ColumnUse::* passes) {
    return [this, passes](const Column& column, const auto& /*visit*/) {
      if (column.bytes() == 0) return;
      const auto use = std::ranges::find(uses_, &column, &ColumnUse::column);
      ++((use == uses_.end() ? uses_.emplace_back(ColumnUse{&column}) : *use).*passes);
    };
  }

  // Keeps columns within `limit` bytes and pages the rest. Returns the bytes left for batches.
  uint64_t PlaceColumns(uint64_t limit, TypedChoice& choice) const {
    uint64_t kept = 0;
    uint64_t column_bytes = 0;
    uint64_t row_bytes = 0;
    for (const ColumnUse& use : uses_) {
      const Column& column = *use.column;
      if (const uint64_t charge = BufferManager::Charge(column.bytes()); kept + charge <= limit) {
        kept += charge;
        choice.device.kept_columns.push_back(column);
      } else {
        choice.paged.push_back(use);
        column_bytes = std::max(column_bytes, column.bytes());
        row_bytes = std::max(row_bytes, column.row_bytes());
      }
    }
    choice.device.slab_bytes = SlabBytesFor(room_ - kept, column_bytes, row_bytes);
    return Less(room_ - kept, SlabPager::Footprint(choice.device.slab_bytes));
  }

  uint64_t HostBytes(uint64_t lookahead) const {
    return devices_.size() * ((TypedDeviceEpoch::kLookaheads * lookahead * batch_.seeds_peak) +
                              DeviceTypedSampler::HostFootprint(DryJob(unread_), lookahead));
  }

  // The device bytes of all the lookaheads that are held, the last of which is being sampled.
  uint64_t LookaheadBytes(uint64_t batches) const {
    if (HostBytes(batches) > host_room_) return UINT64_MAX;
    const auto one = DeviceTypedSampler::LookaheadFootprint(DryJob(unread_), batches);
    return ((TypedDeviceEpoch::kLookaheads - 1) * one.kept) + one.peak;
  }

  uint64_t WindowBytes(uint64_t batches) const {
    return DeviceTypedSampler::WindowFootprint(DryJob(unread_), batches).peak;
  }

  // Each batch's share of bytes that the job reads once.
  double Once(uint64_t bytes) const { return Real(bytes) / Real(job_.batches * job_.epochs); }

  // The host caches what it can of the paged bytes.
  void Estimate(TypedChoice& choice) const {
    uint64_t cache = (host_room_ - HostBytes(choice.device.lookahead)) / 10 * 9;
    uint64_t once = 0;
    for (const Column& column : choice.device.kept_columns) once += column.bytes();
    for (const ColumnUse& use : choice.paged) {
      const uint64_t bytes = use.column->bytes();
      const uint64_t cached = std::min(bytes, cache);
      cache -= cached;
      once += cached;
      choice.cached = choice.cached && cached == bytes;
      const double passes = (Real(use.in_lookahead) / Real(choice.device.lookahead)) +
                            (Real(use.in_window) / Real(choice.window));
      choice.seconds += passes * PagingSeconds(bytes, cached);
    }
    choice.seconds += Once(once) / kDiskBytesPerSecond;
  }

  const Graph& graph_;
  DeviceSpan devices_;
  const TypedLoad& job_;
  const LoaderPlan& host_;
  int threads_;
  TypedFootprint batch_;
  uint64_t host_room_;           // Host bytes for seeds and for the cache.
  uint64_t room_;                // The bytes that each device has beside its consumer's.
  std::vector<ColumnUse> uses_;  // The columns that gain most from being kept come first.
  DeviceHops::Slabs unread_ = DeviceHops::SkipSlabs;
};

// Sets what the user is shown of the columns that the devices keep.
void SummariseColumns(const Graph& graph, const TypedChoice& choice, Plan& summary) {
  size_t paged_cells = 0;
  for (const NodeSet& set : graph.node_sets()) {
    for (const NodeSegment& segment : set.segments) {
      const Column& cells = segment[column::kCells];
      paged_cells += std::ranges::count(choice.paged, &cells, &ColumnUse::column) +
                     std::ranges::count(choice.paged, &segment.changes.cells, &ColumnUse::column);
      if (std::ranges::count(choice.device.kept_columns, cells.stored, &Column::stored) > 0)
        summary.device_rows += cells.rows;
    }
  }
  summary.device_lists = choice.paged.size() == paged_cells;
}

}  // namespace

void ConsiderTypedDevices(const Resources& resources, const Graph& graph, DeviceSpan devices,
                          const TypedLoad& job, LoaderPlan& plan) {
  if (job.remote || devices.front()->on_host() || job.batches == 0) return;
  // A device's sampler has one time for all of a seed's edge types.
  if (!job.sampling.only_earlier.empty()) return;
  const TypedDevicePlanner planner(resources, graph, devices, job, plan);
  std::optional<TypedChoice> best;
  for (uint64_t shares = kColumnShares + 1; shares-- > 0 && !(best && best->paged.empty());) {
    std::optional<TypedChoice> choice = planner.Plan(shares);
    if (choice && (!best || choice->seconds < best->seconds)) best = std::move(choice);
  }
  if (!best || best->seconds > planner.HostSeconds()) return;

  const uint64_t window = std::min(best->window * devices.size(), job.batches);
  plan.device = best->device;
  plan.spare_device_bytes = best->spare + job.wanted_device_bytes;
  if (!best->paged.empty()) plan.caching = Caching::kAll;
  Plan& summary = plan.summary;
  summary.window_batches = window;
  summary.features_fit = summary.dataset_fits = best->cached;
  summary.passes = best->cached ? 0 : CeilDiv(job.batches, best->window);
  summary.device_samples = true;
  SummariseColumns(graph, *best, summary);
}

}  // namespace sluice

#include "engine/train/mix_plan.h"

#include <algorithm>
#include <cmath>

#include "engine/pipeline/device_costs.h"
#include "engine/pipeline/device_plan.h"
#include "engine/sample/norms.h"

namespace sluice {
namespace {

constexpr uint32_t kTriedEpochs = 4;
// The longest windows. A GPU's samples wait for the host once in each.
constexpr uint64_t kHostWindow = 4;
constexpr uint64_t kDeviceWindow = 16;

// The bytes that are read for a part's rows, if its halo is spread evenly over the features and the
// shelf has none of it.
uint64_t RowBytesRead(const PartSource& source, uint32_t part) {
  const DatasetInfo& info = source.dataset.info();
  const uint64_t row_bytes = source.dataset.features().row_bytes();
  const uint64_t own = source.parts.nodes(part).size();
  const uint64_t halo = source.parts.halo_size(part);
  if (info.halo_rows) return (own + halo) * row_bytes;
  return (own * row_bytes) +
         std::min(halo * (row_bytes + kBlockBytes), (info.nodes - own) * row_bytes);
}

// Links are not split until training starts, so each part is taken to have its share of them.
PartLayout ExpectedLayout(const TrainingJob& job, const PagedParts& parts) {
  PartLayout layout(parts.source.parts);
  if (!job.config.links()) return layout;
  layout.first_example = parts.first_edge;
  const std::vector<double>& ratio = job.options().link.split_ratio;
  const double share =
      (ratio.empty() ? 1 : ratio.front()) / (job.dataset.info().undirected ? 2 : 1);
  for (uint64_t& first : layout.first_example)
    first = static_cast<uint64_t>(std::ceil(Real(first) * share));
  return layout;
}

class ShelfPlanner {
 public:
  ShelfPlanner(const TrainingJob& job, const PagedParts& parts, const SampledJob& sampled)
      : job_(job),
        parts_(parts),
        sampled_(sampled),
        devices_(job.devices.list),
        layout_(ExpectedLayout(job, parts)),
        norms_(NormsBytes(job.dataset.info(), sampled.hops.front().aggregation)) {
    for (uint32_t part = 0; part < layout_.size(); ++part) {
      if (layout_.examples(part).size() > 0) largest_ = largest_.AtLeast(parts.SizeOf(part));
    }
    plan.device_samples = !job.devices.first().on_host();
    plan.input = sampled.input;
    plan.scan = plan.paging = ScanShape::Smallest(
        std::max(job.dataset.largest_column_bytes(), sampled.seed_file_bytes), job.resources.io);
  }

  // Whether any window fits. A longer one needs more parts at once.
  bool Plan() {
    for (const bool overlaps : {true, false}) {
      for (plan.window = plan.device_samples ? kDeviceWindow : kHostWindow; plan.window > 0;
           plan.window /= 2) {
        Simulate();
        plan.room = overlaps ? peak_ + largest_ : peak_;
        if (!Fits(plan)) continue;
        pages_ahead = overlaps;
        Spend();
        return true;
      }
    }
    return false;
  }

  ShelfPlan plan;
  bool pages_ahead = false;
  uint64_t bytes = 0;  // An estimate of what this rank's shelves read in the first epoch.

 private:
  void Simulate() {
    const TrainOptions& options = job_.options();
    const BatchSpec spec = job_.Shared({.batch_size = options.batch_size});
    peak_ = {};
    bytes = 0;
    for (uint32_t epoch = 0; epoch < std::min(sampled_.epochs, kTriedEpochs); ++epoch) {
      const PartOrder order(layout_, options.batch_size, MixFor(options),
                            PartOrderKey(RunKeys(options.seed).Batches(epoch)));
      for (size_t device = 0; device < devices_.size(); ++device) {
        const auto stays = order.StaysOf(ColumnsOf(spec, device, devices_.size()), plan.span());
        peak_ = peak_.AtLeast(parts_.PeakOf(stays, plan.span()));
        for (size_t i = 0; epoch == 0 && i < stays.size(); ++i) {
          bytes +=
              RowBytesRead(parts_.source, stays[i].part) + parts_.SizeOf(stays[i].part).list_bytes;
        }
      }
    }
  }

  // What the batches of a window take for one device.
  RowShelf::Footprint BatchBytes(uint64_t window) const {
    const Device& device = *devices_.front();
    const Graph& graph = job_.dataset;
    const HopBound& last = sampled_.hops.back();
    const uint64_t together = sampled_.together;
    if (device.on_host()) {
      const uint64_t sorting =
          last.aggregation.has_norms() ? 3 * ChargeFor<uint64_t>(last.keys()) : 0;
      const uint64_t batch = InnerHopsFootprint(sampled_.hops, LabelBytes(graph.info())).peak +
                             HopFootprint(last) + sorting;
      return {(window * together * batch) + ChargeFor<uint64_t>(last.keys()),
              together * BufferManager::Charge(last.destinations * sampled_.input.row_bytes())};
    }
    const auto inner = DeviceSampler::InnerFootprint(device, graph, sampled_.hops, window,
                                                     sampled_.hidden_edges, sampled_.listed_parts);
    const uint64_t last_hops =
        DeviceWindowBytes(device, graph, last, {.input = sampled_.input, .passes = false}, window);
    return {together * DeviceSampler::HostFootprint(graph, sampled_.hops, window),
            BufferManager::Charge(norms_) +
                (together * (inner.kept + std::max(inner.peak, inner.kept + last_hops)))};
  }

  uint64_t CacheBytes() const {
    const DatasetInfo& info = job_.dataset.info();
    return CacheCharge(norms_) + CacheCharge(info.nodes * LabelBytes(info)) +
           CacheCharge(std::max(sampled_.seed_file_bytes, info.train * job_.dataset.id_bytes()));
  }

  // The bytes that `some` leaves of the host's budget, or none if it does not fit.
  std::optional<uint64_t> Spare(const ShelfPlan& some) const {
    if (some.room.rows >= portable::kNotShelved) return std::nullopt;
    const Device& device = *devices_.front();
    const auto shelf = PartShelf::FootprintOf(parts_, device, some.room, largest_.rows);
    const auto batches = BatchBytes(some.window);
    const uint64_t on_device = sampled_.device_bytes + shelf.device + batches.device;
    const bool shared = SharesBudget(device, job_.resources);
    const uint64_t host =
        sampled_.host_bytes + some.scan.Footprint() +
        (devices_.size() * (shelf.host + batches.host + some.paging.Footprint() +
                            Uploader::Footprint(device) + (shared ? on_device : 0)));
    const BufferManager& memory = job_.resources.memory;
    const uint64_t available = some.caching == Caching::kAll
                                   ? memory.AvailableBesideCache(CacheBytes())
                                   : memory.available();
    if (host > available || (!shared && on_device > LeastAvailable(devices_))) return std::nullopt;
    return available - host;
  }

  bool Fits(const ShelfPlan& some) const { return Spare(some).has_value(); }

  void Spend() {
    const auto attempt = [&](const auto& change) {
      ShelfPlan larger = plan;
      change(larger);
      const bool fits = Fits(larger);
      if (fits) plan = larger;
      return fits;
    };
    // Later epochs have other orders, and links are not spread quite as their parts' edges are.
    const PartsSize margin{peak_.rows / 32, peak_.list_bytes / 32, peak_.pin_bytes / 32};
    const auto widen = [&](int times) {
      for (int i = 0; i < times; ++i)
        attempt([&](ShelfPlan& one) { one.room = one.room + margin; });
    };
    widen(4);
    attempt([](ShelfPlan& one) { one.caching = Caching::kAll; });
    const uint64_t spare = Spare(plan).value_or(0) / devices_.size();
    attempt([&](ShelfPlan& one) { one.paging = one.paging.Grown(spare, bytes); });
    widen(12);
    for (uint64_t more = RowShelf::MostRows(job_.dataset); more > 0; more /= 2) {
      if (plan.room.rows + more <= RowShelf::MostRows(job_.dataset))
        attempt([&](ShelfPlan& one) { one.room.rows += more; });
    }
  }

  const TrainingJob& job_;
  const PagedParts& parts_;
  const SampledJob& sampled_;
  DeviceSpan devices_;
  PartLayout layout_;
  uint64_t norms_;     // The bytes of every node's norm, if the model has those.
  PartsSize largest_;  // The most that one part takes.
  PartsSize peak_;     // The most that the plan's window wants on a shelf at once.
};

}  // namespace

// A pass reads the lists, and the features unless the blocks of the wanted rows are fewer.
uint64_t LoaderBytes(const TrainingJob& job, const SampledJob& sampled, const Plan& plan) {
  const DatasetInfo& info = job.dataset.info();
  const uint64_t row_bytes = job.dataset.features().row_bytes();
  const uint64_t passes = std::max<uint64_t>(plan.passes, 1);
  const HopBound& hop = sampled.hops.back();
  const uint64_t rows = plan.batches * (hop.destinations + hop.drawn);
  const uint64_t features =
      std::min(passes * info.nodes * row_bytes, rows * (row_bytes + kBlockBytes));
  const uint64_t scratch = plan.packed_batches > 0 ? plan.batches * plan.batch_bytes : 0;
  return (features + (passes * info.edges * job.dataset.id_bytes()) + scratch) * job.ranks.size();
}

std::optional<ShelfPlan> PlanShelves(const TrainingJob& job, const JobParts& parts,
                                     const PartSource& source, const SampledJob& sampled,
                                     LoaderPlan& loader) {
  Plan& summary = loader.summary;
  const DatasetInfo& info = job.dataset.info();
  summary.parts = job.config.links() ? info.parts : parts.trained().size();
  summary.mix = std::min({MixFor(job.options()), summary.parts, job.options().batch_size});
  if (job.servers != nullptr || !loader.window.passes) return std::nullopt;
  summary.paged_bytes = LoaderBytes(job, sampled, summary);
  // The reverses of a part's edges come from beyond its halo. A GPU that does not keep a table of
  // learned inputs needs its batches on the host.
  if (job.model().relates() || (!job.devices.first().on_host() && !sampled.devices_may_sample))
    return std::nullopt;

  const PagedParts paged = OpenPagedParts(job, source, job.dataset);
  ShelfPlanner planner(job, paged, sampled);
  if (!planner.Plan()) return std::nullopt;
  // Rows that the host has cached still have to be added up there, or sent to a device.
  Plan passed = summary;
  passed.passes = CeilDiv(summary.batches, summary.window_batches);
  const bool shared = SharesBudget(job.devices.first(), job.resources);
  const uint64_t bytes = planner.bytes * job.ranks.size();
  if (bytes >= LoaderBytes(job, sampled, shared ? summary : passed)) return std::nullopt;

  const ShelfPlan& plan = planner.plan;
  summary.mix_fits = true;
  summary.paged_bytes = bytes;
  summary.parts_overlap = planner.pages_ahead;
  summary.window_batches = std::min(plan.window * loader.window.group, summary.batches);
  summary.passes = 1;
  summary.features_fit = summary.dataset_fits = false;
  summary.device_rows = std::min(plan.room.rows, info.nodes);
  summary.device_samples = plan.device_samples;
  summary.device_lists = false;
  summary.packed_batches = summary.slices = 0;
  return plan;
}

PagedParts OpenPagedParts(const TrainingJob& job, const PartSource& source, const Graph& graph) {
  Scanner scanner(job.resources,
                  ScanShape::Smallest(graph.adjacency().offsets.bytes(), job.resources.io),
                  Caching::kNever);
  return {scanner, source, graph, job.model().aggregation(0).weights};
}

}  // namespace sluice

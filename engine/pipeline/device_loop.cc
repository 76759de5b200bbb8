#include "engine/pipeline/device_loop.h"

#include <algorithm>
#include <utility>

#include "engine/pipeline/deal_batches.h"
#include "engine/pipeline/device_plan.h"
#include "engine/pipeline/typed_device_epoch.h"
#include "engine/rows/scan_profile.h"

namespace sluice {

// One run through the batches of a spec. Each vector has an entry for each share of a step, except
// that the last lookahead may leave the last shares out.
class DeviceLoop::Epoch {
 public:
  Epoch(DeviceLoop& loop, const BatchSpec& spec, uint64_t first, std::span<const KeptRows> kept,
        Profile& profile)
      : loop_(loop),
        spec_(spec),
        unsampled_{first, spec.batches()},
        kept_(kept),
        profile_(profile) {
    for (size_t share = 0; share < loop.rows_.group; ++share) {
      samplers_.emplace_back(*loop.devices_[DeviceOf(share)], loop.graph_, loop.scanner_,
                             loop.columns_.On(DeviceOf(share)), spec, loop.plan_.lookahead);
      loop.damage_checks_.push_back(samplers_.back().DamageCheck());
    }
  }

  void Run(const BatchConsumer& consume) {
    for (size_t started = StartLookahead(); started > 0;) {
      const Stopwatch waiting;
      ahead_.clear();
      for (size_t share = 0; share < started; ++share) ahead_.push_back(samplers_[share].Finish());
      profile_.compute_seconds += waiting.Seconds();
      started = StartLookahead();
      const size_t steps = ahead_.front().size;
      const size_t windows = CeilDiv(steps, MostInWindow());
      for (size_t window = 0; window < windows; ++window)
        RunWindow(ShareOf(steps, windows, window), consume);
    }
    std::vector<uint64_t> rows;
    for (DeviceSampler& sampler : samplers_) {
      std::vector<uint64_t> counted = sampler.Settle();
      if (rows.empty()) rows = std::move(counted);
    }
    loop_.damage_checks_.clear();
    RecordRowCounts(std::move(rows), profile_);
  }

 private:
  size_t DeviceOf(size_t share) const { return share * loop_.devices_.size() / loop_.rows_.group; }

  // Returns the number of shares that have any of its batches.
  size_t StartLookahead() {
    const ScanTimer timer(loop_.scanner_);
    const auto indices = DealBatches(spec_, unsampled_, samplers_.size(), loop_.plan_.lookahead);
    for (size_t share = 0; share < indices.size(); ++share) samplers_[share].Start(indices[share]);
    timer.AddTo(profile_, kSamplingStage);
    return indices.size();
  }

  // The plan rests on bounds, and the batches' real sizes often let a window have more.
  size_t MostInWindow() const {
    size_t most = ahead_.front().size;
    for (size_t share = 0; share < ahead_.size(); ++share) {
      const HopBound hop = samplers_[share].LastHopOf(ahead_[share]);
      most = MostWithin(most, loop_.plan_.window_bytes, [&](uint64_t batches) {
        return DeviceWindowBytes(*loop_.devices_.front(), loop_.graph_, hop, loop_.rows_, batches);
      });
    }
    return std::max<size_t>(most, 1);
  }

  // The batches that a share has in those steps of the lookahead.
  std::span<Batch> BatchesOf(size_t share, Range steps) {
    const std::span<Batch> all = ahead_[share].batches;
    return all.subspan(steps.begin, std::min(steps.end, all.size()) - steps.begin);
  }

  void RunWindow(Range steps, const BatchConsumer& consume) {
    const ScanTimer sampling(loop_.scanner_);
    std::vector<DeviceEdges> last_hops;
    uint64_t batches = 0;
    for (size_t share = 0; share < ahead_.size() && steps.begin < ahead_[share].size; ++share) {
      const size_t count = BatchesOf(share, steps).size();
      last_hops.push_back(
          samplers_[share].SampleLastHop(ahead_[share], {steps.begin, steps.begin + count}));
      batches += count;
    }
    sampling.AddTo(profile_, kSamplingStage);
    ++profile_.windows;
    profile_.largest_window = std::max(profile_.largest_window, batches);
    const uint64_t read_before = loop_.scanner_.stats().bytes_read;
    if (loop_.rows_.passes) PassRows(steps, last_hops.size());
    ++(loop_.scanner_.stats().bytes_read == read_before ? profile_.cached_windows
                                                        : profile_.sequential_windows);
    for (size_t step = steps.begin; step < steps.end; ++step) RunStep(step, consume);
  }

  void PassRows(Range steps, size_t shares) {
    const ScanTimer timer(loop_.scanner_);
    const Column& features = loop_.graph_.features();
    const auto add = [&](size_t device, const portable::Slab& slab) {
      for (size_t share = 0; share < shares; ++share) {
        if (DeviceOf(share) != device) continue;
        for (Batch& batch : BatchesOf(share, steps)) {
          AddSlab(*loop_.devices_[device],
                  {.table = slab.data, .type = features.float_type(), .rows = slab.rows},
                  loop_.rows_.input, edge_keys_, batch.input());
        }
      }
    };
    loop_.pager_.Pass(features, {0, loop_.rows_.first_kept_row}, {0, DeviceOf(shares - 1) + 1},
                      add);
    timer.AddTo(profile_, kGatherStage);
    profile_.starved_seconds += timer.Seconds();
  }

  void RunStep(size_t step, const BatchConsumer& consume) {
    loop_.scanner_.resources().monitor.CheckStop();
    const Stopwatch watch;
    const EffortWatch effort;
    std::vector<Batch> group;
    for (size_t share = 0; share < ahead_.size() && step < ahead_[share].size; ++share) {
      const size_t device = DeviceOf(share);
      Batch& batch = group.emplace_back(std::move(ahead_[share].batches[step]));
      BatchInput& input = batch.input();
      if (!kept_.empty()) {
        kept_[device].AddTo(*loop_.devices_[device], loop_.rows_.input, edge_keys_, input);
      } else if (!loop_.rows_.passes) {  // The graph has no features.
        input.sums = loop_.rows_.input;
        input.sums.rows = input.destinations();
      }
    }
    consume(group);
    profile_.compute_effort += effort.Read();
    profile_.compute_seconds += watch.Seconds();
  }

  DeviceLoop& loop_;
  const BatchSpec& spec_;
  Range unsampled_;
  std::span<const KeptRows> kept_;
  Profile& profile_;
  EdgeKeys edge_keys_{loop_.graph_.info().nodes};
  std::deque<DeviceSampler> samplers_;
  std::vector<DeviceSampler::Lookahead> ahead_;
};

DeviceLoop::DeviceLoop(const Graph& graph, DeviceSpan devices, const LoaderPlan& plan,
                       Scanner& scanner, std::deque<Uploader>& uploaders)
    : graph_(graph),
      devices_(devices),
      rows_(plan.window),
      plan_(plan.device.value_or(DevicePlan())),
      scanner_(scanner),
      pager_(scanner, uploaders, plan_.slab_bytes) {}

void DeviceLoop::Run(const BatchSpec& spec, uint64_t first, std::span<const KeptRows> kept,
                     Profile& profile, const BatchConsumer& consume) {
  const ScanTimer timer(scanner_);
  if (spec.typed != nullptr) {
    for (const Column& column : plan_.kept_columns) columns_.Keep(column);
    timer.AddTo(profile, kSamplingStage);
    TypedDeviceEpoch(graph_, devices_, plan_, scanner_, columns_, spec, profile)
        .Run(first, consume);
    return;
  }
  for (const Column* column : DeviceHops::ColumnsFor(graph_, spec.hops.front().aggregation)) {
    if (plan_.keeps_lists) columns_.Keep(*column);
  }
  timer.AddTo(profile, kSamplingStage);
  Epoch(*this, spec, first, kept, profile).Run(consume);
}

}  // namespace sluice

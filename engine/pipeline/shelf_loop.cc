#include "engine/pipeline/shelf_loop.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "engine/pipeline/deal_batches.h"
#include "engine/rows/last_hop.h"
#include "engine/rows/scan_profile.h"
#include "engine/sample/norms.h"
#include "engine/sample/sampler.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

uint64_t CountInputRows(BufferManager& memory, EdgeKeys edge_keys, const BatchInput& input) {
  const auto keys = memory.AllocateArray<uint64_t>(input.keys.size(), "sampled edges");
  std::ranges::copy(input.keys, keys.begin());
  SortKeys(keys.span());
  return edge_keys.CountSources(keys.span());
}

DeviceBuffer SendWhole(Scanner& scanner, Device& device, const Column& column) {
  DeviceBuffer buffer = device.Allocate(column.bytes(), "the degrees");
  ScanBytes(scanner, column.file(), {0, column.bytes()},
            [&, to = buffer.data](std::span<const std::byte> bytes) mutable {
              device.Write(std::exchange(to, to + bytes.size()), bytes);
            });
  return buffer;
}

}  // namespace

Range ColumnsOf(const BatchSpec& spec, size_t device, size_t devices) {
  const uint64_t together = spec.own.size() / devices;
  const uint64_t first = spec.own.begin + (device * together);
  return {ShareOf(spec.batch_size, spec.shares, first).begin,
          ShareOf(spec.batch_size, spec.shares, first + together - 1).end};
}

bool FitsOnShelves(const PagedParts& parts, size_t devices, const ShelfPlan& plan,
                   const BatchSpec& spec) {
  for (size_t device = 0; device < devices; ++device) {
    const auto stays = spec.order->StaysOf(ColumnsOf(spec, device, devices), plan.span());
    if (!parts.PeakOf(stays, plan.span()).FitsIn(plan.room)) return false;
  }
  return true;
}

ShelfLoop::ShelfLoop(const Resources& resources, const PagedParts& parts, DeviceSpan devices,
                     const ShelfPlan& plan, const BatchSpec& spec)
    : parts_(parts),
      devices_(devices),
      plan_(plan),
      spec_(spec),
      together_(spec.own.size() / devices.size()),
      scanner_(resources, plan.scan, plan.caching) {
  for (size_t i = 0; i < devices.size(); ++i) {
    shelves_.emplace_back(resources, parts, *devices[i], plan.room, plan.paging,
                          spec.order->StaysOf(ColumnsOf(spec, i, devices.size()), plan.span()));
    if (!plan.device_samples) continue;
    if (spec.hops.front().aggregation.has_norms())
      norms_.push_back(SendWhole(scanner_, *devices[i], parts.graph.node_column(kNormsColumn)));
    for (size_t share = 0; share < together_; ++share)
      samplers_.emplace_back(*devices[i], parts.graph, scanner_, SlabsOf(i), spec, plan.window);
  }
}

DeviceHops::Slabs ShelfLoop::SlabsOf(size_t device) const {
  return [this, device](const Column& column, const auto& visit) {
    const Graph& graph = parts_.graph;
    if (&column == &graph.node_column(kNormsColumn))
      return visit(portable::Slab{norms_[device].data, sizeof(float), {0, column.rows}});
    for (const PartLists* lists : shelves_[device].lists()) {
      if (&column == &graph.adjacency().offsets) {
        visit(lists->offsets);
      } else {
        visit(&column == &graph.adjacency().neighbours ? lists->neighbours : lists->weights);
      }
    }
  };
}

void ShelfLoop::Run(uint64_t first_step, Profile& profile, const BatchConsumer& consume) {
  plan_.device_samples ? SampleOnDevices(first_step, profile, consume)
                       : SampleOnHost(first_step, profile, consume);
  // A share of the last step may be empty, and leave its part unused and still on its way.
  Hold({spec_.steps(), spec_.steps()}, profile);
  for (const PartShelf& shelf : shelves_) shelf.Record(profile);
  RecordStorage(scanner_, profile);
}

void ShelfLoop::CheckDamage() const {
  for (const DeviceSampler& sampler : samplers_) sampler.DamageCheck()();
  for (const PartShelf& shelf : shelves_) shelf.rows().CheckDamage();
}

Range ShelfLoop::WindowAt(uint64_t step) const {
  return {step, std::min(step + plan_.window, spec_.steps())};
}

void ShelfLoop::Hold(Range steps, Profile& profile) {
  const Stopwatch watch;
  for (PartShelf& shelf : shelves_) shelf.Hold(steps);
  profile.starved_seconds += watch.Seconds();
}

void ShelfLoop::SampleOnHost(uint64_t first_step, Profile& profile, const BatchConsumer& consume) {
  const Resources& resources = scanner_.resources();
  const Graph& graph = parts_.graph;
  std::vector<const PartLists*> lists;
  PartAdjacency adjacency(resources.pool, graph, lists);
  Sampler sampler(graph, scanner_, spec_, &adjacency);
  std::vector<uint64_t> row_counts;
  for (Range steps = WindowAt(first_step); steps.size() > 0; steps = WindowAt(steps.end)) {
    Hold(steps, profile);
    const ScanTimer timer(scanner_);
    lists.clear();
    for (const PartShelf& shelf : shelves_)
      std::ranges::copy(shelf.lists(), std::back_inserter(lists));
    std::ranges::sort(lists, {}, [](const PartLists* one) { return one->offsets.rows.begin; });
    std::vector<Batch> batches =
        sampler.SampleInnerHops({spec_.PositionOf(steps.begin), spec_.PositionOf(steps.end)});
    sampler.SampleLastHop(batches);
    ApplyNorms(scanner_, graph, spec_.hops.back(), batches);
    if (!batches.empty() && row_counts.size() < kCountedBatches) {
      row_counts.push_back(
          CountInputRows(resources.memory, EdgeKeys(graph.info().nodes), batches.front().input()));
    }
    timer.AddTo(profile, kSamplingStage);
    profile.starved_seconds += timer.Seconds();
    ++profile.windows;
    profile.largest_window = std::max<uint64_t>(profile.largest_window, batches.size());
    for (std::span<Batch> left = batches; !left.empty();) {
      const std::span<Batch> step = left.first(std::min<size_t>(spec_.own.size(), left.size()));
      RunStep({std::move_iterator(step.begin()), std::move_iterator(step.end())}, profile, consume);
      left = left.subspan(step.size());
    }
  }
  RecordRowCounts(std::move(row_counts), profile);
}

void ShelfLoop::SampleOnDevices(uint64_t first_step, Profile& profile,
                                const BatchConsumer& consume) {
  Range unsampled{spec_.PositionOf(first_step), spec_.batches()};
  // Starts on the next window, and returns the number of shares that have batches in it.
  const auto start = [&] {
    const ScanTimer timer(scanner_);
    const auto indices = DealBatches(spec_, unsampled, samplers_.size(), plan_.window);
    for (size_t share = 0; share < indices.size(); ++share) samplers_[share].Start(indices[share]);
    timer.AddTo(profile, kSamplingStage);
    return indices.size();
  };
  Range steps = WindowAt(first_step);
  Hold(steps, profile);
  for (size_t started = start(); started > 0; steps = WindowAt(steps.end)) {
    const Stopwatch waiting;
    std::vector<DeviceSampler::Lookahead> ahead;
    ahead.reserve(started);
    for (size_t share = 0; share < started; ++share) ahead.push_back(samplers_[share].Finish());
    profile.compute_seconds += waiting.Seconds();
    Hold({steps.begin, WindowAt(steps.end).end}, profile);
    started = start();
    std::vector<DeviceEdges> last_hops;
    last_hops.reserve(ahead.size());
    for (size_t share = 0; share < ahead.size(); ++share)
      last_hops.push_back(samplers_[share].SampleLastHop(ahead[share], {0, ahead[share].size}));
    ++profile.windows;
    profile.largest_window = std::max(profile.largest_window, steps.size() * ahead.size());
    for (size_t step = 0; step < ahead.front().size; ++step) {
      std::vector<Batch> batches;
      for (DeviceSampler::Lookahead& one : ahead) {
        if (step < one.size) batches.push_back(std::move(one.batches[step]));
      }
      RunStep(std::move(batches), profile, consume);
    }
  }
  RecordRowCounts(samplers_.front().Settle(), profile);
}

void ShelfLoop::RunStep(std::vector<Batch> batches, Profile& profile,
                        const BatchConsumer& consume) const {
  scanner_.resources().monitor.CheckStop();
  const ScanTimer gathering(scanner_);
  for (size_t i = 0; i < batches.size(); ++i)
    shelves_[i / together_].rows().AddTo(plan_.input, batches[i].input());
  gathering.AddTo(profile, kGatherStage);
  const ScanTimer computing(scanner_);
  consume(batches);
  computing.AddTo(profile, kComputeStage);
}

}  // namespace sluice

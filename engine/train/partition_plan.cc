#include "engine/train/partition_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/pipeline/scratch_plan.h"
#include "engine/run/part_optimisers.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

constexpr double kImbalance = 1.03;  // The partitioner's default.

// What to do about parts that have more rows than `room`.
std::string Alternatives(const PartSource& source, std::span<const uint32_t> parts, uint64_t room) {
  uint64_t own = 0;
  for (const uint32_t part : parts) own = std::max(own, source.parts.nodes(part).size());
  std::string text;
  if (own < room) {
    text += fmt::format(", or keep the best-connected halo nodes with --halo-limit {}",
                        (room - own) * 9 / 10);
  }
  // As parts are cut finer their halos shrink too, but only about as the square root, and never
  // below the neighbours of a hub and of the few nodes that come with it.
  const uint64_t degree = source.dataset.info().max_degree;
  const auto fits_when_cut = [&](uint64_t count) {
    const double finer = static_cast<double>(count) / source.parts.size();
    return std::ranges::all_of(parts, [&](uint32_t part) {
      const auto nodes = static_cast<double>(source.parts.nodes(part).size());
      const auto halo = static_cast<double>(source.parts.halo_size(part));
      const double floor = std::min(nodes + halo, 1.5 * static_cast<double>(degree));
      const double whole =
          floor +
          std::max((nodes / finer) + (halo / std::sqrt(finer)) - (floor / std::sqrt(finer)), 0.0);
      return std::min(whole, (nodes / finer) + static_cast<double>(source.halo_limit)) *
                 kImbalance <=
             static_cast<double>(room);
    });
  };
  const uint64_t most = std::min<uint64_t>(kMaxParts, source.dataset.info().nodes);
  uint64_t count = 2 * uint64_t{source.parts.size()};
  while (count <= most && !fits_when_cut(count)) count += std::bit_floor(count) / 2;
  if (count <= most) return text + fmt::format(", or partition into about {} parts", count);
  return text + fmt::format(
                    ". More parts are unlikely to help: there is room for {} rows, and one node "
                    "has {} neighbours",
                    room, degree);
}

}  // namespace

PartitionPlan::PartitionPlan(const TrainingJob& job, const PartSource& source) {
  const Resources& resources = job.resources;
  const DeviceSpan devices = job.devices.list;
  const bool shared = SharesBudget(job.devices.first(), resources);
  const uint32_t batch_size = job.options().batch_size;
  uint64_t batches = 0;
  uint64_t most_batches = 0;
  uint64_t all_bytes = 0;
  for (uint32_t part = 0; part < source.parts.size(); ++part) {
    const uint64_t count = CeilDiv(source.parts.training(part).size(), batch_size);
    if (count == 0) continue;
    parts.push_back(part);
    batches += count;
    most_batches = std::max(most_batches, count);
    all_bytes += source.keeper.Footprint(source.rows(part));
  }
  const uint32_t largest =
      std::ranges::max(parts, {}, [&](uint32_t part) { return source.rows(part); });
  const uint64_t part_bytes = source.keeper.Footprint(source.rows(largest));

  SampledJob train = job.Describe(batch_size, devices.size());
  train.host_bytes += PartsFootprint(source.parts.size());
  SampledJob evaluate = train;
  evaluate.features = SampledJob::Features::kPassed;
  const uint64_t parameters = job.model().tensors().Footprint();
  if (job.servers != nullptr) {
    train.host_bytes += 3 * parameters;
    train.batches = batches;
    training = validation = test = job.PlanFor(devices, train);
    summary = training.summary;
    summary.parts = parts.size();
    summary.parts_overlap = training.window.overlaps;
    return;
  }
  if (shared) evaluate.host_bytes += (devices.size() - 1) * Learner::kParameterSets * parameters;
  paging = ScanShape::Smallest(job.dataset.largest_column_bytes(), resources.io);
  train.features = SampledJob::Features::kPaged;
  train.batches = most_batches;
  train.loaders = devices.size();
  train.host_bytes += devices.size() * (PartPager::Footprint(source, job.devices.first(), paging) +
                                        (3 * parameters));
  const LeastMemory to_train(resources, job.dataset, devices.first(1), train);
  const LeastMemory to_evaluate(resources, job.dataset, devices.first(1), evaluate);
  const uint64_t host = std::max(to_train.host, to_evaluate.host);
  const uint64_t device = std::max(to_train.device, to_evaluate.device);

  // A part must fit on each device beside the rest.
  const auto room_on = [&](const Device& one) {
    const uint64_t available = one.memory().available();
    return shared ? (available - std::min(available, host)) / devices.size()
                  : available - std::min(available, device);
  };
  const Device& tightest =
      **std::ranges::min_element(devices, {}, [&](const auto& one) { return room_on(*one); });
  uint64_t room = room_on(tightest);
  const uint64_t with_part = shared ? host + (devices.size() * part_bytes) : device + part_bytes;
  if (part_bytes > room) {
    tightest.memory().Require(
        with_part,
        fmt::format("training on part {}, with its {} nodes and {} more in its halo,", largest,
                    source.parts.nodes(largest).size(),
                    source.rows(largest) - source.parts.nodes(largest).size()),
        room > 0 ? Alternatives(source, parts, source.keeper.MostRowsWithin(room))
                 : SmallerBatches(batch_size));
  }
  resources.memory.Require(host, "one batch", SmallerBatches(batch_size));

  // Where parts and batches share a budget, room for two parts comes first, then faster reads. A
  // third part saves a read of itself each epoch, so batches get a share before that.
  const uint64_t wanted = std::min(all_bytes, 2 * part_bytes <= room ? 2 * part_bytes : part_bytes);
  const uint64_t spare =
      shared ? room - wanted : (resources.memory.available() - host) / devices.size();
  const ScanShape grown = paging.Grown(spare, job.dataset.info().bytes);
  const uint64_t growth = grown.Footprint() - paging.Footprint();
  paging = grown;
  train.host_bytes += devices.size() * growth;
  cache_bytes = room;
  if (shared) {
    room -= growth;
    cache_bytes = std::min(all_bytes, std::max(wanted, room / 4 * 3));
    // No use can be made of room for part of a part.
    if (cache_bytes < all_bytes && wanted == part_bytes) cache_bytes = wanted;
    train.host_bytes += devices.size() * cache_bytes;
    evaluate.host_bytes += devices.size() * cache_bytes;
  }
  training = PlanLoader(resources, job.dataset, devices.first(1), train);
  const uint64_t optimisers =
      job.config.averages() && job.options().out.empty()
          ? PartOptimisers::ScratchBytes(job.model().tensors(), source.parts.size())
          : 0;
  const auto plan_for = [&](Split split) {
    SampledJob one = evaluate;
    const uint64_t steps =
        CeilDiv(SplitSize(job.dataset.info(), split), uint64_t{batch_size} * job.ranks.size());
    one.batches = std::max(one.batches, steps);
    LoaderPlan plan = PlanLoader(resources, job.dataset, devices.first(1), one);
    // Each evaluation has a loader of its own, so scratch files must pay within one.
    one.batches = steps;
    one.epochs = 1;
    one.read_plan = job.options().read_plan;
    one.scratch_bytes =
        RoomToPack(resources, job.scratch_bytes + optimisers, job.ranks.host().size());
    ConsiderScratch(resources, job.dataset, one, plan);
    return plan;
  };
  validation = plan_for(Split::kValid);
  test = plan_for(Split::kTest);

  summary = training.summary;
  summary.minimum_memory = resources.memory.BudgetFor(shared ? with_part : host);
  summary.minimum_device_memory = shared ? 0 : tightest.memory().BudgetFor(with_part);
  summary.batches = batches;
  summary.features_fit = all_bytes <= cache_bytes;
  summary.dataset_fits &= summary.features_fit;
  summary.passes = summary.features_fit ? 0 : 1;
  summary.device_rows = source.rows(largest);
  summary.parts = parts.size();
  summary.parts_overlap = summary.features_fit || 2 * part_bytes <= cache_bytes;
  summary.scratch_bytes =
      std::max(validation.summary.scratch_bytes, test.summary.scratch_bytes) + optimisers;
}

}  // namespace sluice

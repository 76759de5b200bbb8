#include "engine/train/partition_plan.h"

#include <algorithm>

#include "engine/nn/learner.h"
#include "engine/run/part_optimisers.h"

namespace sluice {

PartitionPlan::PartitionPlan(const TrainingJob& job, const JobParts& job_parts) {
  const PartSource& source = job_parts.source();
  const std::vector<uint32_t>& parts = job_parts.trained();
  const Resources& resources = job.resources;
  const DeviceSpan devices = job.devices.list;
  const bool shared = SharesBudget(job.devices.first(), resources);
  const uint32_t batch_size = job.options().batch_size;
  uint64_t batches = 0;
  uint64_t most_batches = 0;
  uint64_t all_bytes = 0;
  for (const uint32_t part : parts) {
    const uint64_t count = CeilDiv(source.parts.training(part).size(), batch_size);
    batches += count;
    most_batches = std::max(most_batches, count);
    all_bytes += source.keeper.Footprint(source.rows(part));
  }
  const uint32_t largest = job_parts.largest();
  const uint64_t part_bytes = source.keeper.Footprint(source.rows(largest));

  SampledJob train = job.Describe(batch_size, devices.size());
  train.host_bytes += job_parts.Footprint();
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
  job_parts.RequireRoom(tightest.memory(), with_part, room);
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
  validation = job_parts.PlanEvaluation(evaluate, Split::kValid, optimisers);
  test = job_parts.PlanEvaluation(evaluate, Split::kTest, optimisers);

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

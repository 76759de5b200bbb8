#include "engine/train/training_job.h"

#include <algorithm>
#include <cmath>

#include "engine/device/replicas.h"
#include "engine/nn/batch_input.h"
#include "engine/remote/servers.h"
#include "engine/run/typed_options.h"
#include "engine/run/typed_run.h"
#include "engine/sample/reverses.h"
#include "engine/train/forward_pass.h"
#include "engine/train/input_table.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr uint32_t kUsualEpochs = 10;  // The epochs that a plan counts on, if none are given.

// The most examples that one device takes of a step.
uint32_t ShareOfBatch(const TrainingJob& job) {
  const uint32_t batch_size = job.options().batch_size;
  const uint64_t shares = job.ranks.size() * job.devices.list.size() * job.replicas();
  if (batch_size < shares) {
    Fail(ErrorKind::kUsage, "--batch-size is {}, but must be at least the {} {} that share it",
         batch_size, shares, job.ranks.size() > 1 ? "ranks" : "devices");
  }
  return CeilDiv(batch_size, shares);
}

// The host memory that the job takes beside its loader's, in bytes.
uint64_t HostBytesOf(const TrainingJob& job, const TaskBounds& bounds, size_t learners) {
  return job.loop_bytes + GatherToRootFootprint(job, job.replicas() * bounds.seeds) +
         (learners * bounds.learner_bytes) + (job.resources.pool.threads() * bounds.sampling_bytes);
}

}  // namespace

Examples TrainingJob::examples() const {
  return {dataset, config.typed() ? &FindTask(dataset, options().target) : nullptr};
}

const TensorList& TrainingJob::tensors() const {
  return config.in_time() ? std::get<TensorList>(any_model) : network().tensors();
}

const Network& TrainingJob::network() const {
  if (config.typed()) return typed().model();
  return model();
}

// Each replica of a link model would need negatives of its own, and a table has one copy.
uint32_t TrainingJob::replicas() const {
  if (!mixes || config.links() || config.learns()) return 1;
  const uint64_t all = ranks.size() * devices.list.size();
  const uint32_t each = ReplicaCollectives::OnEach(all);
  return options().batch_size < all * each ? 1 : each;
}

BatchSpec TrainingJob::SpecOf(Split split, RandomKey key) const {
  BatchSpec spec = task->Seeds(split);
  spec.batch_size = options().batch_size;
  spec.shuffle = split == Split::kTrain;
  if (config.typed()) {
    spec.typed = &typed().sampling();
    spec.keyed_by_batch = split == Split::kTrain;
  } else {
    spec.hops = model().Hops(options().model.fanout);
  }
  spec.key = key;
  return spec;
}

BatchSpec TrainingJob::Shared(BatchSpec whole) const {
  const uint64_t own = devices.list.size() * replicas();
  whole.shares = ranks.size() * own;
  whole.own = {ranks.rank() * own, (ranks.rank() + 1) * own};
  whole.draws_by_step = mixes;
  return whole;
}

SampledJob TrainingJob::Describe(uint32_t batch_size, size_t learners) const {
  const Model& model = this->model();
  const Device& device = devices.first();
  const Precision precision = options().precision;
  const TaskBounds bounds = task->Bounds(batch_size);
  const Degrees degrees =
      model.sends_both_ways() ? ReversesBound(dataset).degrees : dataset.edges().degrees;
  const auto hops_of = [&](uint64_t seeds) {
    return BoundHops(degrees, seeds, model.Hops(options().model.fanout));
  };
  const std::vector<HopBound> hops = hops_of(bounds.seeds);
  const uint64_t step =
      Learner::StepFootprint(device, model, precision, hops_of(bounds.training_seeds)) +
      bounds.loss_bytes;
  const uint64_t forward = DeviceModel::Footprint(device, model, precision, hops, Output::kLogits);
  SampledJob sampled{.hops = hops,
                     .input = model.InputLayout(precision),
                     .batches = CeilDiv(bounds.examples, batch_size),
                     .epochs = options().epochs.value_or(kUsualEpochs),
                     .host_bytes = HostBytesOf(*this, bounds, learners),
                     .device_bytes = std::max({step, forward, bounds.scoring_bytes}) +
                                     (Learner::kParameterSets * model.tensors().Footprint()),
                     .seed_file_bytes = bounds.seed_file_bytes,
                     .batch_size = options().batch_size,
                     .looks_ahead = looks_ahead,
                     .hidden_edges = bounds.hidden_edges};
  if (model.sends_both_ways() || config.has_link_view())
    sampled.topology_bytes = ReversesBound(dataset).bytes + bounds.seed_file_bytes;
  if (config.learns()) {
    const uint64_t rows = hops.back().destinations;
    sampled.host_bytes += learners * LearnedRows::HostFootprint(config.table_shape(), rows);
    sampled.device_bytes +=
        LearnedRows::DeviceFootprint(device, config.table_shape(), rows) + table_device_bytes;
  }
  return sampled;
}

SampledJob TrainingJob::DescribeShared() const {
  const uint32_t share = ShareOfBatch(*this);
  SampledJob sampled = Describe(share, devices.list.size() * replicas());
  sampled.batches = CeilDiv(sampled.batches, ranks.size());
  if (!mixes) return sampled;
  const TensorList& tensors = model().tensors();
  sampled.together = replicas();
  sampled.listed_parts = std::min(share, dataset.info().parts);
  sampled.device_bytes +=
      ((replicas() - 1) *
       ((Learner::kParameterSets * tensors.Footprint()) + LossLog::Footprint())) +
      ReplicaCollectives::DeviceFootprint(ranks.size() * devices.list.size(), tensors.floats());
  return sampled;
}

TypedLoad TrainingJob::DescribeTyped() const {
  const TypedRun& run = typed();
  const TaskTable& table_of_task = FindTask(dataset, options().target);
  const Device& device = devices.first();
  const Precision precision = options().precision;
  const uint32_t share = ShareOfBatch(*this);
  const TaskBounds bounds = task->Bounds(share);
  const TypedBounds any(dataset, run.sampling(), bounds.seeds, table_of_task.info.timed);
  const TypedBounds training(dataset, run.sampling(), bounds.training_seeds,
                             table_of_task.info.timed);
  const uint64_t step = run.model().StepFootprint(device, precision, training) + bounds.loss_bytes;
  const uint64_t forward = run.model().Footprint(device, precision, any, Output::kLogits);
  return {.sampling = run.sampling(),
          .bounds = any,
          .label_bytes = table_of_task.label_bytes(),
          .batches = CeilDiv(CeilDiv(bounds.examples, share), ranks.size()),
          .epochs = options().epochs.value_or(kUsualEpochs),
          .host_bytes = std::max(HostBytesOf(*this, bounds, devices.list.size()),
                                 RunEncoders::StartFootprint(dataset, resources.io)),
          .device_bytes = std::max(step, forward) +
                          (Learner::kParameterSets * run.model().tensors().Footprint()),
          .batch_size = options().batch_size};
}

LoaderPlan TrainingJob::PlanFor(DeviceSpan some_devices, const SampledJob& sampled) const {
  return servers == nullptr ? PlanLoader(resources, dataset, some_devices, sampled)
                            : servers->Plan(some_devices, sampled);
}

void TrainingJob::Load(Loader& loader, const BatchSpec& spec, Split split, uint64_t first,
                       Profile& profile, const Loader::Consumer& consume,
                       const RowPreview& preview) const {
  const auto prefetched = [&](std::span<const Batch> batches) {
    if (table != nullptr) table->rows().Prefetch(batches, &loader, preview);
    consume(batches);
  };
  servers == nullptr ? loader.Run(spec, first, profile, prefetched)
                     : servers->Run(loader, spec, split, first, profile, prefetched);
}

ModelInput TrainingJob::InputOf(Device& device, const Batch& batch, bool has_gradient) const {
  return table == nullptr ? ModelInputOf(batch)
                          : table->rows().InputOf(device, batch, has_gradient);
}

bool TrainingJob::Resumable(const Error& error) const {
  if (error.kind() == ErrorKind::kDiverged) return false;
  // A table on servers is whole only if every trainer and every shard is between two steps.
  if (!options().table.servers.empty())
    return error.kind() == ErrorKind::kInterrupted && ranks.size() == 1;
  return error.kind() == ErrorKind::kInterrupted || error.kind() == ErrorKind::kNetwork ||
         ranks.failed().stop_requested();
}

void TrainingJob::FailDiverged() const {
  Fail(ErrorKind::kDiverged,
       "training diverged: the loss or a weight is not finite. The last good checkpoint is kept; "
       "lower --lr (now {}){}{}",
       options().lr, config.learns() ? " or --table-lr" : "",
       config.typed() ? "" : ", or import the features with --feature-scaling standard");
}

void TrainingJob::CheckFinite(std::span<const float> values) const {
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    FailDiverged();
}

}  // namespace sluice

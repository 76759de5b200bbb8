#include "engine/train/training_job.h"

#include <algorithm>
#include <cmath>
#include <future>

#include "engine/link/link_scorer.h"
#include "engine/link/link_splits.h"
#include "engine/nn/link_loss.h"
#include "engine/remote/servers.h"
#include "engine/train/learned_rows.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr uint32_t kUsualEpochs = 10;  // What a plan counts on, if no number is given.

}  // namespace

const Graph& TrainingJob::message_graph() const {
  return links == nullptr ? dataset : links->graph();
}

BatchSpec TrainingJob::SpecOf(Split split, RandomKey key) const {
  return {.seeds = links == nullptr ? &dataset.split(split).file() : links->file(split),
          .seed_bytes = dataset.id_bytes(),
          .chosen = {0, links == nullptr ? SplitSize(dataset.info(), split) : links->size(split)},
          .batch_size = options().batch_size,
          .shuffle = split == Split::kTrain,
          .labels = links == nullptr,
          .hops = model.Hops(options().model.fanout),
          .norms = norms.get(),
          .key = key,
          .negatives = links == nullptr ? 0 : options().link.negatives,
          .sides = links == nullptr ? nullptr : links->sides()};
}

BatchSpec TrainingJob::AllNodesSpec() const {
  const uint32_t own = devices.list.size();
  const uint64_t share =
      std::min(CeilDiv(options().batch_size, ranks.size() * own), links->size(Split::kTrain));
  return {.chosen = {0, dataset.info().nodes},
          .batch_size = static_cast<uint32_t>(((2 * share) + options().link.negatives) * own),
          .shares = own,
          .own = {0, own},
          .hops = model.Hops(options().model.fanout),
          .norms = norms.get(),
          .key = RunKeys(options().seed).Evaluation()};
}

BatchSpec TrainingJob::SharedSpec(Split split, RandomKey key) const {
  const uint64_t own = devices.list.size();
  BatchSpec spec = SpecOf(split, key);
  spec.shares = ranks.size() * own;
  spec.own = {ranks.rank() * own, (ranks.rank() + 1) * own};
  return spec;
}

SampledJob TrainingJob::DescribeShared() const {
  const uint64_t shares = ranks.size() * devices.list.size();
  if (options().batch_size < shares) {
    Fail(ErrorKind::kUsage, "--batch-size is {}, but must be at least the {} {} that share it",
         options().batch_size, shares, ranks.size() > 1 ? "ranks" : "devices");
  }
  SampledJob sampled = Describe(CeilDiv(options().batch_size, shares), devices.list.size());
  sampled.batches = CeilDiv(sampled.batches, ranks.size());
  return sampled;
}

LoaderPlan TrainingJob::PlanFor(DeviceSpan some_devices, const SampledJob& sampled) const {
  return servers == nullptr ? PlanLoader(resources, dataset, some_devices, sampled)
                            : servers->Plan(some_devices, sampled);
}

void TrainingJob::Load(Loader& loader, const BatchSpec& spec, Split split, uint64_t first,
                       Profile& profile, const Loader::Consumer& consume) const {
  const auto prefetched = [&](std::span<const DeviceBatch> batches) {
    if (learned != nullptr) learned->Prefetch(batches, loader);
    consume(batches);
  };
  servers == nullptr ? loader.Run(spec, first, profile, prefetched)
                     : servers->Run(loader, spec, split, first, profile, prefetched);
}

SampledJob TrainingJob::Describe(uint32_t batch_size, size_t learners) const {
  const DatasetInfo& info = dataset.info();
  const Device& device = devices.first();
  const uint64_t training = config.links() ? LinkSplits::MostTraining(info) : info.train;
  const uint64_t negatives = options().link.negatives;
  const auto bound = [&](uint64_t size) {
    const uint64_t seeds = std::min<uint64_t>(batch_size, size);
    return BoundHops(dataset.edges().degrees, config.links() ? (2 * seeds) + negatives : seeds,
                     model.Hops(options().model.fanout));
  };
  const std::vector<HopBound> largest =
      bound(config.links() ? training : std::max({info.train, info.valid, info.test}));
  const uint64_t seeds = largest.front().destinations;
  const Precision precision = options().precision;
  uint64_t step = Learner::StepFootprint(device, model, precision, bound(training));
  uint64_t others = DeviceModel::Footprint(device, model, precision, largest, Output::kLogits);
  uint64_t on_host = Learner::HostFootprint(objective, seeds);
  SampledJob sampled{.hops = largest,
                     .input = model.InputLayout(precision),
                     .batches = CeilDiv(training, batch_size),
                     .epochs = options().epochs.value_or(kUsualEpochs),
                     .host_bytes = loop_bytes + GatherToRootFootprint(seeds),
                     .batch_size = options().batch_size,
                     .looks_ahead = looks_ahead};
  if (config.links()) {
    const uint64_t count = (seeds - negatives) / 2;
    step += LinkLossFootprint(device, model.link(), count, negatives);
    others = std::max(others, LinkScorer::DeviceFootprint(device, model.link()));
    on_host = LinkLossHostFootprint(model.link(), count, negatives) +
              BufferManager::Charge(seeds * model.link().dim * sizeof(float));
    sampled.host_bytes += resources.pool.threads() * LinkSamplingBytes(count);
    sampled.seed_file_bytes = training * 3 * dataset.id_bytes();
  }
  sampled.device_bytes =
      std::max(step, others) + (Learner::kParameterSets * model.tensors().Footprint());
  if (config.learns()) {
    const uint64_t rows = largest.back().destinations;
    on_host += LearnedRows::HostFootprint(config.table_shape(), rows);
    sampled.device_bytes += LearnedRows::DeviceFootprint(device, config.table_shape(), rows);
  }
  sampled.host_bytes += learners * on_host;
  return sampled;
}

TrainingJob::Loss TrainingJob::Step(std::span<Learner* const> learners, Collectives* collectives,
                                    std::span<const DeviceBatch> batches, const RunKeys& keys,
                                    uint64_t epoch) const {
  const auto labels_of = [&](size_t i) { return objective.Read(batches[i].sample->labels.span()); };
  const auto links_of = [&](size_t i) {
    const SampledBatch& sample = *batches[i].sample;
    return BatchLinks{sample.seed_rows.span(),
                      {reinterpret_cast<const uint32_t*>(sample.labels.data()),
                       sample.labels.size() / sizeof(uint32_t)},
                      links->sides(),
                      sample.seeds.span()};
  };
  Loss loss;
  for (size_t i = 0; i < batches.size(); ++i) {
    loss.weight += links == nullptr ? objective.Weight(labels_of(i))
                                    : 2 * static_cast<double>(links_of(i).relations.size());
  }
  std::vector<ModelInput> inputs(batches.size());
  if (collectives != nullptr) ranks.all().Sum({&loss.weight, 1});
  if (loss.weight == 0) return loss;

  const auto differentiate = [&](size_t i) {
    if (i >= batches.size()) {
      learners[i]->ClearGradient();
      return 0.0;
    }
    const Dropout dropout{options().model.dropout, keys.Dropout(epoch, batches[i].sample->index)};
    Device& device = learners[i]->device();
    inputs[i] = learned == nullptr ? batches[i].input
                                   : learned->InputOf(device, batches[i], /*has_gradient=*/true);
    if (links == nullptr) {
      return learners[i]->ComputeGradient(resources.memory, inputs[i], dropout, objective,
                                          labels_of(i), loss.weight);
    }
    return learners[i]->ComputeGradient(
        inputs[i], dropout, [&](const Scope& scope, const Value& out) {
          return BackpropagateLinks(device, resources.memory, model, scope, out, links_of(i),
                                    options().link.regularise, loss.weight);
        });
  };
  std::vector<std::future<double>> others;
  for (size_t i = 1; i < learners.size(); ++i)
    others.push_back(std::async(std::launch::async, differentiate, i));
  loss.sum = differentiate(0);
  for (std::future<double>& other : others) loss.sum += other.get();
  if (collectives != nullptr) ranks.all().Sum({&loss.sum, 1});
  if (!std::isfinite(loss.sum)) FailDiverged();
  if (collectives != nullptr && model.tensors().floats() > 0) {
    std::vector<float*> gradients(learners.size());
    std::ranges::transform(learners, gradients.begin(), &Learner::gradient);
    collectives->AllReduce(gradients, model.tensors().floats());
  }
  for (Learner* learner : learners) learner->Step(options().lr, options().weight_decay);
  if (learned == nullptr) return loss;
  for (size_t i = 0; i < batches.size(); ++i)
    learned->Update(learners[i]->device(), batches[i], inputs[i], loss.weight);
  learned->EndStep();
  return loss;
}

Array<float> TrainingJob::Compute(Learner& learner, const DeviceBatch& batch) const {
  return learner.Compute(resources.memory,
                         learned == nullptr
                             ? batch.input
                             : learned->InputOf(learner.device(), batch, /*has_gradient=*/false),
                         Output::kLogits);
}

void TrainingJob::Encode(Loader& loader, std::span<Learner* const> learners,
                         const Parameters& weights, const VectorSink& sink) const {
  for (const Learner* learner : learners) learner->SetWeights(weights);
  Profile unused;
  Load(loader, AllNodesSpec(), Split::kValid, 0, unused, [&](std::span<const DeviceBatch> batches) {
    for (size_t i = 0; i < batches.size(); ++i) sink(Compute(*learners[i], batches[i]).span());
  });
}

void TrainingJob::Infer(Loader& loader, std::span<Learner* const> learners, Split split,
                        const Parameters& weights, const OutputVisitor& visit) const {
  for (const Learner* learner : learners) learner->SetWeights(weights);
  const RandomKey key = RunKeys(options().seed).Evaluation();
  // Parts train on whole batches, so their ranks have room for those, and take one each.
  const bool whole = options().strategy == Strategy::kPartition;
  BatchSpec spec = whole ? SpecOf(split, key) : SharedSpec(split, key);
  if (whole) {
    spec.shares = ranks.size();
    spec.batch_size = std::min<uint64_t>(spec.batch_size, spec.chosen.size()) * spec.shares;
    spec.own = ShareOf(spec.shares, spec.shares, ranks.rank());
  }
  Profile unused;
  uint64_t steps = 0;
  Load(loader, spec, split, 0, unused, [&](std::span<const DeviceBatch> batches) {
    for (size_t i = 0; i < batches.size(); ++i) {
      GatherToRoot(&batches[i], Compute(*learners[i], batches[i]).span(), visit);
    }
    ++steps;
  });
  for (; steps < spec.steps(); ++steps) GatherToRoot(nullptr, {}, visit);
}

uint64_t TrainingJob::GatherToRootFootprint(uint64_t rows) const {
  const uint64_t row_bytes = (config.classes * sizeof(float)) + LabelBytes(dataset.info());
  return ranks.size() == 1 ? 0 : ranks.size() * BufferManager::Charge(rows * row_bytes);
}

void TrainingJob::GatherToRoot(const DeviceBatch* batch, std::span<const float> outputs,
                               const OutputVisitor& visit) const {
  const auto labels = batch == nullptr ? std::span<std::byte>() : batch->sample->labels.span();
  if (ranks.rank() == 0 && batch != nullptr) visit(objective.Read(labels), outputs);
  if (ranks.size() == 1) return;
  std::vector<Payload> out(ranks.size());
  if (ranks.rank() != 0) {
    out[0] = Payload::Allocate(resources.memory, outputs.size_bytes() + labels.size());
    std::ranges::copy(labels, std::ranges::copy(std::as_bytes(outputs), out[0].bytes.begin()).out);
  }
  const uint64_t output_bytes = config.classes * sizeof(float);
  for (const Payload& in : ranks.all().Exchange(resources.memory, std::move(out))) {
    const uint64_t rows = in.bytes.size() / (output_bytes + LabelBytes(dataset.info()));
    if (rows == 0) continue;
    visit(objective.Read(in.bytes.subspan(rows * output_bytes)),
          in.As<const float>().first(rows * config.classes));
  }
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
       "lower --lr (now {}){}, or import the features with --feature-scaling standard",
       options().lr, config.learns() ? " or --table-lr" : "");
}

void TrainingJob::CheckFinite(std::span<const float> values) const {
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    FailDiverged();
}

}  // namespace sluice

#include "engine/train/training_job.h"

#include <algorithm>
#include <cmath>
#include <future>

#include "engine/remote/servers.h"
#include "storage/base/fail.h"

namespace sluice {

BatchSpec TrainingJob::SpecOf(Split split, RandomKey key) const {
  return {.seeds = &dataset.file(Name(split)),
          .seed_bytes = dataset.manifest().id_bytes,
          .chosen = {0, SplitSize(dataset.info(), split)},
          .batch_size = options().batch_size,
          .shuffle = split == Split::kTrain,
          .labels = true,
          .hops = model.Hops(options().model.fanout),
          .norms = norms.get(),
          .key = key};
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
  servers == nullptr ? loader.Run(spec, first, profile, consume)
                     : servers->Run(loader, spec, split, first, profile, consume);
}

SampledJob TrainingJob::Describe(uint32_t batch_size, size_t learners) const {
  const DatasetInfo& info = dataset.info();
  const auto bound = [&](uint64_t nodes) {
    return BoundHops(dataset.manifest(), std::min<uint64_t>(batch_size, nodes),
                     model.Hops(options().model.fanout));
  };
  const std::vector<HopBound> largest = bound(std::max({info.train, info.valid, info.test}));
  const Precision precision = options().precision;
  const uint64_t step =
      std::max(Learner::StepFootprint(devices.first(), model, precision, bound(info.train)),
               DeviceModel::Footprint(devices.first(), model, precision, largest, Output::kLogits));
  return {
      .hops = largest,
      .input = model.InputLayout(precision),
      .batches = CeilDiv(info.train, batch_size),
      .epochs = options().epochs,
      .host_bytes = loop_bytes + PresentFootprint(largest.front().destinations) +
                    (learners * Learner::HostFootprint(objective, largest.front().destinations)),
      .device_bytes = step + (Learner::kParameterSets * model.tensors().Footprint()),
      .batch_size = options().batch_size};
}

TrainingJob::Loss TrainingJob::Step(std::span<Learner* const> learners, Collectives* collectives,
                                    std::span<const DeviceBatch> batches, const RunKeys& keys,
                                    uint64_t epoch) const {
  const auto labels_of = [&](size_t i) { return objective.Read(batches[i].sample->labels.span()); };
  Loss loss;
  for (size_t i = 0; i < batches.size(); ++i) loss.weight += objective.Weight(labels_of(i));
  if (collectives != nullptr) ranks.all().Sum({&loss.weight, 1});
  if (loss.weight == 0) return loss;

  const auto differentiate = [&](size_t i) {
    if (i >= batches.size()) {
      learners[i]->ClearGradient();
      return 0.0;
    }
    const Dropout dropout{options().model.dropout, keys.Dropout(epoch, batches[i].sample->index)};
    return learners[i]->ComputeGradient(resources.memory, batches[i].input, dropout, objective,
                                        labels_of(i), loss.weight);
  };
  std::vector<std::future<double>> others;
  for (size_t i = 1; i < learners.size(); ++i)
    others.push_back(std::async(std::launch::async, differentiate, i));
  loss.sum = differentiate(0);
  for (std::future<double>& other : others) loss.sum += other.get();
  if (collectives != nullptr) ranks.all().Sum({&loss.sum, 1});
  if (!std::isfinite(loss.sum)) FailDiverged();
  if (collectives != nullptr) {
    std::vector<float*> gradients(learners.size());
    std::ranges::transform(learners, gradients.begin(), &Learner::gradient);
    collectives->AllReduce(gradients, model.tensors().floats());
  }
  for (Learner* learner : learners) learner->Step(options().lr, options().weight_decay);
  return loss;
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
    spec.own = PartOf(spec.shares, spec.shares, ranks.rank());
  }
  Profile unused;
  uint64_t steps = 0;
  Load(loader, spec, split, 0, unused, [&](std::span<const DeviceBatch> batches) {
    for (size_t i = 0; i < batches.size(); ++i) {
      Present(&batches[i],
              learners[i]->Compute(resources.memory, batches[i].input, Output::kLogits).span(),
              visit);
    }
    ++steps;
  });
  for (; steps < spec.steps(); ++steps) Present(nullptr, {}, visit);
}

uint64_t TrainingJob::PresentFootprint(uint64_t rows) const {
  const uint64_t row_bytes = (config.classes * sizeof(float)) + LabelBytes(dataset.info());
  return ranks.size() == 1 ? 0 : ranks.size() * BufferManager::Charge(rows * row_bytes);
}

void TrainingJob::Present(const DeviceBatch* batch, std::span<const float> outputs,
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
  return error.kind() == ErrorKind::kInterrupted || error.kind() == ErrorKind::kNetwork ||
         ranks.failed().stop_requested();
}

void TrainingJob::FailDiverged() const {
  Fail(ErrorKind::kDiverged,
       "training diverged: the loss or a weight is not finite. The last good checkpoint is kept; "
       "lower --lr (now {}), or scale the features{}",
       options().lr, config.label_kind == LabelKind::kReal ? " and labels" : "");
}

}  // namespace sluice

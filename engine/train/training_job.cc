#include "engine/train/training_job.h"

#include <algorithm>
#include <cmath>
#include <future>

#include "storage/base/fail.h"

namespace sluice {

BatchSpec TrainingJob::SpecOf(Split split, uint32_t batch_size, RandomKey key) const {
  return {.seeds = &dataset.file(Name(split)),
          .seed_bytes = dataset.manifest().id_bytes,
          .chosen = {0, SplitSize(dataset.info(), split)},
          .batch_size = batch_size,
          .shuffle = split == Split::kTrain,
          .labels = true,
          .hops = model.Hops(options().model.fanout),
          .norms = norms.get(),
          .key = key};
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
  return {.hops = largest,
          .input = model.InputLayout(precision),
          .batches = CeilDiv(info.train, batch_size),
          .epochs = options().epochs,
          .host_bytes = loop_bytes + (learners * Learner::HostFootprint(
                                                     objective, largest.front().destinations)),
          .device_bytes = step + (Learner::kParameterSets * model.tensors().Footprint()),
          .batch_size = options().batch_size};
}

TrainingJob::Loss TrainingJob::Step(std::span<Learner* const> learners, Collectives* collectives,
                                    std::span<const DeviceBatch> batches, const RunKeys& keys,
                                    uint64_t epoch) const {
  const auto labels_of = [&](size_t i) { return objective.Read(batches[i].sample->labels.span()); };
  Loss loss;
  for (size_t i = 0; i < batches.size(); ++i) loss.weight += objective.Weight(labels_of(i));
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
  if (!std::isfinite(loss.sum)) FailDiverged();
  if (learners.size() > 1) {
    std::vector<float*> gradients(learners.size());
    std::ranges::transform(learners, gradients.begin(), &Learner::gradient);
    collectives->AllReduce(gradients, model.tensors().floats());
  }
  for (Learner* learner : learners) learner->Step(options().lr, options().weight_decay);
  return loss;
}

void TrainingJob::Infer(Loader& loader, std::span<Learner* const> learners, const BatchSpec& spec,
                        const Parameters& weights, const OutputVisitor& visit) const {
  for (const Learner* learner : learners) learner->SetWeights(weights);
  Profile unused;
  loader.Run(spec, 0, unused, [&](std::span<const DeviceBatch> batches) {
    for (size_t i = 0; i < batches.size(); ++i) {
      visit(*batches[i].sample,
            learners[i]->Compute(resources.memory, batches[i].input, Output::kLogits).span());
    }
  });
}

void TrainingJob::FailDiverged() const {
  Fail(ErrorKind::kDiverged,
       "training diverged: the loss or a weight is not finite. The last good checkpoint is kept; "
       "lower --lr (now {}), or scale the features{}",
       options().lr, config.label_kind == LabelKind::kReal ? " and labels" : "");
}

}  // namespace sluice

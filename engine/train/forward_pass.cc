#include "engine/train/forward_pass.h"

#include <algorithm>

namespace sluice {
namespace {

// Calls visit(batches, outputs) for each step of `spec`, and returns the number of steps.
template <typename Visit>
uint64_t ForwardPass(const TrainingJob& job, Loader& loader, std::span<Learner* const> learners,
                     const BatchSpec& spec, Split split, const Parameters& weights,
                     const Visit& visit) {
  for (Learner* learner : learners) learner->SetWeights(weights);
  Profile unused;
  uint64_t steps = 0;
  job.Load(loader, spec, split, 0, unused, [&](std::span<const Batch> batches) {
    std::vector<Array<float>> outputs;
    outputs.reserve(batches.size());
    for (size_t i = 0; i < batches.size(); ++i) {
      outputs.push_back(learners[i]->Compute(
          job.resources.memory,
          job.InputOf(learners[i]->device(), batches[i], /*has_gradient=*/false), Output::kLogits));
    }
    visit(batches, std::span<const Array<float>>(outputs));
    ++steps;
  });
  return steps;
}

BatchSpec EvaluationSpec(const TrainingJob& job, Split split) {
  const RandomKey key = RunKeys(job.options().seed).Evaluation();
  if (job.options().strategy != Strategy::kPartition || job.options().sync == Sync::kMixed)
    return job.SharedSpec(split, key);
  // Parts that take turns train on whole batches, so their ranks have room for those, and take one
  // each.
  BatchSpec spec = job.SpecOf(split, key);
  spec.shares = job.ranks.size();
  spec.batch_size = std::min<uint64_t>(spec.batch_size, spec.chosen.size()) * spec.shares;
  spec.own = ShareOf(spec.shares, spec.shares, job.ranks.rank());
  return spec;
}

// Every node in order, in batches that have as many seeds as a device's first training batch.
BatchSpec AllNodesSpec(const TrainingJob& job) {
  const BatchSpec training =
      job.SharedSpec(Split::kTrain, RunKeys(job.options().seed).Evaluation());
  const uint32_t devices = training.own.size();
  const uint64_t links =
      std::min(CeilDiv(training.batch_size, training.shares), training.chosen.size());
  return {.chosen = {0, job.dataset.info().nodes},
          .batch_size = static_cast<uint32_t>(((2 * links) + training.negatives) * devices),
          .shares = devices,
          .own = {0, devices},
          .hops = training.hops,
          .key = training.key};
}

// What one seed sends to rank 0: its outputs and its label.
uint64_t GatheredRowBytes(const TrainingJob& job) {
  return (job.config.classes * sizeof(float)) +
         LabelBytes(job.config.label_kind, job.config.classes);
}

// As GatherToRoot, for some labels and their outputs.
void GatherRowsToRoot(const TrainingJob& job, std::span<const std::byte> labels,
                      std::span<const float> outputs, const OutputVisitor& visit) {
  BufferManager& memory = job.resources.memory;
  if (job.is_root() && !outputs.empty()) visit(labels, outputs);
  if (job.ranks.size() == 1) return;
  std::vector<Payload> out(job.ranks.size());
  if (!job.is_root()) {
    out[0] = Payload::Allocate(memory, outputs.size_bytes() + labels.size());
    std::ranges::copy(labels, std::ranges::copy(std::as_bytes(outputs), out[0].bytes.begin()).out);
  }
  for (const Payload& in : job.ranks.all().Exchange(memory, std::move(out))) {
    if (in.bytes.empty()) continue;
    const uint64_t floats = in.bytes.size() / GatheredRowBytes(job) * job.config.classes;
    visit(in.bytes.subspan(floats * sizeof(float)), in.As<const float>().first(floats));
  }
}

// A typed batch has its output rows by node, and its split has them by time. The scores, and the
// places that they leave out, go by the split's order.
void GatherInSeedOrder(const TrainingJob& job, const Batch& batch, std::span<const float> outputs,
                       const OutputVisitor& visit) {
  const std::span<const uint32_t> rows = batch.seeds.rows.span();
  const size_t width = job.config.classes;
  const size_t label_bytes = LabelBytes(job.config.label_kind, job.config.classes);
  const auto ordered = job.resources.memory.AllocateArray<float>(rows.size() * width, "outputs");
  const auto labels =
      job.resources.memory.AllocateArray<std::byte>(rows.size() * label_bytes, "labels");
  for (size_t i = 0; i < rows.size(); ++i) {
    std::ranges::copy(outputs.subspan(rows[i] * width, width), &ordered[i * width]);
    std::ranges::copy(batch.seeds.labels.span().subspan(rows[i] * label_bytes, label_bytes),
                      &labels[i * label_bytes]);
  }
  GatherRowsToRoot(job, labels.span(), ordered.span(), visit);
}

// The batches of a rank's replicas follow one another in the split, so they go as one.
void GatherReplicas(const TrainingJob& job, std::span<const Batch> batches,
                    std::span<const Array<float>> outputs, const OutputVisitor& visit) {
  size_t floats = 0;
  size_t label_bytes = 0;
  for (size_t i = 0; i < batches.size(); ++i) {
    floats += outputs[i].size();
    label_bytes += batches[i].seeds.labels.size();
  }
  const auto joined = job.resources.memory.AllocateArray<float>(floats, "outputs");
  const auto labels = job.resources.memory.AllocateArray<std::byte>(label_bytes, "labels");
  float* next_output = joined.data();
  std::byte* next_label = labels.data();
  for (size_t i = 0; i < batches.size(); ++i) {
    next_output = std::ranges::copy(outputs[i], next_output).out;
    next_label = std::ranges::copy(batches[i].seeds.labels, next_label).out;
  }
  GatherRowsToRoot(job, labels.span(), joined.span(), visit);
}

}  // namespace

void InferSplit(const TrainingJob& job, Loader& loader, std::span<Learner* const> learners,
                Split split, const Parameters& weights, const OutputVisitor& visit) {
  const BatchSpec spec = EvaluationSpec(job, split);
  const auto gather = [&](std::span<const Batch> batches, std::span<const Array<float>> outputs) {
    if (job.ranks.size() > 1 && job.replicas() > 1)
      return GatherReplicas(job, batches, outputs, visit);
    for (size_t i = 0; i < batches.size(); ++i)
      GatherToRoot(job, &batches[i], outputs[i].span(), visit);
  };
  uint64_t steps = ForwardPass(job, loader, learners, spec, split, weights, gather);
  // The last step may have no seeds for this rank, and the others wait for it all the same.
  for (; steps < spec.steps(); ++steps) GatherToRoot(job, nullptr, {}, visit);
}

void ExpectValidation(const TrainingJob& job, Loader& loader) {
  if (job.task->samples_stored_graph() && job.servers == nullptr && job.table == nullptr)
    loader.Expect(EvaluationSpec(job, Split::kValid));
}

void EncodeNodes(const TrainingJob& job, Loader& loader, std::span<Learner* const> learners,
                 const Parameters& weights, const VectorSink& sink) {
  ForwardPass(job, loader, learners, AllNodesSpec(job), Split::kValid, weights,
              [&](std::span<const Batch>, std::span<const Array<float>> outputs) {
                for (const Array<float>& some : outputs) sink(some.span());
              });
}

void GatherToRoot(const TrainingJob& job, const Batch* batch, std::span<const float> outputs,
                  const OutputVisitor& visit) {
  if (batch == nullptr) {
    GatherRowsToRoot(job, {}, {}, visit);
  } else if (job.config.typed()) {
    GatherInSeedOrder(job, *batch, outputs, visit);
  } else {
    GatherRowsToRoot(job, batch->seeds.labels.span(), outputs, visit);
  }
}

uint64_t GatherToRootFootprint(const TrainingJob& job, uint64_t rows) {
  const uint64_t ranks = job.ranks.size();
  const uint64_t copies =
      (ranks == 1 ? 0 : ranks) + (job.config.typed() || job.replicas() > 1 ? 2 : 0);
  return copies * BufferManager::Charge(rows * GatheredRowBytes(job));
}

}  // namespace sluice

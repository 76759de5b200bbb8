#include "engine/infer/sampled_inference.h"

#include <algorithm>
#include <utility>

#include "engine/nn/batch_input.h"
#include "engine/nn/learner.h"
#include "engine/pipeline/scratch_plan.h"
#include "engine/sample/norms.h"

namespace sluice {

SampledInference::SampledInference(InferenceJob job, const Model& model)
    : job_(std::move(job)), network_(model), aggregation_(model.aggregation(0)) {
  const auto hops = BoundHops(job_.graph.edges().degrees, MostSeeds(), job_.spec.hops);
  PlanFor({.hops = hops,
           .input = model.InputLayout(job_.precision),
           .device_bytes = DeviceModel::Footprint(*job_.device.front(), model, job_.precision, hops,
                                                  job_.output)});
}

uint64_t SampledInference::MostSeeds() const {
  return std::min<uint64_t>(job_.spec.batch_size, job_.spec.chosen.size());
}

void SampledInference::PlanFor(SampledJob sampled) {
  const BatchSpec& spec = job_.spec;
  const uint64_t weights = network_.tensors().Footprint();
  sampled.batches = spec.batches();
  sampled.host_bytes +=
      job_.host_bytes + weights + ChargeFor<float>(MostSeeds() * network_.width(job_.output));
  sampled.device_bytes += weights;
  sampled.seed_file_bytes = spec.seeds == nullptr ? 0 : spec.seeds->bytes();
  sampled.batch_size = spec.batch_size;
  sampled.scratch_bytes = RoomToPack(job_.resources, job_.scratch_bytes);
  plan_ = PlanLoader(job_.resources, job_.graph, job_.device, sampled);
  plan_.summary.scratch_bytes += job_.scratch_bytes;
  if (plan().scratch_bytes > 0) job_.resources.scratch.Require(plan().scratch_bytes);
}

Profile SampledInference::Run(const Parameters& weights, std::string_view stage,
                              const Visitor& visit) const {
  const Resources& resources = job_.resources;
  const DeviceModel model(*job_.device.front(), network_, job_.precision);
  model.SetWeights(weights);
  const Graph graph = WithNorms(resources, job_.graph, aggregation_);
  Loader loader(resources, graph, job_.device, plan_);
  Profile profile;
  const uint64_t batches = job_.spec.batches();
  resources.monitor.Report({stage, "batches", 0, batches});
  loader.Run(job_.spec, 0, profile, [&](std::span<const Batch> group) {
    const Batch& batch = group.front();
    visit(batch.seeds, model.Compute(resources.memory, ModelInputOf(batch), job_.output).span());
    resources.monitor.Report({stage, "batches", batch.index + 1, batches});
  });
  loader.Record(profile);
  return profile;
}

Profile WriteOutputs(const Resources& resources, const SampledInference& inference,
                     const Parameters& weights, const OutputSpec& spec) {
  OutputWriter output(resources, spec);
  const auto write = [&](const BatchSeeds& seeds, std::span<const float> values) {
    output.Write(seeds.nodes.size(), [&](size_t i) {
      return OutputWriter::Row{seeds.nodes[i], &values[size_t{seeds.rows[i]} * spec.columns],
                               spec.file.times ? seeds.times[i] : kEndOfTime};
    });
  };
  Profile profile = inference.Run(weights, "predicting", write);
  output.Commit();
  return profile;
}

}  // namespace sluice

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
  const BatchSpec& spec = job_.spec;
  const uint64_t forward =
      DeviceModel::Footprint(*job_.device.front(), model, job_.precision, hops, job_.output);
  plan_ = PlanLoader(job_.resources, job_.graph, job_.device,
                     {.hops = hops,
                      .input = model.InputLayout(job_.precision),
                      .batches = spec.batches(),
                      .host_bytes = HostBytes(),
                      .device_bytes = forward + model.tensors().Footprint(),
                      .seed_file_bytes = spec.seeds == nullptr ? 0 : spec.seeds->bytes(),
                      .batch_size = spec.batch_size,
                      .scratch_bytes = RoomToPack(job_.resources, job_.scratch_bytes),
                      .devices_may_sample = true});
  PlanScratch();
}

SampledInference::SampledInference(InferenceJob job, const TypedNetwork& model, bool shrinks)
    : job_(std::move(job)), network_(model) {
  while (shrinks && MostSeeds() > 1 && !Fits(Describe(model)))
    job_.spec.batch_size = MostSeeds() / 2;
  plan_ = PlanTypedLoader(job_.resources, job_.graph, job_.device, Describe(model));
  PlanScratch();
}

uint64_t SampledInference::MostSeeds() const {
  return std::min<uint64_t>(job_.spec.batch_size, job_.spec.chosen.size());
}

uint64_t SampledInference::HostBytes() const {
  return job_.host_bytes + network_.tensors().Footprint() +
         ChargeFor<float>(MostSeeds() * network_.width(job_.output));
}

TypedLoad SampledInference::Describe(const TypedNetwork& model) const {
  const BatchSpec& spec = job_.spec;
  const TypedBounds bounds(job_.graph, *spec.typed, MostSeeds(), /*timed=*/!spec.at);
  const uint64_t forward =
      model.Footprint(*job_.device.front(), job_.precision, bounds, job_.output);
  return {
      .sampling = *spec.typed,
      .bounds = bounds,
      .label_bytes = spec.task == nullptr ? 0 : spec.task->label_bytes(),
      .batches = spec.batches(),
      .host_bytes = HostBytes(),
      .device_bytes = forward + model.tensors().Footprint(),
      .seed_file_bytes = spec.seeds == nullptr || spec.task != nullptr ? 0 : spec.seeds->bytes(),
      .batch_size = spec.batch_size};
}

bool SampledInference::Fits(const TypedLoad& load) const {
  const LeastTypedMemory least(job_.resources, job_.graph, job_.device, load);
  return least.host <= job_.resources.memory.available() &&
         least.device <= job_.device.front()->memory().available();
}

void SampledInference::PlanScratch() {
  plan_.summary.scratch_bytes += job_.scratch_bytes;
  if (plan().scratch_bytes > 0) job_.resources.scratch.Require(plan().scratch_bytes);
}

Profile SampledInference::Run(const Parameters& weights, std::string_view stage,
                              const Visitor& visit) const {
  const Resources& resources = job_.resources;
  DeviceModel model(*job_.device.front(), network_, job_.precision);
  model.SetWeights(weights);
  const Graph graph = aggregation_ ? WithNorms(resources, job_.graph, *aggregation_) : job_.graph;
  Loader loader(resources, graph, job_.device, plan_);
  Profile profile;
  const uint64_t batches = job_.spec.batches();
  resources.monitor.Report({stage, "batches", 0, batches});
  loader.Run(job_.spec, 0, profile, [&](std::span<const Batch> group) {
    const Batch& batch = group.front();
    visit(batch, model.Compute(resources.memory, ModelInputOf(batch), job_.output).span());
    resources.monitor.Report({stage, "batches", batch.index + 1, batches});
  });
  loader.Record(profile);
  return profile;
}

Profile WriteOutputs(const Resources& resources, const SampledInference& inference,
                     const Parameters& weights, const OutputSpec& spec) {
  OutputWriter output(resources, spec);
  uint64_t early = 0;
  const auto write = [&](const Batch& batch, std::span<const float> values) {
    const BatchSeeds& seeds = batch.seeds;
    early += batch.typed.unknown_seeds.size();
    output.Write(seeds.nodes.size(), [&](size_t i) {
      return OutputWriter::Row{seeds.nodes[i], &values[size_t{seeds.rows[i]} * spec.columns],
                               spec.file.times ? seeds.times[i] : kEndOfTime};
    });
  };
  Profile profile = inference.Run(weights, "predicting", write);
  output.Commit();
  if (early > 0) {
    resources.monitor.Notice(fmt::format(
        "{} of the predictions are at a time before the node's own, so they rest on its columns "
        "alone, which were not yet known",
        early));
  }
  return profile;
}

}  // namespace sluice

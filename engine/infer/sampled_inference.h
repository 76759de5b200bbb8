// Runs a trained model over sampled batches on one device, for `predict` and `evaluate`.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "engine/infer/output.h"
#include "engine/nn/model.h"
#include "engine/pipeline/loader.h"

namespace sluice {

// What the caller of a SampledInference wants. All that it refers to outlives the inference.
struct InferenceJob {
  const Resources& resources;
  const Graph& graph;
  DeviceSpan device;  // The one device that computes.
  BatchSpec spec;
  Precision precision = Precision::kFp32;
  Output output = Output::kLogits;
  uint64_t host_bytes = 0;     // Host memory that the caller has yet to allocate, without weights.
  uint64_t scratch_bytes = 0;  // Scratch space that the caller has yet to take.
};

class SampledInference {
 public:
  // Gets a batch's seeds, and a packed row of outputs for each distinct one.
  using Visitor = std::function<void(const BatchSeeds&, std::span<const float> outputs)>;

  // Plans the job, and reads nothing. Throws kBudget if one batch at a time does not fit.
  SampledInference(InferenceJob job, const Model& model);

  const Plan& plan() const { return plan_.summary; }

  // Visits the batches in order, and reports its progress as `stage`.
  Profile Run(const Parameters& weights, std::string_view stage, const Visitor& visit) const;

 private:
  uint64_t MostSeeds() const;
  // Completes `sampled`, which has what depends on the kind of model, and plans for it.
  void PlanFor(SampledJob sampled);

  InferenceJob job_;
  const Network& network_;
  Aggregation aggregation_;  // That of the model's first layer, which decides the graph's norms.
  LoaderPlan plan_;
};

// Runs `inference`, and publishes the file of `spec`, with a row for each seed.
Profile WriteOutputs(const Resources& resources, const SampledInference& inference,
                     const Parameters& weights, const OutputSpec& spec);

}  // namespace sluice

// Runs a trained model over sampled batches on one device, for `predict` and `evaluate`.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "engine/infer/output.h"
#include "engine/infer/typed_network.h"
#include "engine/nn/model.h"
#include "engine/pipeline/loader.h"
#include "engine/pipeline/typed_plan.h"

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
  // Gets a batch, and a packed row of outputs for each of its distinct seeds.
  using Visitor = std::function<void(const Batch&, std::span<const float> outputs)>;

  // Plans the job, and reads nothing. Throws kBudget if one batch at a time does not fit.
  SampledInference(InferenceJob job, const Model& model);
  // The same for a typed graph, where a seed's outputs do not depend on its batch. So with
  // `shrinks`, batches are made smaller than the spec's if those do not fit.
  SampledInference(InferenceJob job, const TypedNetwork& model, bool shrinks);

  const Plan& plan() const { return plan_.summary; }

  // Visits the batches in order, and reports its progress as `stage`.
  Profile Run(const Parameters& weights, std::string_view stage, const Visitor& visit) const;

 private:
  uint64_t MostSeeds() const;
  // The host memory that the caller and Run take beside the loader and the device, in bytes.
  uint64_t HostBytes() const;
  TypedLoad Describe(const TypedNetwork& model) const;
  bool Fits(const TypedLoad& load) const;
  void PlanScratch();

  InferenceJob job_;
  const Network& network_;
  // For a graph of one type: that of the model's first layer, which decides the graph's norms.
  std::optional<Aggregation> aggregation_;
  LoaderPlan plan_;
};

// Runs `inference`, and publishes the file of `spec`, with a row for each seed.
Profile WriteOutputs(const Resources& resources, const SampledInference& inference,
                     const Parameters& weights, const OutputSpec& spec);

}  // namespace sluice

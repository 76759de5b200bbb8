// Inference for every node over its full neighbourhood. Each layer is computed for the whole graph
// before the next starts, so the work is linear in the edges however deep the model is. A layer's
// output goes to scratch space, and is the table that the next layer reads.
#pragma once

#include "engine/infer/output.h"
#include "engine/nn/model.h"
#include "sluice/predict.h"
#include "storage/dataset/graph.h"
#include "storage/scan/scanner.h"

namespace sluice {

class LayerwiseInference {
 public:
  // Plans the first `layers` layers of the model. Throws if the budget or the scratch space is too
  // small, counting `other_bytes` that the caller will allocate before Run.
  LayerwiseInference(const Resources& resources, const Graph& dataset, Device& device,
                     const Model& model, Precision precision, size_t layers, uint64_t other_bytes);

  const Plan& plan() const { return plan_; }

  // Writes the outputs of the last planned layer, in node order.
  Profile Run(const Parameters& weights, OutputWriter& output) const;

 private:
  class LayerRun;

  uint64_t DeviceBytes() const;

  const Resources& resources_;
  const Graph& dataset_;
  Device& device_;
  const Model& model_;
  Precision precision_;
  size_t layers_;
  ScanShape scan_;
  uint64_t write_buffer_bytes_ = 0;
  uint64_t strip_rows_ = 0;  // The rows that go through a matrix product together.
  uint64_t sums_bytes_ = 0;
  Plan plan_;
};

}  // namespace sluice

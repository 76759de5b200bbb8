// Inference for every node over its full neighbourhood. Each layer is computed for the whole graph
// before the next starts, so the work is linear in the edges however deep the model is. A layer's
// output goes to scratch space, and is the table that the next layer reads.
//
// Rows go through a layer's products in *strips*. A device that is not the host rounds a product by
// its shape, so its strips have a size that follows from the model and the graph alone, and start
// at multiples of that. No budget changes a prediction.
#pragma once

#include <vector>

#include "engine/infer/output.h"
#include "engine/infer/sums_capacity.h"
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

  // Where one layer's neighbour sums are made, and how the device's spare memory is spent on it.
  struct LayerPlan {
    SumsCapacity sums;
    bool on_device = false;    // The sums are DeviceSums.
    bool keeps_table = false;  // The device keeps the rows that it adds up.
    uint64_t slab_bytes = 0;   // The size of a slab. 0 for a device on the host.
  };

  // The device bytes of the weights and of one strip's work.
  uint64_t DeviceBytes() const;
  // The nodes that a run of sums is a multiple of.
  uint64_t SumsStep() const { return device_.on_host() ? 1 : strip_rows_; }
  void PlanMemory(uint32_t widest, uint64_t other_bytes);
  // `host_bytes` are free for sums. A slab of `least_slab` bytes holds any strip.
  LayerPlan PlanLayer(size_t layer, uint64_t host_bytes, uint64_t least_slab) const;

  const Resources& resources_;
  const Graph& dataset_;
  Device& device_;
  const Model& model_;
  Precision precision_;
  size_t layers_;
  ScanShape scan_;
  uint64_t write_buffer_bytes_ = 0;
  uint64_t strip_rows_ = 0;   // The rows that go through a matrix product together.
  uint64_t output_rows_ = 0;  // The rows that come back from the device together.
  std::vector<LayerPlan> layer_plans_;
  Plan plan_;
};

}  // namespace sluice

// A model's weights on a device, and the steps that change them.
#pragma once

#include <cstdint>
#include <span>

#include "engine/batch/bounds.h"
#include "engine/nn/model.h"

namespace sluice {

// For a MetaDevice: the shapes of a batch that reaches `hops`, with every array at `nowhere`.
ModelInput LargestInput(const Accumulators& layout, std::span<const HopBound> hops,
                        std::byte* nowhere);

// The device and the model outlive it.
class DeviceModel {
 public:
  // What Compute takes on the device, for a batch within `hops`.
  static uint64_t Footprint(const Device& device, const Model& model, Precision precision,
                            std::span<const HopBound> hops, Output output);

  DeviceModel(Device& device, const Model& model, Precision precision);

  Device& device() const { return device_; }
  float* weights() const { return weights_.floats(); }
  void SetWeights(const Parameters& weights) const {
    device_.Write(weights_.data, weights.bytes());
  }
  void GetWeights(const Parameters& weights) const { device_.Read(weights.bytes(), weights_.data); }

  // A packed row for each of the batch's seeds, in `host` memory.
  Array<float> Compute(BufferManager& host, const ModelInput& input, Output output) const;

 protected:
  Device& device_;
  const Model& model_;
  Precision precision_;

 private:
  DeviceBuffer weights_;
};

class Learner : public DeviceModel {
 public:
  static constexpr uint64_t kParameterSets = 4;  // On the device.

  // What ComputeGradient takes on the device, beside what its loss takes.
  static uint64_t StepFootprint(const Device& device, const Model& model, Precision precision,
                                std::span<const HopBound> hops);

  Learner(Device& device, const Model& model, Precision precision);

  void SetOptimiser(const OptimiserState& state);
  void GetOptimiser(OptimiserState& state) const;

  // Gets the model's output, goes back through the scope's tape, and returns the loss.
  using Loss = std::function<double(const Scope&, const Value& out)>;
  // Returns what `loss` does, and leaves its gradient in gradient().
  double ComputeGradient(const ModelInput& input, const Dropout& dropout, const Loss& loss);
  void ClearGradient();
  float* gradient() const { return gradient_.floats(); }

  // Moves the weights by Adam, along gradient().
  void Step(double lr, double weight_decay);

 private:
  DeviceBuffer gradient_;
  DeviceBuffer first_moment_;
  DeviceBuffer second_moment_;
  uint64_t steps_ = 0;
};

}  // namespace sluice

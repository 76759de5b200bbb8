// A model's weights on a device, and the steps that change them.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "engine/batch/bounds.h"
#include "engine/nn/model.h"

namespace sluice {

// The input of the largest batch within `hops`, for a MetaDevice. Every array is at `nowhere`.
ModelInput LargestInput(const Accumulators& layout, std::span<const HopBound> hops,
                        std::byte* nowhere);

// A model's weights on a device, for inference. The device and the model outlive this object.
class DeviceModel {
 public:
  // The device bytes that Compute takes, for a batch within `hops`.
  static uint64_t Footprint(const Device& device, const Model& model, Precision precision,
                            std::span<const HopBound> hops, Output output);

  DeviceModel(Device& device, const Network& model, Precision precision);

  Device& device() const { return device_; }
  float* weights() const { return weights_.floats(); }
  void SetWeights(const Parameters& weights) const {
    device_.Write(weights_.data, weights.bytes());
  }
  void GetWeights(const Parameters& weights) const { device_.Read(weights.bytes(), weights_.data); }

  // Runs the model, and returns a packed row for each of the batch's seeds, in `host` memory.
  Array<float> Compute(BufferManager& host, const ModelInput& input, Output output) const;

 protected:
  Device& device_;
  const Network& model_;
  Precision precision_;

 private:
  DeviceBuffer weights_;
};

// A DeviceModel with a gradient and Adam's state, for training.
class Learner : public DeviceModel {
 public:
  static constexpr uint64_t kParameterSets = 4;  // The weights, the gradient and two moments.

  // The device bytes that ComputeGradient takes, not counting its loss's.
  static uint64_t StepFootprint(const Device& device, const Model& model, Precision precision,
                                std::span<const HopBound> hops);

  Learner(Device& device, const Network& model, Precision precision);

  void SetOptimiser(const OptimiserState& state);
  void GetOptimiser(OptimiserState& state) const;

  // A Loss gets the model's output, and takes its gradient back through the scope's tape.
  using Loss = std::function<void(const Scope&, const Value& out)>;
  // Runs the model and `loss`, and leaves the weights' gradient in gradient().
  void ComputeGradient(const ModelInput& input, const Dropout& dropout, const Loss& loss);
  void ClearGradient();
  float* gradient() const { return gradient_.floats(); }
  // The weights and the optimiser's two moments, on the device.
  std::array<float*, 3> state() const {
    return {weights(), first_moment_.floats(), second_moment_.floats()};
  }

  // Moves the weights by Adam, along gradient().
  void Step(double lr, double weight_decay);

 private:
  DeviceBuffer gradient_;
  DeviceBuffer first_moment_;
  DeviceBuffer second_moment_;
  uint64_t steps_ = 0;
};

}  // namespace sluice

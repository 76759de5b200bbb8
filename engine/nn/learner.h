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

// Where a model on a device keeps its weights and its optimiser's state.
enum class Storage {
  kCopies,
  // In the Parameters that were last set, which must outlive their use. The device is the host.
  kInPlace,
};

// A model's weights on a device, for inference. The device and the model outlive this object.
class DeviceModel {
 public:
  // The device bytes that Compute takes, for a batch within `hops`.
  static uint64_t Footprint(const Device& device, const Model& model, Precision precision,
                            std::span<const HopBound> hops, Output output);

  DeviceModel(Device& device, const Network& model, Precision precision,
              Storage storage = Storage::kCopies);

  Device& device() const { return device_; }
  float* weights() const { return weights_.floats(); }
  void SetWeights(const Parameters& weights) { Set(weights_, weights); }
  void GetWeights(const Parameters& weights) const { Get(weights_, weights); }

  // Runs the model, and returns a packed row for each of the batch's seeds, in `host` memory.
  Array<float> Compute(BufferManager& host, const ModelInput& input, Output output) const;

 protected:
  // Room for the weights, or for one of Adam's moments. Under kInPlace it is empty until Set.
  DeviceBuffer NewState() const;
  void Set(DeviceBuffer& state, const Parameters& from) const;
  void Get(const DeviceBuffer& state, const Parameters& to) const;

  Device& device_;
  const Network& model_;
  Precision precision_;

 private:
  Storage storage_;
  DeviceBuffer weights_;
};

// A DeviceModel with a gradient and Adam's state, for training.
class Learner : public DeviceModel {
 public:
  static constexpr uint64_t kParameterSets = 4;  // The weights, the gradient and two moments.
  static constexpr uint64_t kStateSets = 3;      // Those that Storage::kInPlace spares.

  // The device bytes that ComputeGradient takes, not counting its loss's.
  static uint64_t StepFootprint(const Device& device, const Model& model, Precision precision,
                                std::span<const HopBound> hops);

  Learner(Device& device, const Network& model, Precision precision,
          Storage storage = Storage::kCopies);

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

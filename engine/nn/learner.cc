#include "engine/nn/learner.h"

#include "engine/device/meta_device.h"

namespace sluice {
namespace {

DeviceBuffer NewParameters(Device& device, const Network& model) {
  return device.Allocate(model.tensors().floats() * sizeof(float), "the model");
}

// The most device bytes that the model takes at once, on the largest batch.
uint64_t PeakOnMetaDevice(const Device& device, const Model& model, Precision precision,
                          std::span<const HopBound> hops, Output output, bool backward) {
  MetaDevice meta(device);
  auto* const nowhere = reinterpret_cast<float*>(meta.nowhere());
  ModelInput input = LargestInput(model.InputLayout(precision), hops, meta.nowhere());
  if (model.learned_dim() > 0) {
    const uint64_t rows = input.gathered.rows;
    input.rows = Value::Leaf(rows, model.inputs(0),
                             meta.Allocate(rows * model.inputs(0) * sizeof(float), ""), backward);
  }
  Tape tape(meta, precision);
  const Value out =
      model.Run({tape, model.tensors(), nowhere, backward ? nowhere : nullptr}, input, output, {});
  if (backward) tape.Backward(out, out.floats());
  return meta.peak();
}

}  // namespace

ModelInput LargestInput(const Accumulators& layout, std::span<const HopBound> hops,
                        std::byte* nowhere) {
  ModelInput input{.gathered = layout, .normalisers = reinterpret_cast<float*>(nowhere)};
  input.gathered.data = nowhere;
  input.gathered.rows = hops.back().destinations;
  for (size_t hop = hops.size() - 1; hop-- > 0;) {
    input.hops.push_back({.sources = hops[hop + 1].destinations,
                          .destinations = hops[hop].destinations,
                          .count = hops[hop].edges(),
                          .normalisers = input.normalisers});
  }
  return input;
}

uint64_t DeviceModel::Footprint(const Device& device, const Model& model, Precision precision,
                                std::span<const HopBound> hops, Output output) {
  return PeakOnMetaDevice(device, model, precision, hops, output, /*backward=*/false);
}

DeviceModel::DeviceModel(Device& device, const Network& model, Precision precision, Storage storage)
    : device_(device),
      model_(model),
      precision_(precision),
      storage_(storage),
      weights_(NewState()) {}

DeviceBuffer DeviceModel::NewState() const {
  return storage_ == Storage::kInPlace ? DeviceBuffer() : NewParameters(device_, model_);
}

void DeviceModel::Set(DeviceBuffer& state, const Parameters& from) const {
  if (storage_ == Storage::kInPlace) {
    state.data = from.bytes().data();
  } else {
    device_.Write(state.data, from.bytes());
  }
}

void DeviceModel::Get(const DeviceBuffer& state, const Parameters& to) const {
  if (state.data != to.bytes().data()) device_.Read(to.bytes(), state.data);
}

Array<float> DeviceModel::Compute(BufferManager& host, const ModelInput& input,
                                  Output output) const {
  Tape tape(device_, precision_);
  return Download(device_, host,
                  model_.Run({tape, model_.tensors(), weights()}, input, output, {}));
}

uint64_t Learner::StepFootprint(const Device& device, const Model& model, Precision precision,
                                std::span<const HopBound> hops) {
  return PeakOnMetaDevice(device, model, precision, hops, Output::kLogits, /*backward=*/true);
}

Learner::Learner(Device& device, const Network& model, Precision precision, Storage storage)
    : DeviceModel(device, model, precision, storage),
      gradient_(NewParameters(device, model)),
      first_moment_(NewState()),
      second_moment_(NewState()) {}

void Learner::SetOptimiser(const OptimiserState& state) {
  Set(first_moment_, state.first_moment);
  Set(second_moment_, state.second_moment);
  steps_ = state.steps;
}

void Learner::GetOptimiser(OptimiserState& state) const {
  Get(first_moment_, state.first_moment);
  Get(second_moment_, state.second_moment);
  state.steps = steps_;
}

void Learner::ComputeGradient(const ModelInput& input, const Dropout& dropout, const Loss& loss) {
  device_.Repeat([&] {
    ClearGradient();
    Tape tape(device_, precision_);
    const Scope scope(tape, model_.tensors(), weights(), gradient());
    loss(scope, model_.Run(scope, input, Output::kLogits, dropout));
  });
}

void Learner::ClearGradient() {
  CopyFloats(device_, nullptr, gradient(), model_.tensors().floats());
}

void Learner::Step(double lr, double weight_decay) {
  device_.Run(portable::Adam{model_.tensors().floats(), weights(), gradient(),
                             first_moment_.floats(), second_moment_.floats(),
                             portable::Adam::Rates::At(++steps_, lr, weight_decay)});
}

}  // namespace sluice

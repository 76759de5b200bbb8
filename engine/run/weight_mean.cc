#include "engine/run/weight_mean.h"

#include "storage/base/arithmetic.h"

namespace sluice {
namespace {

constexpr uint64_t kMostSamplesInAnEpoch = 256;
constexpr double kRecencyPower = 8;

}  // namespace

WeightMean::WeightMean(const DeviceModel& model, const Parameters& weights, const Parameters& mean,
                       bool on_device)
    : model_(model), weights_(weights), mean_(mean) {
  if (!on_device) return;
  on_device_ = model.device().Allocate(mean.bytes().size(), "the model");
  model.device().Write(on_device_.data, mean.bytes());
}

void WeightMean::AfterStep(const StepPlace& place) const {
  const uint64_t stride = CeilDiv(place.steps, kMostSamplesInAnEpoch);
  if (place.done % stride != 0 && place.done != place.steps) return;
  const uint64_t samples =
      (place.epoch * CeilDiv(place.steps, stride)) + CeilDiv(place.done, stride);
  const auto share =
      static_cast<float>((kRecencyPower + 1) / (static_cast<double>(samples) + kRecencyPower));
  const size_t count = mean_.values().size();
  if (on_device_.data != nullptr) {
    model_.device().Run(portable::MoveMean{count, model_.weights(), on_device_.floats(), share});
    return;
  }
  model_.GetWeights(weights_);
  const portable::MoveMean on_host{count, weights_.values().data(), mean_.values().data(), share};
  for (size_t i = 0; i < count; ++i) on_host.Move(i);
}

void WeightMean::Collect() const {
  if (on_device_.data != nullptr) model_.device().Read(mean_.bytes(), on_device_.data);
}

}  // namespace sluice

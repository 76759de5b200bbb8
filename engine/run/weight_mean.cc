#include "engine/run/weight_mean.h"

#include "storage/base/arithmetic.h"

namespace sluice {
namespace {

constexpr uint64_t kMostSamplesInAnEpoch = 256;
constexpr double kRecencyPower = 8;

uint64_t StepsBetweenSamples(const StepPlace& place) {
  return CeilDiv(place.steps, kMostSamplesInAnEpoch);
}

}  // namespace

bool MeanSamples(const StepPlace& place) {
  return place.done % StepsBetweenSamples(place) == 0 || place.done == place.steps;
}

void AddToMean(const StepPlace& place, const Parameters& weights, const Parameters& mean) {
  const uint64_t stride = StepsBetweenSamples(place);
  const uint64_t samples =
      (place.epoch * CeilDiv(place.steps, stride)) + CeilDiv(place.done, stride);
  const auto share =
      static_cast<float>((kRecencyPower + 1) / (static_cast<double>(samples) + kRecencyPower));
  const std::span<const float> from = weights.values();
  const std::span<float> to = mean.values();
  for (size_t i = 0; i < to.size(); ++i) to[i] += share * (from[i] - to[i]);
}

}  // namespace sluice

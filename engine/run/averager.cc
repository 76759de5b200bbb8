#include "engine/run/averager.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/kernels/portable/adam.h"

namespace sluice {
namespace {

Array<double> Zeros(BufferManager& memory, const TensorList& tensors) {
  auto values = memory.AllocateArray<double>(tensors.floats(), "the model");
  std::ranges::fill(values, 0);
  return values;
}

// The share of the true second moment that Adam's has reached.
double Reached(const OptimiserState& optimiser) {
  return 1 - std::pow(portable::Adam::kBeta2, static_cast<double>(optimiser.steps));
}

}  // namespace

uint64_t Averager::Footprint(const TensorList& tensors) {
  return 3 * ChargeFor<double>(tensors.floats());
}

Averager::Averager(BufferManager& memory, const TensorList& tensors)
    : weight_sum_(Zeros(memory, tensors)),
      square_sum_(Zeros(memory, tensors)),
      mean_square_(Zeros(memory, tensors)) {}

void Averager::Prepare(const OptimiserState& optimiser) const {
  const std::span<float> own = optimiser.second_moment.values();
  const double reached = Reached(optimiser);
  for (size_t i = 0; i < own.size(); ++i) own[i] = static_cast<float>(mean_square_[i] * reached);
}

void Averager::Add(double nodes, const Parameters& weights, const OptimiserState& optimiser) const {
  const double share = optimiser.steps == 0 ? 0 : nodes / Reached(optimiser);
  for (size_t i = 0; i < weight_sum_.size(); ++i) {
    weight_sum_[i] += nodes * weights.values()[i];
    square_sum_[i] += share * optimiser.second_moment.values()[i];
  }
}

void Averager::Finish(double nodes, const Parameters& average) const {
  for (size_t i = 0; i < weight_sum_.size(); ++i) {
    average.values()[i] = static_cast<float>(std::exchange(weight_sum_[i], 0) / nodes);
    mean_square_[i] = std::exchange(square_sum_[i], 0) / nodes;
  }
}

bool Averager::finite() const {
  return std::ranges::all_of(weight_sum_, [](double value) { return std::isfinite(value); });
}

std::vector<TensorGroup> Averager::Groups(const Parameters& shaped) const {
  return {{"sum.", shaped, weight_sum_.span()},
          {"sum.exp_avg_sq.", shaped, square_sum_.span()},
          {"mean.exp_avg_sq.", shaped, mean_square_.span()}};
}

}  // namespace sluice

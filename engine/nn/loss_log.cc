#include "engine/nn/loss_log.h"

#include <span>
#include <utility>

namespace sluice {

void LossLog::Add(const float* terms, size_t count) {
  device_.Run(portable::SumTerms{count, terms, reinterpret_cast<double*>(entries_.data) + size_++});
}

std::vector<double> LossLog::Take() {
  std::vector<double> losses(std::exchange(size_, 0));
  if (!losses.empty()) device_.Read(std::as_writable_bytes(std::span(losses)), entries_.data);
  return losses;
}

}  // namespace sluice

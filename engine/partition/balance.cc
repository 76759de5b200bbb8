#include "engine/partition/balance.h"

#include <cmath>

#include "storage/base/arithmetic.h"

namespace sluice::partition {

Balance Balance::Of(size_t constraints, const Weight& total, uint32_t parts, double imbalance) {
  Balance balance{.constraints = constraints, .total = total};
  for (size_t i = 0; i < constraints; ++i) {
    const auto all = static_cast<double>(total[i]);
    const auto allowed = static_cast<uint64_t>(std::min(all, (1 + imbalance) * all / parts));
    balance.most[i] = std::max(allowed, CeilDiv(total[i], parts));
  }
  return balance;
}

uint32_t Balance::SizeOf(const Weight& weight) const {
  uint64_t size = weight[0];
  for (size_t i = 1; i < constraints; ++i) {
    const double share = static_cast<double>(weight[i]) / static_cast<double>(total[i]);
    size = std::max<uint64_t>(size, std::llround(share * static_cast<double>(total[0])));
  }
  return size;
}

double Balance::Overload(const Weight& load) const {
  double sum = 0;
  for (size_t i = 0; i < constraints; ++i) {
    if (load[i] <= most[i]) continue;
    const double excess = static_cast<double>(load[i] - most[i]) / static_cast<double>(most[i]);
    sum += excess * excess;
  }
  return sum;
}

}  // namespace sluice::partition

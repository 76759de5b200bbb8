// The running sums behind MRR and Hits@K. ranking.h defines a link's rank.
#pragma once

#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "sluice/train.h"

namespace sluice {

class RankSums {
 public:
  explicit RankSums(uint32_t hits, bool ties_miss = false)
      : limits_{1, 3, 10, hits}, ties_miss_(ties_miss) {}

  void Add(uint64_t above, uint64_t level) {
    const double rank = 1 + static_cast<double>(above) + (static_cast<double>(level) / 2);
    const double for_hits = ties_miss_ ? static_cast<double>(1 + above + level) : rank;
    sums_[0] += 1;
    sums_[1] += 1 / rank;
    for (size_t i = 0; i < limits_.size(); ++i) sums_[2 + i] += for_hits <= limits_[i] ? 1 : 0;
  }

  void AddMiss() { sums_[0] += 1; }

  std::span<double> sums() { return sums_; }

  std::map<std::string, double> Means() const {
    std::map<std::string, double> scores = {{std::string(Name(Metric::kMrr)), sums_[1] / sums_[0]}};
    for (size_t i = 0; i < limits_.size(); ++i)
      scores[fmt::format("hits@{}", limits_[i])] = sums_[2 + i] / sums_[0];
    return scores;
  }

 private:
  std::array<uint32_t, 4> limits_;
  bool ties_miss_;
  std::array<double, 6> sums_{};
};

}  // namespace sluice

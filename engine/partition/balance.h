// What nodes weigh, and how much of it each part may hold.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <queue>
#include <span>
#include <utility>
#include <vector>

namespace sluice::partition {

using Node = uint32_t;
using Part = uint16_t;

inline constexpr Node kNone = UINT32_MAX;

// A count of nodes, then of whatever else is balanced, then zeros.
using Weight = std::array<uint64_t, 3>;

inline void Add(Weight& sum, const Weight& weight) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += weight[i];
}

inline void Subtract(Weight& sum, const Weight& weight) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] -= weight[i];
}

inline bool Fits(const Weight& load, const Weight& more, const Weight& most) {
  return load[0] + more[0] <= most[0] && load[1] + more[1] <= most[1] &&
         load[2] + more[2] <= most[2];
}

struct Balance {
  // The limits for `parts` parts. A part may always hold the mean, rounded up.
  static Balance Of(size_t constraints, const Weight& total, uint32_t parts, double imbalance);

  // One number for a weight: how many average nodes it is worth where it weighs most.
  uint32_t SizeOf(const Weight& weight) const;
  // How far `load` is over the limit: 0 if it is within `most`. It is convex, so that spreading an
  // excess lowers the sum.
  double Overload(const Weight& load) const;

  size_t constraints = 1;
  Weight total{};
  Weight most{};  // The most weight in one part.
};

// Deals items to whichever part is lightest.
class LightestPart {
 public:
  explicit LightestPart(std::span<const uint64_t> loads) {
    for (size_t part = 0; part < loads.size(); ++part) heap_.emplace(loads[part], part);
  }

  Part Take(uint64_t weight) {
    const auto [load, part] = heap_.top();
    heap_.pop();
    heap_.emplace(load + weight, part);
    return part;
  }

 private:
  using Entry = std::pair<uint64_t, Part>;

  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> heap_;
};

}  // namespace sluice::partition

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

#include "storage/memory/buffer_manager.h"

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

class NodeWeights {
 public:
  NodeWeights() = default;  // Every node weighs one node.
  NodeWeights(Array<uint64_t> values, size_t constraints)
      : values_(std::move(values)), constraints_(constraints) {}

  Weight operator[](Node node) const {
    Weight weight = {1, 0, 0};
    for (size_t i = 0; i < constraints_; ++i) weight[i] = values_[(node * constraints_) + i];
    return weight;
  }

 private:
  Array<uint64_t> values_;
  size_t constraints_ = 0;
};

// An assignment of nodes to parts, with the load of each part.
class Assignment {
 public:
  Assignment(const Balance& balance, uint32_t count, const NodeWeights& weights,
             std::span<Part> parts);

  std::span<const Part> parts() const { return parts_; }
  const Weight& load(Part part) const { return loads_[part]; }
  bool HasRoom(Part part, const Weight& more) const {
    return Fits(loads_[part], more, balance_.most);
  }
  double Overload() const;

  // Recomputes the loads, after the parts have changed otherwise than by Move.
  void Recount();
  void Move(Node node, Part to) {
    Subtract(loads_[parts_[node]], weights_[node]);
    Add(loads_[to], weights_[node]);
    parts_[node] = to;
  }

 private:
  const Balance& balance_;
  const NodeWeights& weights_;
  std::span<Part> parts_;
  std::vector<Weight> loads_;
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

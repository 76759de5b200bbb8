// What each node weighs, and which part it is in.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/partition/pager.h"

namespace sluice::partition {

// Its methods take a node that is held or picked.
class NodeWeights : public PagedArray {
 public:
  NodeWeights() = default;  // Every node weighs one node.
  // A uint64 for each node and constraint, from `source` or else zero.
  NodeWeights(Pager& pager, uint64_t nodes, Visits visits, Saved source = nullptr)
      : PagedArray(pager, nodes, pager.sizes().weight_bits(), visits, std::move(source)),
        constraints_(pager.sizes().constraints) {}

  Weight operator[](Node node) const {
    Weight weight = {1, 0, 0};
    for (size_t i = 0; i < constraints_; ++i) weight[i] = RowOf(node)[i];
    return weight;
  }
  void Increase(Node node, const Weight& more) {
    for (size_t i = 0; i < constraints_; ++i) RowOf(node)[i] += more[i];
  }

 private:
  uint64_t* RowOf(Node node) const {
    return IsHeld(node) ? held<uint64_t>() + (HeldIndex(node) * constraints_)
                        : picked<uint64_t>() + (PickedIndex(node) * constraints_);
  }

  size_t constraints_ = 0;
};

// An assignment of nodes to parts, with the load of each part.
class Assignment {
 public:
  // The arguments outlive the assignment.
  Assignment(const Pager& pager, const Balance& balance, const NodeWeights& weights,
             NodeArray<Part>& parts)
      : pager_(pager),
        balance_(balance),
        weights_(weights),
        parts_(parts),
        loads_(pager.sizes().parts) {
    Recount();
  }

  NodeArray<Part>& parts() const { return parts_; }
  const Weight& load(Part part) const { return loads_[part]; }
  bool HasRoom(Part part, const Weight& more) const {
    return Fits(loads_[part], more, balance_.most);
  }
  double Overload() const {
    double sum = 0;
    for (const Weight& load : loads_) sum += balance_.Overload(load);
    return sum;
  }

  // Recomputes the loads, after the parts have changed otherwise than by Move.
  void Recount() {
    std::ranges::fill(loads_, Weight{});
    pager_.Sweep(parts_.nodes(), {Reads(parts_), Reads(weights_)}, [&](Range range) {
      for (Node node = range.begin; node < range.end; ++node) {
        Add(loads_[parts_[node]], weights_[node]);
      }
    });
  }
  // The part and the weight of `node` are held or picked.
  void Move(Node node, Part to) {
    Subtract(loads_[parts_[node]], weights_[node]);
    Add(loads_[to], weights_[node]);
    parts_[node] = to;
  }

 private:
  const Pager& pager_;
  const Balance& balance_;
  const NodeWeights& weights_;
  NodeArray<Part>& parts_;
  std::vector<Weight> loads_;
};

}  // namespace sluice::partition

#pragma once

#include <algorithm>

#include "engine/sample/adjacency.h"
#include "engine/sample/draw.h"

namespace sluice {

// The data set's lists, and that of one node more, whose number is the next.
class NewNodeAdjacency final : public Adjacency {
 public:
  NewNodeAdjacency(Scanner& scanner, const Graph& dataset, std::span<const NodeId> neighbours)
      : stored_(scanner, dataset, {0, dataset.info().nodes}),
        node_(dataset.info().nodes),
        neighbours_(neighbours) {}

  // The stored lists take it for a node with no neighbours, and it comes last.
  void Draw(std::span<SampleRequest> wishes, const HopSpec& hop,
            const MakeRoom& make_room) override {
    SampleRequest& wish = wishes.front();
    if (wish.nodes.back() != node_) {
      stored_.Draw(wishes, hop, make_room);
      return;
    }
    SampleRequest stored = wish;
    stored.nodes = wish.nodes.first(wish.nodes.size() - 1);
    stored.bounds = wish.bounds.first(wish.bounds.size() - 2);
    wish.bounds[stored.bounds.size()] = 0;
    wish.bounds.back() = neighbours_.size();
    const uint64_t size = wish.SampleSize(stored.nodes.size(), hop.fanout);
    stored_.Draw({&stored, 1}, hop, [&](size_t) {
      make_room(0);
      stored.sources = wish.sources.first(wish.sources.size() - size);
      stored.weights = wish.weights;
    });
    const std::span<uint64_t> sample = wish.sources.last(size);
    DrawDistinct(wish.key.With(node_), {0, neighbours_.size()}, sample);
    for (uint64_t& source : sample) source = neighbours_[source];
    if (wish.weights != nullptr) std::fill_n(wish.weights + stored.sources.size(), size, 1.0F);
  }

 private:
  StoredAdjacency stored_;
  NodeId node_;
  std::span<const NodeId> neighbours_;
};

}  // namespace sluice

#pragma once

#include <algorithm>

#include "engine/sample/adjacency.h"
#include "engine/sample/draw.h"

namespace sluice {

// The graph's adjacency, and that of one new node, whose number is one past the graph's last.
class NewNodeAdjacency final : public Adjacency {
 public:
  NewNodeAdjacency(Scanner& scanner, const Graph& graph, std::span<const NodeId> neighbours)
      : stored_(scanner, graph, {0, graph.info().nodes}),
        node_(graph.info().nodes),
        neighbours_(neighbours) {}

  // Takes one request. The new node, if it is there, is the last.
  void Draw(std::span<SampleRequest> requests, const HopSpec& hop,
            const MakeRoom& make_room) override {
    SampleRequest& request = requests.front();
    if (request.nodes.back() != node_) {
      stored_.Draw(requests, hop, make_room);
      return;
    }
    SampleRequest stored = request;
    stored.nodes = request.nodes.first(request.nodes.size() - 1);
    stored.bounds = request.bounds.first(request.bounds.size() - 2);
    request.bounds[stored.bounds.size()] = 0;
    request.bounds.back() = neighbours_.size();
    const uint64_t size = request.SampleSize(stored.nodes.size(), hop.fanout);
    stored_.Draw({&stored, 1}, hop, [&](size_t) {
      make_room(0);
      stored.sources = request.sources.first(request.sources.size() - size);
      stored.weights = request.weights;
    });
    const std::span<uint64_t> sample = request.sources.last(size);
    DrawDistinct(request.key.With(node_), {0, neighbours_.size()}, sample);
    for (uint64_t& source : sample) source = neighbours_[source];
    if (request.weights != nullptr)
      std::fill_n(request.weights + stored.sources.size(), size, 1.0F);
  }

 private:
  StoredAdjacency stored_;
  NodeId node_;
  std::span<const NodeId> neighbours_;
};

}  // namespace sluice

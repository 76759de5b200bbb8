// Where a hop's neighbours are drawn from.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "engine/batch/hop_spec.h"
#include "sluice/train.h"
#include "storage/scan/scanner.h"
#include "storage/shards/hashed_adjacency.h"

namespace sluice {

// One batch's request for the neighbours of its frontier.
struct SampleRequest {
  uint64_t Degree(size_t node) const {
    return bounds.empty() ? 0 : bounds[(2 * node) + 1] - bounds[2 * node];
  }
  uint64_t SampleSize(size_t node, int fanout) const {
    return fanout == kAllNeighbours ? Degree(node) : std::min<uint64_t>(Degree(node), fanout);
  }
  uint64_t SampleSizes(int fanout) const { return SampleSizes({0, nodes.size()}, fanout); }
  uint64_t SampleSizes(Range some_nodes, int fanout) const;

  RandomKey key{0};
  std::span<const NodeId> nodes;  // The destinations, ascending.
  std::span<uint64_t> bounds;     // Gets two values for each node, which differ by its degree.
  // These get each node's sample in turn, ascending.
  std::span<uint64_t> sources;
  float* weights = nullptr;  // Required if the hop has weights.
  // Only a StoredAdjacency of the whole graph fills the next two.
  uint64_t* positions = nullptr;  // Optional.
  uint32_t* relations = nullptr;  // Required if the hop has relations.
  // If not empty, only the nodes of these ascending ranges have neighbours.
  std::span<const Range> listed;
};

// Goes through some ascending ranges of nodes, of which there is at least one. The nodes that it is
// asked about ascend too.
class ListedNodes {
 public:
  explicit ListedNodes(std::span<const Range> ranges) : ranges_(ranges) {}

  // The first range that ends after `node`, or else the last.
  Range Near(NodeId node) {
    while (ranges_.size() > 1 && ranges_.front().end <= node) ranges_ = ranges_.subspan(1);
    return ranges_.front();
  }
  bool Has(NodeId node) {
    const Range range = Near(node);
    return node - range.begin < range.size();
  }

 private:
  std::span<const Range> ranges_;
};

// A request's nodes, cut into runs that threads can work on at once.
class NodeRuns {
 public:
  // Makes at most `most` runs. The request has its bounds.
  NodeRuns(ThreadPool& pool, const SampleRequest& request, int fanout, size_t most);

  // Calls visit(nodes, first) for each run, whose samples start at request.sources[first].
  void ForEach(const std::function<void(Range nodes, uint64_t first)>& visit) const;

 private:
  ThreadPool& pool_;
  size_t nodes_;
  std::vector<uint64_t> firsts_;
};

class Adjacency {
 public:
  // Gives a request the room for its sample, once its `bounds` are filled. It is thread-safe.
  using MakeRoom = std::function<void(size_t request)>;

  virtual ~Adjacency() = default;

  // A sample is a function of the key, the node and its neighbours, wherever those are stored.
  virtual void Draw(std::span<SampleRequest> requests, const HopSpec& hop,
                    const MakeRoom& make_room) = 0;
};

// Adjacency on this machine's disk. Each call scans each column once.
class StoredAdjacency final : public Adjacency {
 public:
  // Nodes outside `listed` have no neighbours.
  StoredAdjacency(Scanner& scanner, const Graph& graph, Range listed)
      : scanner_(scanner), graph_(graph), listed_(listed) {}
  // The adjacency of the nodes that `hashed` holds.
  StoredAdjacency(Scanner& scanner, const Graph& graph, const HashedAdjacency& hashed)
      : scanner_(scanner), graph_(graph), hashed_(&hashed) {}

  void Draw(std::span<SampleRequest> requests, const HopSpec& hop,
            const MakeRoom& make_room) override;

 private:
  void PlaceBounds(const SampleRequest& request) const;

  Scanner& scanner_;
  const Graph& graph_;
  Range listed_;
  const HashedAdjacency* hashed_ = nullptr;
};

}  // namespace sluice

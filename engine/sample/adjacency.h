// Where a hop's neighbours are drawn from.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>

#include "engine/batch/aggregation.h"
#include "sluice/train.h"
#include "storage/scan/scanner.h"
#include "storage/shards/hashed_adjacency.h"

namespace sluice {

// One batch's part in a hop.
struct SampleRequest {
  uint64_t Degree(size_t node) const {
    return bounds.empty() ? 0 : bounds[(2 * node) + 1] - bounds[2 * node];
  }
  uint64_t SampleSize(size_t node, int fanout) const {
    return fanout == kAllNeighbours ? Degree(node) : std::min<uint64_t>(Degree(node), fanout);
  }
  uint64_t SampleSizes(int fanout) const;

  RandomKey key{0};
  std::span<const NodeId> nodes;  // Ascending.
  std::span<uint64_t> bounds;     // Two for each node, which differ by its degree.
  // Each node's sample in turn, ascending, and their edges' weights if the hop has those. From a
  // data set whose edges have relations, each "weight" is the bits of a uint32 relation.
  std::span<uint64_t> sources;
  float* weights = nullptr;
};

class Adjacency {
 public:
  // Gives a wish its `sources` and `weights`, once its `bounds` are filled. It is thread-safe.
  using MakeRoom = std::function<void(size_t wish)>;

  virtual ~Adjacency() = default;

  // A sample is a function of the key, the node and its list, wherever that is.
  virtual void Draw(std::span<SampleRequest> wishes, const HopSpec& hop,
                    const MakeRoom& make_room) = 0;
};

// On this machine's disk. Each call scans each file once.
class StoredAdjacency final : public Adjacency {
 public:
  // Nodes outside `listed` have no neighbours.
  StoredAdjacency(Scanner& scanner, const Graph& dataset, Range listed)
      : scanner_(scanner), dataset_(dataset), listed_(listed) {}
  // For the nodes that `hashed` holds.
  StoredAdjacency(Scanner& scanner, const Graph& dataset, const HashedAdjacency& hashed)
      : scanner_(scanner), dataset_(dataset), hashed_(&hashed) {}

  void Draw(std::span<SampleRequest> wishes, const HopSpec& hop,
            const MakeRoom& make_room) override;

 private:
  void PlaceBounds(const SampleRequest& wish) const;

  Scanner& scanner_;
  const Graph& dataset_;
  Range listed_;
  const HashedAdjacency* hashed_ = nullptr;
};

}  // namespace sluice

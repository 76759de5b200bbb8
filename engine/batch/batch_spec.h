// Which batches to make. They are a function of a BatchSpec and of the graph, and of nothing else.
//
// A *step* takes `batch_size` seeds, and cuts them into `shares` batches, one for each device of
// each rank. So a step has the same seeds for any number of devices. A batch's *index* counts the
// batches of all shares, and its *position* only those that this process makes. With 10 seeds, a
// batch size of 4, and 2 shares, of which this process has the second:
//
//   step       0           1           2
//   seeds      0 1 | 2 3   4 5 | 6 7   8 9 | none
//   index       0     1     2     3     4
//   position          0           1
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/batch/hop_spec.h"
#include "engine/batch/part_order.h"
#include "engine/batch/typed_spec.h"
#include "storage/base/keyed_random.h"
#include "storage/ids/sides.h"
#include "storage/parts/part_index.h"

namespace sluice {

struct BatchSpec {
  uint64_t steps() const { return CeilDiv(chosen.size(), batch_size); }
  // The number of batches that this process makes, or that some shares have.
  uint64_t batches() const { return BatchesOf(own); }
  uint64_t BatchesOf(Range some_shares) const;

  uint64_t IndexAt(uint64_t position) const {
    if (!batch_indices.empty()) return batch_indices[position];
    return (position / own.size() * shares) + own.begin + (position % own.size());
  }
  // The first position that is in that step or a later one.
  uint64_t PositionOf(uint64_t step) const { return std::min(step * own.size(), batches()); }
  // A batch's entries among those that are `chosen`, before any shuffle.
  Range SeedsOf(uint64_t index) const;
  // The nodes that have neighbours in a batch, in ascending ranges. Empty if there is no `order`.
  std::vector<Range> ListedIn(uint64_t index) const {
    return order == nullptr ? std::vector<Range>() : order->NodesOf(SeedsOf(index));
  }
  // The number of a batch's seed nodes.
  uint64_t SeedCount(uint64_t index) const {
    return negatives == 0 ? SeedsOf(index).size() : (2 * SeedsOf(index).size()) + negatives;
  }

  // The list of seeds: a file of nodes, or `listed`, or with neither all the nodes in order. A list
  // may be in any order, and may repeat a node.
  const BlockFile* seeds = nullptr;
  uint32_t seed_bytes = 0;  // The width of a node in `seeds`.
  Range chosen;             // The entries of the list that are used.
  uint32_t batch_size = 0;  // Entries in a step.
  uint32_t shares = 1;      // Batches in a step. At most batch_size.
  Range own{0, 1};          // The shares that this process makes.
  bool shuffle = false;     // Steps take the entries in an order that is drawn from `key`.
  bool labels = false;      // Batches have their seeds' labels.
  std::vector<HopSpec> hops;
  const PartIndex* part = nullptr;  // If given, only the nodes of this part have neighbours.
  bool part_rows = true;  // With a part, the last hop names the part's rows in place of nodes.
  RandomKey key{0};       // Decides every random choice.
  // With negatives, `seeds` lists links, as src, relation and dst. A batch's seeds are then its
  // links' sources, their destinations, and this many nodes drawn uniformly; its labels are the
  // relations, as uint32. No edge between the ends of one of its links is sampled, either way.
  uint32_t negatives = 0;
  const Sides* sides = nullptr;    // For a bipartite graph: negatives come from each side in turn.
  std::span<const NodeId> listed;  // If not empty, the list of seeds, in place of `seeds`.
  std::span<const uint64_t> batch_indices;  // If given, the index of the batch at each position.
  float new_norm = 1;  // The norm of a seed that is one past the graph's last node.

  // For a typed graph, `typed` takes the place of `hops`. The list of seeds is then a split of
  // `task`, whose file is `seeds`; or with no task, a file of TimedNodes; or `listed_at`; or with
  // none of them, all the nodes of the type. Labels need a task.
  const TypedSampling* typed = nullptr;
  const TaskTable* task = nullptr;
  std::span<const TimedNode> listed_at;
  std::optional<Time> at;  // If set, the time of every seed. All the nodes of a type need one.
  // Whether draws differ from batch to batch, as they should in training. If not, a seed's sample
  // is the same in any batch.
  bool keyed_by_batch = false;

  // If given, it takes the place of the shuffle. Only the nodes of the parts that a batch's seeds
  // come from then have neighbours, and its negatives are drawn from those.
  const PartOrder* order = nullptr;
  bool draws_by_step = false;  // A node has the same neighbours in all the shares of a step.
};

}  // namespace sluice

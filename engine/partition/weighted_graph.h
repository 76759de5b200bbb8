// A graph whose links stream from the disk, and whose nodes may be paged.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "engine/partition/assignment.h"
#include "engine/partition/batch.h"

namespace sluice::partition {

// A graph on disk: the data set's own, or one made from it in scratch space.
struct Level {
  uint64_t nodes = 0;
  uint64_t links = 0;
  uint64_t max_degree = 0;
  bool weighted = false;
  uint32_t heaviest_link = 1;
  Saved offsets;  // Where each node's links start: nodes + 1 of uint64.
  // For each link, a uint32 node and, if weighted, a uint32 weight.
  Saved lists;
  // A uint64 for each node and constraint. Null if all are 1.
  Saved node_weights;
};

// The job's sizes, with those of `level` in place of its graph's.
Sizes LevelSizes(const Job& job, const Level& level);

// The weights of a level's nodes, all resident.
uint64_t WeightsFootprint(const Sizes& sizes);
NodeWeights WeightsOf(const Job& job, const Level& level);

// What one scan visits, and the arrays that its visitor touches.
struct Pass {
  const NodeMarks* wanted = nullptr;  // Null for all nodes. The visitor must not change it.
  Uses own;                           // Touched at the visited nodes.
  Uses around;                        // Touched at the visited nodes and at their neighbours.
  // Entries of 32 bits, touched at what `labels` says of those. `labels` is among `around`, and
  // changes only to what it already says of one of them.
  Uses by_label;
  const NodeArray<Node>* labels = nullptr;
};

// The arrays of a step on a graph, as the bits in an entry of each.
struct StepArrays {
  std::vector<uint32_t> all;     // All that exist at once, but for the graph's own.
  std::vector<uint32_t> around;  // Pass::around, in the pass where that takes most.
  bool by_label = false;         // Whether that pass has a Pass::by_label.
};

class WeightedGraph {
 public:
  // A graph that fits a chunk may be read just once, for a step that makes several passes.
  enum class Holding { kIfItFits, kNever };

  // The memory of a graph whose nodes are all resident.
  static uint64_t Footprint(const Sizes& sizes);
  // The least memory of a paged graph, and of `arrays`.
  static uint64_t Footprint(const Sizes& sizes, Holding holding, const StepArrays& arrays);

  // A graph whose nodes are all resident. `level` outlives it.
  WeightedGraph(const Job& job, const Level& level);
  // A paged graph, for a step that has not yet allocated any of its `footprint`.
  WeightedGraph(const Job& job, const Level& level, Holding holding, uint64_t footprint);

  // The pager for the step's own arrays, which must go before the graph does.
  Pager& pager() { return pager_; }
  const Level& level() const { return level_; }
  Node nodes() const { return level_.nodes; }
  const NodeArray<uint64_t>& offsets() const { return offsets_; }
  // The offsets of `node` are held, as they are while a scan visits it.
  uint64_t degree(Node node) const { return offsets_[node + 1] - offsets_[node]; }
  const NodeWeights& weights() const { return weights_; }

  // One pass, in node order, over the links of the wanted nodes. Only the blocks that hold them are
  // read.
  void Scan(const Pass& pass, const std::function<void(const Batch&)>& visit);

  // Calls visit(node, list, worker) on all threads. `table` is what it will look neighbours up in.
  template <typename T, typename Visit>
  void Spread(const Batch& batch, std::span<T> table, const Visit& visit) const {
    const auto take = [&](size_t slice, int worker) {
      batch.Slice(slice).ForEach(table, [&](Node node, List list) { visit(node, list, worker); });
    };
    // The first slice of a long list has all of it.
    batch.is_long() ? take(0, 0) : job_.resources.pool.ParallelFor(batch.slices(), take);
  }
  template <typename T, typename Visit>
  void ForEach(const Pass& pass, std::span<T> table, const Visit& visit) {
    Scan(pass, [&](const Batch& batch) { Spread(batch, table, visit); });
  }

  // Calls visit(node, neighbour, weight) for every link, in order.
  template <typename Visit>
  void ForEachLink(const Visit& visit, const Uses& around = {}) {
    Scan({.around = around}, [&](const Batch& batch) {
      for (Node node = batch.begin; node < batch.end; ++node) {
        batch[node].ForEach([&](Node other, uint32_t weight) { visit(node, other, weight); });
      }
    });
  }

 private:
  const Job& job_;
  const Level& level_;
  Pager pager_;
  NodeArray<uint64_t> offsets_;
  NodeWeights weights_;
  Array<std::byte> spare_list_;  // Room for a list that spans reads, or a piece of a long one.
  Reservation lists_room_;
  Array<std::byte> lists_;  // All the lists, or none.
};

// A value for each thread, on cache lines of its own.
template <typename T>
struct alignas(64) PerWorker : T {
  using T::T;
};

}  // namespace sluice::partition

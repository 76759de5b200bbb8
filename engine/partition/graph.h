// A graph whose nodes are in memory and whose links stream from the disk.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "engine/partition/job.h"
#include "engine/partition/node_set.h"

namespace sluice::partition {

// A graph on disk: the data set's own, or one made from it in scratch space.
struct Level {
  uint64_t nodes = 0;
  uint64_t links = 0;
  uint64_t max_degree = 0;
  bool weighted = false;
  uint32_t heaviest_link = 1;
  std::shared_ptr<const BlockFile> offsets;       // uint64, nodes + 1.
  std::shared_ptr<const BlockFile> lists;         // A uint32 node, and if weighted a uint32 weight.
  std::shared_ptr<const BlockFile> node_weights;  // uint64, for each constraint. Null if all are 1.
};

// The links of one node.
class List {
 public:
  List(const uint32_t* words, size_t size, bool weighted)
      : words_(words), size_(size), weighted_(weighted) {}

  size_t size() const { return size_; }
  // At most `count` links.
  List Slice(size_t first, size_t count) const {
    return {words_ + (first << (weighted_ ? 1 : 0)), std::min(count, size_ - first), weighted_};
  }

  // Calls visit(neighbour, weight).
  template <typename Visit>
  [[gnu::always_inline]] void ForEach(const Visit& visit) const {
    if (weighted_) {
      for (size_t i = 0; i < size_; ++i) visit(words_[2 * i], words_[(2 * i) + 1]);
    } else {
      for (size_t i = 0; i < size_; ++i) visit(words_[i], uint32_t{1});
    }
  }

  void PrefetchItself() const {
    __builtin_prefetch(words_);
    __builtin_prefetch(words_ + 16);
  }
  // Asks the cache for the first neighbours' entries of `table`, if that is too large to stay
  // there.
  template <typename T>
  [[gnu::always_inline]] void Prefetch(std::span<T> table) const {
    if (table.size_bytes() < MiB(1)) return;
    Slice(0, 64).ForEach([&](Node neighbour, uint32_t) { __builtin_prefetch(&table[neighbour]); });
  }

 private:
  const uint32_t* words_;
  size_t size_;
  bool weighted_;
};

// The wanted nodes of a range, with their lists in memory. Nodes with no links are never wanted.
// It has at most kMostLinks links, or one node. Where a scan cuts its batches depends on the graph
// and the wanted nodes alone, so a method may act on what it has learnt at the end of each.
struct Batch {
  static constexpr uint64_t kMostLinks = kChunkBytes / sizeof(Node);

  uint64_t links() const { return offsets[end] - offsets[begin]; }
  List operator[](Node node) const {
    return {words + ((offsets[node] - first_link) << (weighted ? 1 : 0)),
            offsets[node + 1] - offsets[node], weighted};
  }

  // The first wanted node from `from` on, or else `end`.
  Node Next(Node from) const {
    for (;; ++from) {
      if (wanted != nullptr) from = wanted->Next(from, end);
      if (from >= end || offsets[from + 1] > offsets[from]) return std::min(from, end);
    }
  }

  // Calls visit(node, list) in order, having prefetched the neighbours' entries of `table`.
  template <typename T, typename Visit>
  void ForEach(std::span<T> table, const Visit& visit) const {
    for (Node node = Next(begin); node < end;) {
      const Node next = Next(node + 1);
      if (next < end) (*this)[next].Prefetch(table);
      visit(node, (*this)[node]);
      node = next;
    }
  }

  // It is cut into slices of nearly equal links, for threads to share.
  size_t slices() const { return CeilDiv(links(), kMostLinks / 64); }
  Batch Slice(size_t index) const;

  Node begin;
  Node end;
  const NodeSet* wanted;  // Null for all.
  const uint64_t* offsets;
  const uint32_t* words;
  uint64_t first_link;  // Of `words`.
  bool weighted;
};

uint64_t WeightsFootprint(const Sizes& sizes);
NodeWeights WeightsOf(const Job& job, const Level& level);

class Graph {
 public:
  // A graph that fits a chunk is read once, unless the caller needs the chunk for its own copy.
  enum class Holding { kIfItFits, kNever };

  static uint64_t Footprint(const Sizes& sizes, Holding holding);

  // `level` outlives it.
  Graph(const Job& job, const Level& level, Holding holding);

  const Level& level() const { return level_; }
  Node nodes() const { return level_.nodes; }
  uint64_t degree(Node node) const { return offsets_[node + 1] - offsets_[node]; }
  const NodeWeights& weights() const { return weights_; }

  // One pass, in node order, over the lists of `wanted`, or of all nodes if that is null. Only the
  // blocks that hold them are read. `wanted` must not change meanwhile.
  void Scan(const NodeSet* wanted, const std::function<void(const Batch&)>& visit);

  // Calls visit(node, list, lane) on all threads. `table` is what it will look neighbours up in.
  template <typename T, typename Visit>
  void ForEach(const NodeSet* wanted, std::span<T> table, const Visit& visit) {
    Scan(wanted, [&](const Batch& batch) {
      job_.resources.pool.ParallelFor(batch.slices(), [&](size_t slice, int lane) {
        batch.Slice(slice).ForEach(table, [&](Node node, List list) { visit(node, list, lane); });
      });
    });
  }

  // Calls visit(node, neighbour, weight) for every link, in order.
  template <typename Visit>
  void ForEachLink(const Visit& visit) {
    Scan(nullptr, [&](const Batch& batch) {
      for (Node node = batch.begin; node < batch.end; ++node) {
        batch[node].ForEach([&](Node other, uint32_t weight) { visit(node, other, weight); });
      }
    });
  }

 private:
  uint64_t link_bytes() const { return level_.weighted ? 2 * sizeof(Node) : sizeof(Node); }
  BlockSet BlocksOf(const NodeSet* wanted) const;

  const Job& job_;
  const Level& level_;
  Array<uint64_t> offsets_;
  NodeWeights weights_;
  Array<std::byte> held_;
  Array<std::byte> long_list_;  // For one that spans pieces.
};

// A value for each thread, on cache lines of its own.
template <typename T>
struct alignas(64) Lane : T {
  using T::T;
};

}  // namespace sluice::partition

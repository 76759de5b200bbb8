// A graph whose nodes are in memory and whose links stream from the disk.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "engine/partition/job.h"
#include "engine/partition/node_marks.h"

namespace sluice::partition {

// A graph on disk: the data set's own, or one made from it in scratch space.
struct Level {
  uint64_t nodes = 0;
  uint64_t links = 0;
  uint64_t max_degree = 0;
  bool weighted = false;
  uint32_t heaviest_link = 1;
  std::shared_ptr<const BlockFile> offsets;  // Where each node's links start: nodes + 1 of uint64.
  // For each link, a uint32 node and, if weighted, a uint32 weight.
  std::shared_ptr<const BlockFile> lists;
  // A uint64 for each node and constraint. Null if all are 1.
  std::shared_ptr<const BlockFile> node_weights;
};

// The links of one node.
class List {
 public:
  List(const uint32_t* words, size_t size, bool weighted)
      : words_(words), size_(size), weighted_(weighted), later_(words) {}

  size_t size() const { return size_; }
  // At most `count` of the links, from `first` on.
  List Slice(size_t first, size_t count) const {
    return {words_ + (first << shift()), std::min(count, size_ - first), weighted_};
  }

  // Calls visit(neighbour, weight).
  template <typename Visit>
  [[gnu::always_inline]] void ForEach(const Visit& visit) const {
    const auto prefetch = [table = table_, bytes = entry_bytes_](uint64_t neighbour) {
      __builtin_prefetch(table + (neighbour * bytes));
    };
    const uint32_t* const later = later_;
    const size_t last = last_later_;
    if (weighted_) {
      for (size_t i = 0; i < size_; ++i) {
        prefetch(later[2 * std::min(i, last)]);
        visit(words_[2 * i], words_[(2 * i) + 1]);
      }
    } else {
      for (size_t i = 0; i < size_; ++i) {
        prefetch(later[std::min(i, last)]);
        visit(words_[i], uint32_t{1});
      }
    }
  }

  // This list, which with each link that it visits asks the cache for the entry in `table` of one
  // of `later`. Asking for many at once would stall the processor, and then leave memory idle.
  template <typename T>
  List Before(List later, std::span<T> table) const {
    List list = *this;
    if (later.size_ == 0 || table.empty()) return list;
    list.later_ = later.words_;
    list.last_later_ = later.size_ - 1;
    list.table_ = reinterpret_cast<const std::byte*>(table.data());
    list.entry_bytes_ = sizeof(T);
    return list;
  }

  void PrefetchItself() const {
    __builtin_prefetch(words_);
    __builtin_prefetch(words_ + 16);
  }
  // Asks at once for the entries of some neighbours from `first` on.
  template <typename T>
  [[gnu::always_inline]] void Prefetch(std::span<T> table, size_t first) const {
    if (table.size_bytes() < MiB(1)) return;
    for (size_t i = first; i < std::min(size_, first + 64); ++i) {
      __builtin_prefetch(&table[words_[i << shift()]]);
    }
  }

 private:
  int shift() const { return weighted_ ? 1 : 0; }

  const uint32_t* words_;
  size_t size_;
  bool weighted_;
  const uint32_t* later_;
  size_t last_later_ = 0;
  const std::byte* table_ = reinterpret_cast<const std::byte*>(words_);
  size_t entry_bytes_ = 0;
};

// The wanted nodes of a range, with their links in memory. Nodes with no links are never wanted. It
// has at most kMostLinks links, or one node. Where a scan cuts its batches depends on the graph and
// the wanted nodes alone, so a method may act on what it has learnt at the end of each.
struct Batch {
  static constexpr uint64_t kMostLinks = kChunkBytes / sizeof(Node);

  static constexpr size_t kLinksAhead = 32;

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
      const List list = (*this)[node];
      if (dense) {
        const List rest(words + ((offsets[node] - first_link) << (weighted ? 1 : 0)),
                        offsets[end] - offsets[node], weighted);
        visit(node, list.Before(rest.Slice(std::min(kLinksAhead, rest.size()), SIZE_MAX), table));
      } else {
        if (next < end) (*this)[next].Prefetch(table, 0);
        visit(node, list);
      }
      node = next;
    }
  }

  // A batch is cut into this many slices of nearly equal links, for threads to share.
  size_t slices() const { return CeilDiv(links(), kMostLinks / 64); }
  Batch Slice(size_t index) const;

  Node begin;
  Node end;
  const NodeMarks* wanted;  // The wanted nodes, or null for all.
  const uint64_t* offsets;
  const uint32_t* words;
  uint64_t first_link;  // The number of the first link in `words`.
  bool weighted;
  bool dense;  // Whether most nodes are wanted, so that links are visited almost in order.
};

uint64_t WeightsFootprint(const Sizes& sizes);
NodeWeights WeightsOf(const Job& job, const Level& level);

class WeightedGraph {
 public:
  // A graph that fits a chunk is read once, unless the caller needs the chunk for its own copy.
  enum class Holding { kIfItFits, kNever };

  static uint64_t Footprint(const Sizes& sizes, Holding holding);

  // `level` outlives the graph.
  WeightedGraph(const Job& job, const Level& level, Holding holding);

  const Level& level() const { return level_; }
  Node nodes() const { return level_.nodes; }
  uint64_t degree(Node node) const { return offsets_[node + 1] - offsets_[node]; }
  const NodeWeights& weights() const { return weights_; }

  // One pass, in node order, over the links of `wanted`, or of all nodes if that is null. Only the
  // blocks that hold them are read. `wanted` must not change meanwhile.
  void Scan(const NodeMarks* wanted, const std::function<void(const Batch&)>& visit);

  // Calls visit(node, list, worker) on all threads. `table` is what it will look neighbours up in.
  template <typename T, typename Visit>
  void ForEach(const NodeMarks* wanted, std::span<T> table, const Visit& visit) {
    Scan(wanted, [&](const Batch& batch) {
      job_.resources.pool.ParallelFor(batch.slices(), [&](size_t slice, int worker) {
        batch.Slice(slice).ForEach(table, [&](Node node, List list) { visit(node, list, worker); });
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
  BlockSet BlocksOf(const NodeMarks* wanted) const;

  const Job& job_;
  const Level& level_;
  Array<uint64_t> offsets_;
  NodeWeights weights_;
  Array<std::byte> held_;
  Array<std::byte> long_list_;  // Room for a list that spans pieces.
};

// A value for each thread, on cache lines of its own.
template <typename T>
struct alignas(64) PerWorker : T {
  using T::T;
};

}  // namespace sluice::partition

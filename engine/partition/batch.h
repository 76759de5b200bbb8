// The lists of some nodes, as a scan of a graph hands them over.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>

#include "engine/partition/node_marks.h"

namespace sluice::partition {

// The links of one node.
class List {
 public:
  // Reads as many links of a long list as a batch has, from `first` on, in place of those before.
  using Loader = std::function<List(size_t first)>;

  // With a `loader`, the list is longer than a batch, and `words` is not read.
  List(const uint32_t* words, size_t size, bool weighted, const Loader* loader = nullptr)
      : words_(words), size_(size), weighted_(weighted), loader_(loader), later_(words) {}

  size_t size() const { return size_; }
  // The links from `first` on, or as many of them as a batch has, in memory.
  List PieceAt(size_t first) const {
    return loader_ != nullptr ? (*loader_)(first) : Slice(first, SIZE_MAX);
  }
  // At most `count` of the links, from `first` on. The list is in memory.
  List Slice(size_t first, size_t count) const {
    return {words_ + (first << shift()), std::min(count, size_ - first), weighted_};
  }

  // Calls visit(neighbour, weight). What is picked for a neighbour lasts only for its visit.
  template <typename Visit>
  [[gnu::always_inline]] void ForEach(const Visit& visit) const {
    for (size_t done = 0; done < size_;) {
      const List piece = loader_ != nullptr ? (*loader_)(done) : *this;
      piece.ForEachInMemory(visit);
      done += piece.size_;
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

  template <typename Visit>
  [[gnu::always_inline]] void ForEachInMemory(const Visit& visit) const {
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

  const uint32_t* words_;
  size_t size_;
  bool weighted_;
  const Loader* loader_;
  const uint32_t* later_;
  size_t last_later_ = 0;
  const std::byte* table_ = reinterpret_cast<const std::byte*>(words_);
  size_t entry_bytes_ = 0;
};

// The wanted nodes of a range, with their links. Nodes with no links are never wanted. The links
// are in memory, unless the batch is one node that has more than Grain::batch_links. Where a scan
// of all nodes cuts its batches depends on the graph alone, so a method may act on what it has
// learnt at the end of each.
struct Batch {
  static constexpr uint64_t kSliceLinks = 8192;
  static constexpr size_t kLinksAhead = 32;

  // The number of the first link of `node`, which is from `begin` to `end` inclusive.
  uint64_t offset(Node node) const { return offsets[node - begin]; }
  uint64_t links() const { return offset(end) - offset(begin); }
  // Whether the links are read as they are visited, which only the scan's own thread may do.
  bool is_long() const { return loader != nullptr; }
  List operator[](Node node) const {
    return {words + ((offset(node) - first_link) << (weighted ? 1 : 0)),
            offset(node + 1) - offset(node), weighted, loader};
  }

  // The first wanted node from `from` on, or else `end`.
  Node Next(Node from) const {
    for (;; ++from) {
      if (wanted != nullptr) from = wanted->Next(from, end);
      if (from >= end || offset(from + 1) > offset(from)) return std::min(from, end);
    }
  }

  // Calls visit(node, list) in order, having prefetched the neighbours' entries of `table`.
  template <typename T, typename Visit>
  void ForEach(std::span<T> table, const Visit& visit) const {
    for (Node node = Next(begin); node < end;) {
      const Node next = Next(node + 1);
      const List list = (*this)[node];
      if (dense) {
        const List rest(words + ((offset(node) - first_link) << (weighted ? 1 : 0)),
                        offset(end) - offset(node), weighted);
        visit(node, list.Before(rest.Slice(std::min(kLinksAhead, rest.size()), SIZE_MAX), table));
      } else {
        if (next < end) (*this)[next].Prefetch(table, 0);
        visit(node, list);
      }
      node = next;
    }
  }

  // A batch is cut into this many slices of nearly equal links, for threads to share.
  size_t slices() const { return CeilDiv(links(), kSliceLinks); }
  Batch Slice(size_t index) const {
    const auto cut = [&](uint64_t link) {
      return std::lower_bound(offsets, offsets + (end - begin), offsets[0] + link) - offsets;
    };
    const Range range = ShareOf(links(), slices(), index);
    Batch slice = *this;
    slice.begin = begin + cut(range.begin);
    slice.end = begin + cut(range.end);
    slice.offsets += slice.begin - begin;
    return slice;
  }

  Node begin;
  Node end;
  const NodeMarks* wanted;  // The wanted nodes, or null for all.
  const uint64_t* offsets;
  const uint32_t* words;
  uint64_t first_link;  // The number of the first link in `words`.
  bool weighted;
  bool dense;  // Whether most nodes are wanted, so that links are visited almost in order.
  const List::Loader* loader = nullptr;
};

}  // namespace sluice::partition

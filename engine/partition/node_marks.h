#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "engine/partition/job.h"

namespace sluice::partition {

// A bit for each node. Contains, Add and Set are thread-safe.
class NodeMarks {
 public:
  static uint64_t Footprint(uint64_t nodes) { return ChargeFor<uint64_t>(CeilDiv(nodes, 64)); }

  NodeMarks(const Job& job, uint64_t nodes)
      : nodes_(nodes), words_(job.NewArray<uint64_t>(CeilDiv(nodes, 64), 0)) {}

  bool Contains(Node node) const {
    return (WordOf(node).load(std::memory_order_relaxed) & BitOf(node)) != 0;
  }
  void Add(Node node) { Set(node, true); }
  void Set(Node node, bool member) {
    if (Contains(node) == member) return;
    if (member) {
      WordOf(node).fetch_or(BitOf(node), std::memory_order_relaxed);
    } else {
      WordOf(node).fetch_and(~BitOf(node), std::memory_order_relaxed);
    }
  }

  void Clear() { std::ranges::fill(words_, 0); }
  void Fill() {
    std::ranges::fill(words_, ~uint64_t{0});
    words_[words_.size() - 1] >>= (64 - (nodes_ % 64)) % 64;
  }
  void AssignDifference(const NodeMarks& all, const NodeMarks& but) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] = all.words_[i] & ~but.words_[i];
  }
  void Assign(const NodeMarks& other) { std::ranges::copy(other.words_, words_.begin()); }
  void AssignUnion(const NodeMarks& one, const NodeMarks& other) {
    for (size_t i = 0; i < words_.size(); ++i) words_[i] = one.words_[i] | other.words_[i];
  }

  template <typename Predicate>
  void KeepIf(ThreadPool& pool, const Predicate& keep) {
    const size_t tasks = CeilDiv(words_.size(), 1024);
    pool.ParallelFor(tasks, [&](size_t task, int) {
      const Range mine = ShareOf(words_.size(), tasks, task);
      for (size_t i = mine.begin; i < mine.end; ++i) {
        uint64_t kept = 0;
        for (uint64_t word = words_[i]; word != 0; word &= word - 1) {
          const int bit = std::countr_zero(word);
          kept |= uint64_t{keep(static_cast<Node>((i * 64) + bit))} << bit;
        }
        words_[i] = kept;
      }
    });
  }

  uint64_t Count() const {
    uint64_t count = 0;
    for (const uint64_t word : words_) count += std::popcount(word);
    return count;
  }

  // The first member in [from, end), or else `end`.
  Node Next(Node from, Node end) const {
    for (uint64_t at = from; at < end; at = (at | 63) + 1) {
      const uint64_t word = words_[at / 64] >> (at % 64);
      if (word != 0) return std::min<uint64_t>(at + std::countr_zero(word), end);
    }
    return end;
  }

  // Visits the members in ascending order.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    for (size_t i = 0; i < words_.size(); ++i) {
      for (uint64_t word = words_[i]; word != 0; word &= word - 1) {
        visit(static_cast<Node>((i * 64) + std::countr_zero(word)));
      }
    }
  }

 private:
  static uint64_t BitOf(Node node) { return uint64_t{1} << (node % 64); }
  std::atomic_ref<uint64_t> WordOf(Node node) const { return std::atomic_ref(words_[node / 64]); }

  uint64_t nodes_;
  Array<uint64_t> words_;
};

}  // namespace sluice::partition

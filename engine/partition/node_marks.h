#pragma once

#include <atomic>
#include <bit>
#include <cstdint>

#include "engine/partition/pager.h"

namespace sluice::partition {

// A bit for each node, at first clear.
class NodeMarks : public PagedArray {
 public:
  static constexpr uint32_t kBits = 1;

  NodeMarks(Pager& pager, uint64_t nodes, Visits visits)
      : PagedArray(pager, nodes, kBits, visits), pager_(pager) {}

  // Contains, Add and Set take a node that is held or picked, and are thread-safe.
  bool Contains(Node node) const {
    if (!IsHeld(node)) [[unlikely]] {
      return ByteOf(node).load(std::memory_order_relaxed) != 0;
    }
    return (std::atomic_ref(WordOf(node)).load(std::memory_order_relaxed) & BitOf(node)) != 0;
  }
  void Add(Node node) { Set(node, true); }
  void Set(Node node, bool member) {
    if (!IsHeld(node)) [[unlikely]] {
      ByteOf(node).store(member ? 1 : 0, std::memory_order_relaxed);
      return;
    }
    if (Contains(node) == member) return;
    if (member) {
      std::atomic_ref(WordOf(node)).fetch_or(BitOf(node), std::memory_order_relaxed);
    } else {
      std::atomic_ref(WordOf(node)).fetch_and(~BitOf(node), std::memory_order_relaxed);
    }
  }

  // The first member in [from, end), which is held, or else `end`.
  Node Next(Node from, Node end) const {
    for (uint64_t at = from; at < end; at = (at | 63) + 1) {
      const uint64_t word = WordOf(at) >> (at % 64);
      if (word != 0) return std::min<uint64_t>(at + std::countr_zero(word), end);
    }
    return end;
  }
  // The members among the nodes that share a word with `range`, which is held.
  uint64_t CountAround(Range range) const {
    uint64_t count = 0;
    for (uint64_t at = RoundDown(range.begin, 64); at < range.end; at += 64) {
      count += std::popcount(WordOf(at));
    }
    return count;
  }

  // The methods below sweep all the nodes. Their `uses` are held beside the marks.

  uint64_t Count() const {
    uint64_t count = 0;
    pager_.Sweep(nodes(), {Reads(*this)}, [&](Range range) { count += CountAround(range); });
    return count;
  }

  void Clear() {
    Compute({}, [](uint64_t) { return uint64_t{0}; });
  }
  void Fill() {
    Compute({}, [&](uint64_t at) {
      return ~uint64_t{0} >> (64 - std::min<uint64_t>(nodes() - at, 64));
    });
  }
  void Assign(const NodeMarks& other) {
    Compute({Reads(other)}, [&](uint64_t at) { return other.WordOf(at); });
  }
  void AssignDifference(const NodeMarks& all, const NodeMarks& but) {
    Compute({Reads(all), Reads(but)},
            [&](uint64_t at) { return all.WordOf(at) & ~but.WordOf(at); });
  }
  void AssignUnion(const NodeMarks& one, const NodeMarks& other) {
    Compute({Reads(one), Reads(other)},
            [&](uint64_t at) { return one.WordOf(at) | other.WordOf(at); });
  }

  // Calls `keep` on all threads.
  template <typename Predicate>
  void KeepIf(Uses uses, const Predicate& keep) {
    uses.push_back(Writes(*this));
    pager_.Sweep(nodes(), uses, [&](Range range) {
      const uint64_t words = CeilDiv(range.size(), 64);
      const size_t tasks = CeilDiv(words, 1024);
      pager_.job().resources.pool.ParallelFor(tasks, [&](size_t task, int) {
        const Range mine = ShareOf(words, tasks, task);
        for (uint64_t i = mine.begin; i < mine.end; ++i) {
          const uint64_t at = range.begin + (i * 64);
          uint64_t kept = 0;
          for (uint64_t word = WordOf(at); word != 0; word &= word - 1) {
            const int bit = std::countr_zero(word);
            kept |= uint64_t{keep(static_cast<Node>(at + bit))} << bit;
          }
          WordOf(at) = kept;
        }
      });
    });
  }

  // Visits the members in ascending order.
  template <typename Visit>
  void ForEach(Uses uses, const Visit& visit) const {
    uses.push_back(Reads(*this));
    pager_.Sweep(nodes(), uses, [&](Range range) {
      for (uint64_t at = range.begin; at < range.end; at += 64) {
        for (uint64_t word = WordOf(at); word != 0; word &= word - 1) {
          visit(static_cast<Node>(at + std::countr_zero(word)));
        }
      }
    });
  }

 private:
  static uint64_t BitOf(Node node) { return uint64_t{1} << (node % 64); }
  uint64_t& WordOf(uint64_t node) const { return held<uint64_t>()[HeldIndex(node) / 64]; }
  std::atomic_ref<uint8_t> ByteOf(Node node) const {
    return std::atomic_ref(picked<uint8_t>()[PickedIndex(node)]);
  }

  // Sets each word to word_at(its first node).
  template <typename WordAt>
  void Compute(Uses uses, const WordAt& word_at) {
    uses.push_back(Writes(*this));
    pager_.Sweep(nodes(), uses, [&](Range range) {
      for (uint64_t at = range.begin; at < range.end; at += 64) WordOf(at) = word_at(at);
    });
  }

  const Pager& pager_;
};

}  // namespace sluice::partition

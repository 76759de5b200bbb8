// Loops that do little to each of many items, cut into a share for each task. A loop that is too
// short to repay waking a thread runs on the caller's alone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "storage/base/thread_pool.h"

namespace sluice {

// Runs `body` on shares of [0, items). `item_bytes` is roughly what an item writes.
void ForEachShare(ThreadPool& pool, size_t items, size_t item_bytes,
                  const std::function<void(Range)>& body);

void CopyInParallel(ThreadPool& pool, std::span<const std::byte> from, std::byte* to);

// For a loop whose items have outputs of varying size, which are to lie one after another in the
// items' order. A first pass counts each share's output, so that a second knows where to put it.
class CountedShares {
 public:
  using Body = std::function<void(Range items, Range output)>;

  // Makes the first pass. `count` returns the size of the output of some items.
  CountedShares(ThreadPool& pool, size_t items, size_t item_bytes,
                const std::function<uint64_t(Range)>& count);

  // The size of all the output.
  uint64_t total() const { return starts_.back(); }
  // Runs `body` on each share: on every thread, or in order on the caller's.
  void InParallel(const Body& body) const;
  void InOrder(const Body& body) const;

 private:
  size_t shares() const { return starts_.size() - 1; }
  void Visit(size_t share, const Body& body) const;

  ThreadPool& pool_;
  size_t items_;
  std::vector<uint64_t> starts_;  // Where each share's output starts, and then the total.
};

}  // namespace sluice

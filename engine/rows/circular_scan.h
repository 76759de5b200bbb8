// Keeps the rows that the next batches want, and reads the features round and round.
//
// A pass that serves a window of batches must hold all their rows at once. Here the nodes are cut
// into stripes, which are dealt into k groups. Before each batch one group is read, for that batch
// and the next k - 1, and a row is dropped after the last of them that wants it. On average a group
// then holds rows for only half of its batches, so the same memory makes a pass serve about twice
// as many; and every batch waits for the same small read.
#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "engine/rows/row_pool.h"
#include "engine/sample/subgraphs.h"

namespace sluice {

using Subgraphs = std::deque<Batch>;

struct CircularScanPlan {
  uint64_t slots = 0;  // Rows that the pool holds.
  size_t ahead = 1;    // The most batches that a read serves.
  size_t groups = 1;   // Groups of stripes: `ahead`, or 1, which starts with less reading.
};

class CircularScan {
 public:
  static uint64_t Footprint(const Graph& graph, const SubgraphBounds& bounds,
                            const CircularScanPlan& plan);

  // The plan that reads least in an epoch of `batches` like these. It shares `room` with sampling,
  // to which it leaves at least `sampling` bytes, and it always has slots for any one batch.
  static CircularScanPlan Plan(const Graph& graph, const SubgraphBounds& bounds,
                               const Subgraphs& subgraphs, uint64_t batches, uint64_t room,
                               uint64_t sampling);

  CircularScan(Scanner& scanner, const Graph& graph, int shift, const CircularScanPlan& plan);

  const CircularScanPlan& plan() const { return plan_; }
  const RowPool& pool() const { return pool_; }

  // Gives slots to the rows of the first of `subgraphs`. Between calls, they change only by losing
  // their first at Advance, and by gaining more at the back. Returns false if batches have outgrown
  // the plan, which they never have at the first call.
  bool StartLoad(const Subgraphs& subgraphs);
  // The keys of the first batch, ascending, whose rows may be missing until FinishLoad.
  const std::vector<Range>& unread() const { return unread_; }
  // Reads the rows that StartLoad has left. Other threads may use the const members meanwhile.
  void FinishLoad();

  bool WillRead() const { return std::ranges::min(served_) == 0; }

  // The slot that holds the row of that key of the first batch.
  uint32_t SlotOf(size_t key) const { return slots_.front()[key] & ~kLastUse; }

  // Frees the rows that only the first batch wanted.
  void Advance();
  // Frees every row, for a new epoch.
  void Clear();

 private:
  static constexpr uint32_t kLastUse = 1U << 31;

  class Stripes;

  bool ChooseReach(const Subgraphs& subgraphs, std::span<size_t> reach);
  uint32_t TakeSlot() { return free_count_ > 0 ? free_[--free_count_] : unused_++; }

  Scanner& scanner_;
  const Graph& graph_;
  int shift_;
  CircularScanPlan plan_;
  RowPool pool_;
  Array<uint32_t> free_;
  Array<uint64_t> reads_;
  Array<uint32_t> stripe_slots_;
  size_t listed_ = 0;  // The entries of `reads_` that have yet to be read.
  std::vector<Range> unread_;
  size_t free_count_ = 0;
  uint32_t unused_ = 0;  // The first slot that has not been taken since Clear.
  std::deque<Array<uint32_t>> slots_;
  std::vector<size_t> served_;  // For each group, the batches whose rows it has.
  size_t turn_ = 0;
  size_t shortened_ = 0;  // Reads that lacked room, less those since that did not.
};

}  // namespace sluice

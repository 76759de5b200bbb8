// The source for a host's own model, which takes each node's row as it is, and not sums. It holds
// rows in a pool: all of them if the budget allows, and else those that a CircularScan has read for
// the next batches. The caller takes the batches from the front:
//
//   do {
//     if (source.WantsBatches()) loop.Step();
//   } while (!source.Load());
//   ... copy source.waiting().front() out of source.pool(), but for source.unread() ...
//   source.Await();
//   ... copy those too ...
//   source.Pop();
#pragma once

#include <future>
#include <memory>

#include "engine/rows/circular_scan.h"
#include "engine/rows/row_source.h"

namespace sluice {

struct PoolPlan {
  bool keeps_all = false;            // The pool has every row.
  uint64_t sampling_bytes = 0;       // Memory for batches, until a circular scan is planned.
  uint64_t most_sampling_bytes = 0;  // The most for them that leaves room for the largest's rows.
  uint64_t batches = 0;              // Batches in an epoch.
};

class PooledSource final : public RowSource {
 public:
  PooledSource(const Graph& graph, Scanner& scanner, const SubgraphBounds& bounds,
               const PoolPlan& plan)
      : graph_(graph), scanner_(scanner), bounds_(bounds), plan_(plan) {}

  uint64_t Lookahead(size_t admitted, uint64_t left) override;
  void Fill(std::span<Batch> window) override;

  // Whether the next read would serve more batches than are waiting.
  bool WantsBatches() const;
  // Starts to get the rows of the first waiting batch, if there is one. Until Await, only the
  // const members and Restart may be called, and the scanner is busy. Returns false, with nothing
  // to await, if the batches have outgrown the circular scan, which the next call plans anew.
  bool Load();
  // The keys of the first batch, ascending, whose rows are in the pool only after Await. Most of a
  // batch's rows were read for the batches before it.
  std::span<const Range> unread() const {
    return scan_ ? scan_->unread() : std::span<const Range>();
  }
  void Await();

  const Subgraphs& waiting() const { return waiting_; }
  // After Load: the pool, and the slot in it for key i of the first batch.
  const RowPool& pool() const { return scan_ ? scan_->pool() : *all_rows_; }
  size_t SlotOf(size_t i) const {
    return scan_ ? scan_->SlotOf(i) : waiting_.front().input().keys[i] >> bounds_.shift();
  }
  void Pop();

  // Frees the circular scan's memory. The next Load plans on what is free by then.
  void DropScan() { scan_.reset(); }
  // Drops the waiting batches, for a new epoch of that many.
  void Restart(uint64_t batches);

 private:
  uint64_t WaitingBytes() const;
  void PlanScan();

  const Graph& graph_;
  Scanner& scanner_;
  const SubgraphBounds& bounds_;
  PoolPlan plan_;
  Subgraphs waiting_;
  std::unique_ptr<RowPool> all_rows_;
  std::unique_ptr<CircularScan> scan_;
  uint64_t bytes_beside_scan_ = 0;  // Memory for batches, while there is a circular scan.
  bool planned_at_start_ = false;   // The scan was planned on an epoch's first batches.
  std::future<void> reading_;       // It is last, so that it ends before the members that it uses.
};

}  // namespace sluice

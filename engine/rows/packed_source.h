// Packing: one pass over the rows serves many windows, through scratch files.
//
// The source samples a round of windows into scratch files. One pass then copies each row that a
// window wants into that window's own file, which is small enough to read back cheaply. New files
// grow as old ones go, so a round can take nearly all the scratch space. Rows keep their order, so
// the sums are the same to the bit.
#pragma once

#include <deque>

#include "engine/rows/packed_window.h"
#include "engine/rows/round_thread.h"
#include "engine/rows/row_source.h"

namespace sluice {

// The plan shares WindowPlan::bytes among sampling, the files' buffers and delivered batches.
struct PackingPlan {
  uint64_t window = 0;        // Batches that share one file of rows: whole groups.
  uint64_t delivered = 0;     // Batches that have their sums at once: a window, and any still held.
  uint64_t sampled = 0;       // Batches that go through their last hop together: whole windows.
  uint64_t lookahead = 0;     // Batches that go through their inner hops together.
  uint64_t most_windows = 0;  // Windows in one round.
  uint64_t buffer_bytes = 0;  // The buffer of each file that is being written or read.
  uint64_t scratch_bytes = 0;  // Scratch space for all the files.
  uint64_t sample_bytes = 0;   // The most of that space that `sampled` batches take, without rows.
  ScanShape scan;              // The shape of the scanner that reads rows back.
};

class PackedSource final : public RowSource {
 public:
  // The memory that the source takes beside its batches.
  static uint64_t Footprint(const PackingPlan& plan);

  PackedSource(RowContext context, const PackingPlan& plan);

  uint64_t Lookahead(size_t admitted, uint64_t left) override;
  bool Admit(const Batch& batch, size_t admitted) override;
  void Fill(std::span<Batch> window) override;
  void Finish() override;

 private:
  using Round = std::deque<PackedWindow>;

  uint64_t RowBytesOf(const PackedWindow& window) const;
  uint64_t WaitingBytes(bool with_rows) const;
  void PackRound();
  void CopyRows(Round& round);
  // Runs on the round thread.
  void Deliver(PackedWindow window, const BatchSink& sink);

  RowContext context_;
  const PackingPlan& plan_;
  Column packed_;     // The type and width of the rows in a window's file.
  Permit set_aside_;  // The share of the queue's memory that is not for delivered batches.
  Semaphore scratch_;
  Scanner reader_;
  Round waiting_;  // Windows that are sampled, and have no rows yet.
  RoundThread thread_;
};

}  // namespace sluice

// Slicing: one pass over the rows serves far more batches than memory has room for sums.
//
// The elements of a row are summed independently. So the column is cut, once, into *slices* of a
// few elements each, and a round goes over one slice at a time. All that it holds of a batch is the
// last hop's edges and that slice of the sums. The rest goes to the batch's own scratch file: first
// its blocks, and then each slice's roots and sums. These are far smaller than the rows that
// packing would write. A batch is put together just before its turn.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "engine/rows/round_thread.h"
#include "engine/rows/row_source.h"

namespace sluice {

// The plan shares WindowPlan::bytes between a round and the batches that have been delivered.
struct SlicingPlan {
  uint32_t width = 0;               // Elements in each slice but the last.
  uint64_t round_bytes = 0;         // Memory for the batches of a round.
  uint64_t each_bytes = 0;          // The most of `round_bytes` that one batch takes.
  uint64_t most_batches = 0;        // Batches in a round.
  uint64_t delivered = 0;           // Batches that are whole at once.
  uint64_t batch_bytes = 0;         // The most memory that a whole batch takes.
  uint64_t buffer_bytes = 0;        // The buffer of each slice's file.
  uint64_t batch_buffer_bytes = 0;  // The buffer of each batch's file.
  uint64_t scratch_bytes = 0;       // Scratch space for the batches' files.
  bool reuses_files = false;  // That has room for two whole rounds, at the most that they take.
};

// The scratch files that last from one epoch to the next.
struct SlicedFiles {
  std::vector<Column> slices;
  std::mutex mutex;                               // Guards `spare`.
  std::vector<std::unique_ptr<BlockFile>> spare;  // The files of batches that have been read.
};

class SlicedSource final : public RowSource {
 public:
  // The memory that the source takes beside its batches, for rows of `dim` elements.
  static uint64_t Footprint(uint32_t dim, const SlicingPlan& plan);
  // The bytes that a batch takes of a round's memory, and of the scratch space.
  static uint64_t RoundBytes(const SlicingPlan& plan, const BatchCost& cost, const HopBound& hop);
  static uint64_t ScratchBytes(const Column& column, const Accumulators& input,
                               const BatchCost& cost, uint64_t destinations);

  // Cuts the slices if `files` has none.
  SlicedSource(RowContext context, const SlicingPlan& plan, SlicedFiles& files);

  void StartWindow() override;
  uint64_t Lookahead(size_t admitted, uint64_t left) override;
  bool Admit(const Batch& batch, size_t admitted) override;
  void Fill(std::span<Batch> window) override;
  void Finish() override { thread_.Wait(); }

 private:
  struct Round {
    std::vector<Permit> scratch;  // The scratch space of each batch's file.
    std::vector<std::unique_ptr<BlockFile>> files;
  };

  struct OpenBatch;

  BlockFileWriter NewBatchFile() const;
  void AddSlice(const Column& slice, std::deque<OpenBatch>& batches);
  // These two run on the round thread.
  Batch Read(const BlockFile& file) const;
  void Deliver(Round& round, const BatchSink& sink) const;

  RowContext context_;
  const SlicingPlan& plan_;
  SlicedFiles& files_;
  Permit set_aside_;  // The share of the queue's memory that is not for delivered batches.
  Semaphore scratch_;
  uint64_t room_ = 0;  // The bytes that are left for the round that is being sampled.
  std::vector<uint64_t> file_bytes_;  // The scratch space that each batch of that round will take.
  RoundThread thread_;
};

}  // namespace sluice

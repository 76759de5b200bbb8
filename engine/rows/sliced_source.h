#pragma once

#include "engine/batch/batch_source.h"
#include "engine/rows/column_slices.h"
#include "engine/rows/rounds.h"
#include "engine/rows/row_pass.h"

namespace sluice {

// Makes the batches that a Producer would, with one pass over the features for many more of them.
//
// Columns are summed independently. So a round goes over one slice at a time, and all that it holds
// of a batch is the last hop's edges and that slice of their sums. The rest goes to the batch's own
// file: first its inner hops, and then each slice's roots, as they go by, and sums. These are far
// smaller than the rows that a PackedSource would write. The batch is put together just before its
// turn.
class SlicedSource final : public BatchSource {
 public:
  // The memory beyond its batches'.
  static uint64_t Footprint(const DatasetInfo& info, const SlicingPlan& plan);
  // What a batch takes of a round's memory, and of the scratch space.
  static uint64_t RoundBytes(const SlicingPlan& plan, const BatchCost& cost, const HopBound& hop);
  static uint64_t ScratchBytes(const DatasetInfo& info, const Accumulators& input,
                               const BatchCost& cost, uint64_t destinations);

  // `slices` is made if it is empty, and serves later epochs.
  SlicedSource(const Graph& dataset, const LoaderPlan& plan, const SlicingPlan& slicing,
               std::optional<ColumnSlices>& slices, Scanner& scanner, const BatchSpec& spec,
               uint64_t first);

  void Run(BatchQueue& queue, const std::stop_token& stop, Profile& profile) override;

 private:
  struct Stored {
    std::unique_ptr<BlockFile> file;
    uint64_t input_rows = 0;
    uint64_t claimed = 0;  // Of the scratch space.
  };
  using Round = std::vector<Stored>;

  struct Open;

  std::vector<Batch> Sample(Round& round);
  Round MakeRound(const ColumnSlices& slices, const std::stop_token& stop, Profile& profile);
  void AddSlice(const RowTable& slice, std::deque<Open>& batches, Profile& profile);
  Batch Read(const ColumnSlices& slices, const Stored& stored) const;
  void Deliver(const ColumnSlices& slices, Round round, BatchQueue& queue,
               const std::stop_token& stop, Profile& profile);

  const Graph& dataset_;
  const LoaderPlan& plan_;
  const SlicingPlan& slicing_;
  std::optional<ColumnSlices>& slices_;
  Scanner& scanner_;
  const BatchSpec& spec_;
  EdgeKeys edge_keys_;
  Sampler sampler_;
  Range unsampled_;
  BatchQueue scratch_;  // Only its claims are used.
};

}  // namespace sluice

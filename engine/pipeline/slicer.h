#pragma once

#include "engine/pipeline/batch_source.h"
#include "engine/pipeline/rounds.h"
#include "engine/pipeline/row_pass.h"

namespace sluice {

// A copy of the features in scratch files, each with a few columns of every row.
struct ColumnSlices {
  // The memory that making them takes. It also covers a Slicer's buffers.
  static uint64_t Footprint(const DatasetInfo& info, const SlicingPlan& plan);

  ColumnSlices(const Resources& resources, const StoredDataset& dataset, const LoaderPlan& plan,
               const SlicingPlan& slicing);

  FeatureType type;
  std::vector<Range> columns;
  std::vector<std::unique_ptr<BlockFile>> files;
};

// Makes the batches that a Producer would, with one pass over the features for many more of them.
//
// Columns are summed independently. So a round goes over one slice at a time, holds only that
// slice's share of its batches' inputs, and writes those to scratch space. They are far smaller
// than the rows that a Packer would write. A batch's input is put together from them just before
// its turn.
class Slicer final : public BatchSource {
 public:
  // `slices` is made if it is empty, and serves later epochs.
  Slicer(const StoredDataset& dataset, const LoaderPlan& plan, const SlicingPlan& slicing,
         std::optional<ColumnSlices>& slices, Scanner& scanner, const BatchSpec& spec,
         uint64_t first);

  void Run(BatchQueue& queue, const std::stop_token& stop, Profile& profile) override;

 private:
  struct Round {
    bool empty() const { return batches.empty(); }

    std::vector<Batch> batches;                      // Without their inputs and last hops.
    std::vector<std::unique_ptr<BlockFile>> inputs;  // For each slice, those of each batch in turn.
  };

  Round MakeRound(const ColumnSlices& slices, Profile& profile);
  void Deliver(const ColumnSlices& slices, Round round, BatchQueue& queue,
               const std::stop_token& stop, Profile& profile) const;

  const StoredDataset& dataset_;
  const LoaderPlan& plan_;
  const SlicingPlan& slicing_;
  std::optional<ColumnSlices>& slices_;
  Scanner& scanner_;
  RoundSampler sampler_;
};

}  // namespace sluice

// The source of batches. A thread of its own samples a window of batches, fills all their inputs
// in one pass over the features, and hands them to compute in order. Rows that the devices keep are
// left out of the pass, and added just before a batch's turn.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <vector>

#include "engine/pipeline/batch_queue.h"
#include "engine/pipeline/placed_batch.h"
#include "engine/pipeline/plan.h"

namespace sluice {

class Loader {
 public:
  // Gets the next batch for each device in turn. The last call may have fewer.
  using Consumer = std::function<void(std::span<const DeviceBatch>)>;

  Loader(const Resources& resources, const StoredDataset& dataset, DeviceSpan devices,
         const LoaderPlan& plan);

  // Calls `consume`, on this thread, for the batches of `spec` from index `first`. They must be
  // within the bounds that the plan was made for. An error on either side stops both and reaches
  // the caller. Adds what it did to `profile`. With spec.part, `paged` has that part's rows.
  void Run(const BatchSpec& spec, uint64_t first, Profile& profile, const Consumer& consume,
           const KeptRows* paged = nullptr);

  // Adds all that it has read and uploaded to `profile`.
  void Record(Profile& profile) const;

 private:
  struct Group {
    std::vector<BatchQueue::Entry> entries;
    std::vector<PlacedBatch> placed;
  };

  void KeepRows(const BatchSpec& spec, Profile& profile);
  Group Place(BatchQueue& queue);

  const StoredDataset& dataset_;
  DeviceSpan devices_;
  LoaderPlan plan_;
  Scanner scanner_;
  std::vector<KeptRows> kept_;
  std::deque<Uploader> uploaders_;
};

}  // namespace sluice

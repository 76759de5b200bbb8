// The rows of a learned table on disk that are borrowed together, with `--sync mixed`: the slices
// of the parts that are in use and of those that come next, with their halos. No batch of those
// parts can want any other row.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/train/training_job.h"

namespace sluice {

class TableSlices {
 public:
  // The host memory that List takes, in bytes.
  static uint64_t Footprint(const TrainingJob& job);

  // `spec` has an order. `job` and `parts` outlive this object.
  TableSlices(const TrainingJob& job, const StoredParts& parts, const BatchSpec& spec);

  // A RowPreview. It declines unless `room` rows are likely to hold the parts of the batch's step
  // and half as many again, since the slices would otherwise be moved for every few parts.
  bool List(const Batch& batch, uint64_t room, const WantedRowSink& add) const;

 private:
  const TrainingJob& job_;
  const StoredParts& parts_;
  uint32_t shares_;
  std::vector<Stay> stays_;
};

}  // namespace sluice

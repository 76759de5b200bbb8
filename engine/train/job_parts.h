// The parts of a training job, and the planning that every rule of `--sync` shares.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/rows/part_pager.h"
#include "engine/train/training_job.h"

namespace sluice {

class JobParts {
 public:
  // The host memory that the StoredParts of that many parts take, in bytes.
  static uint64_t Footprint(uint32_t parts) {
    return (3 * ChargeFor<uint64_t>(parts + 1)) + KiB(256);
  }

  // Reads where the parts lie, before any budget is checked. Throws kUsage if the data set has no
  // parts, or the job's devices and ranks cannot train on them.
  explicit JobParts(const TrainingJob& job);

  // The host memory that this object takes, in bytes. Whoever trains must reserve it.
  uint64_t Footprint() const { return memory_.limit(); }
  const StoredParts& stored() const { return stored_; }
  const PartSource& source() const { return source_; }
  // The parts that have training nodes, and the one of those that has most rows.
  const std::vector<uint32_t>& trained() const { return trained_; }
  uint32_t largest() const;

  // The spec of a part's batches in that epoch.
  BatchSpec SpecOf(uint32_t part, uint64_t epoch) const;

  // Throws kBudget, saying what would do, unless `memory` has the `bytes` that training on the
  // largest part needs. As things are, a device has `room` bytes for a part's rows.
  void RequireRoom(const BufferManager& memory, uint64_t bytes, uint64_t room) const;

  // Plans the loader that evaluates a split. The job takes `scratch_bytes` beside the loader's.
  LoaderPlan PlanEvaluation(SampledJob evaluate, Split split, uint64_t scratch_bytes) const;

 private:
  const TrainingJob& job_;
  BufferManager memory_;
  StoredParts stored_;
  PartSource source_;
  std::vector<uint32_t> trained_;
};

}  // namespace sluice

// The vectors that the nodes had in a run's best epoch: a link model's outputs, or learned inputs.
#pragma once

#include <memory>
#include <string_view>

#include "engine/train/training_job.h"

namespace sluice {

// They are a file in the run's folder, or a scratch file if the run is not saved.
class BestVectors {
 public:
  // `kind` is kOutputVectors or kInputVectors, and `dim` is the floats in a row.
  BestVectors(const TrainingJob& job, std::string_view kind, uint32_t dim)
      : job_(job), kind_(kind), dim_(dim) {}

  // On rank 0: takes the vectors of the epoch that is ending, from `write` or from a scratch file.
  // A saved run gets a new file, which is listed in `kept`; that is to become progress.vectors.
  void Replace(const VectorSource& write, const RunProgress& progress, RunVectors& kept);
  void Replace(std::unique_ptr<BlockFile> scratch, const RunProgress& progress, RunVectors& kept);

  // On every rank, once the epochs are over: rank 0's file, or a scratch copy of it.
  const BlockFile& Share(const RunProgress& progress);

 private:
  bool saved() const { return !job_.options().out.empty(); }

  const TrainingJob& job_;
  std::string_view kind_;
  uint32_t dim_;
  std::unique_ptr<BlockFile> file_;
};

}  // namespace sluice

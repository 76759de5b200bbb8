// The source of batches for `--strategy exact`. A thread of its own samples a window of batches,
// fills all their inputs in one pass over the features, and hands them to compute in order.
// Features that fit in memory are kept instead, and a batch is filled just before its turn.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "engine/pipeline/batch.h"
#include "engine/pipeline/plan.h"
#include "engine/pipeline/resident_rows.h"
#include "engine/sample/sampler.h"

namespace sluice {

class Loader {
 public:
  using Consumer = std::function<void(const Batch&)>;

  Loader(const Resources& resources, const StoredDataset& dataset, const LoaderPlan& plan);

  // Calls `consume`, on this thread, for each batch of `spec` from index `first`. The batches must
  // be within the bounds that the plan was made for. An error on either side stops both and
  // reaches the caller. Adds what it did to `profile`.
  void Run(const BatchSpec& spec, uint64_t first, Profile& profile, const Consumer& consume);

  const Scanner& scanner() const { return scanner_; }

 private:
  void Pull(const ResidentRows& features, Batch& batch, bool count_rows) const;

  const StoredDataset& dataset_;
  LoaderPlan plan_;
  Scanner scanner_;
  std::optional<ResidentRows> resident_;
};

}  // namespace sluice

#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "engine/train/partition_plan.h"

namespace sluice {

// The batches of some parts in turn, for one device: from parts that are paged to it, or from batch
// servers. Either way the next part's are on their way while one trains.
class PartBatches {
 public:
  // What the loading does is added to `profile`.
  PartBatches(const TrainingJob& job, const JobParts& job_parts, const PartitionPlan& plan,
              size_t device, PartCache& cache, std::vector<uint32_t> parts, uint64_t epoch,
              Profile& profile);

  // Gives `consume` the next part's batches. `ready` is called first, once the part is on the
  // device.
  void RunNext(const std::function<void()>& ready, const Loader::Consumer& consume);
  // Ends the loading, after the last part.
  void Finish();

 private:
  const JobParts& job_parts_;
  std::vector<uint32_t> parts_;
  uint64_t epoch_;
  Profile& profile_;
  size_t next_ = 0;
  std::optional<PartPager> pager_;
  Loader loader_;
  std::optional<Loader::Stream> stream_;
};

}  // namespace sluice

#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "engine/train/mix_plan.h"
#include "engine/train/mix_schedule.h"

namespace sluice {

// One device's batches of an epoch, with `--sync mixed`: from parts that are paged to it, or from
// batch servers. They are made a window at a time, and within a window a part at a time, so one
// part on the device is enough.
class MixedBatches {
 public:
  using Consumer = std::function<void(uint32_t part, const Batch& batch)>;

  // The references outlive this object.
  MixedBatches(const TrainingJob& job, const JobParts& parts, const MixPlan& plan, size_t device,
               PartShelf& shelf, MixCursor cursor, uint64_t epoch);

  // Gives `consume` the batches that a slot has in a step. Calls come in the cursor's order.
  void Run(uint64_t step, uint32_t slot, const Consumer& consume);

  // Adds what the loading and the consumers have done to `profile`, after the last batch.
  void Record(Profile& profile) const;

 private:
  // The batches that one part has in the window.
  struct Visit {
    uint32_t part;
    BatchSpec spec;
    Range positions;
    std::vector<size_t> places;  // Their indices in the window.
  };

  // What it takes to make batches on this machine.
  struct Local {
    Local(const TrainingJob& job, const PartSource& source, const MixPlan& plan, Device& device,
          PartShelf& shelf);

    ShelfPager pager;
    Scanner scanner;
    Uploader uploader;
  };

  std::vector<Visit> ChooseWindow();
  void Page(Local& local, std::vector<Visit> visits);
  void Make(Local& local, Visit& visit, const ShelvedPart& part);
  void Fetch(Loader& loader, std::span<const Visit> visits);

  const TrainingJob& job_;
  const JobParts& parts_;
  const MixPlan& plan_;
  Device& device_;
  MixCursor cursor_;  // At the first batch after the window.
  uint64_t epoch_;
  Profile profile_;
  std::vector<uint64_t> row_counts_;  // The distinct input rows of each of the first batches.
  std::optional<Local> local_;
  std::optional<Loader> loader_;  // For batch servers, in place of `local_`.
  std::vector<MixedBatch> window_;
  std::vector<Batch> batches_;  // One for each entry of `window_`.
  size_t next_ = 0;             // The first of those that has yet to be consumed.
};

}  // namespace sluice

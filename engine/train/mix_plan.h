// How `--sync mixed` divides the budgets. No choice here changes a result.
//
// Each device has a shelf of parts, and a window of batches that have their rows already. If the
// shelf has room for the parts of all the device's slots, each part is read once in an epoch, and
// a window of a few steps will do. Otherwise the parts pass through the shelf once for each window,
// so the window gets the memory.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/rows/part_shelf.h"
#include "engine/train/job_parts.h"

namespace sluice {

class MixPlan {
 public:
  // A longer window would have more buffers than the budget can keep track of cheaply.
  static constexpr uint64_t kMostWindowBatches = 8 * kMaxWindowBatches;

  // Throws kBudget if one part does not fit, saying what would.
  MixPlan(const TrainingJob& job, const JobParts& parts);

  // The most that a batch of that many seeds takes of a window.
  PlacedBytes BatchBytes(uint32_t seeds) const;

  std::vector<uint64_t> seeds_by_part;  // The training nodes of each part.
  ShelfPlan shelf;
  bool keeps_shelf = false;  // The parts stay during evaluation, for the next epoch.
  PlacedBytes window;        // Each device's room for batches, beside the window's first.
  ScanShape sampling;        // The shape of the scanner that reads seeds, labels and lists.
  // With batch servers, the plan for validation is also that of the loader that fetches batches.
  LoaderPlan validation;
  LoaderPlan test;
  Plan summary;

 private:
  PlacedBytes Place(uint64_t host, uint64_t device) const;
  PlacedBytes PartBytes(uint32_t part) const;
  PlacedBytes StepBytes() const;
  PlacedBytes LargestParts(size_t count) const;

  void PlanServed(SampledJob job);
  void PlanPaged(const SampledJob& whole);
  PlacedBytes RoomBeside(const LeastMemory& least) const;
  void RequireOnePart(const LeastMemory& to_train, const LeastMemory& to_evaluate);
  void AddLists(PlacedBytes room);
  void Divide(PlacedBytes room, PlacedBytes room_in_evaluation);
  void EstimateReads();

  const TrainingJob& job_;
  const JobParts& parts_;
  bool shared_;                // The devices take their memory from the host's budget.
  size_t slots_ = 0;           // The most slots that one device has.
  PlacedBytes least_window_;   // The least that `window` is given.
  std::vector<HopSpec> hops_;  // The hops of every batch.
  uint64_t list_bytes_ = 0;    // The lists of the parts that train, if they are paged.
};

}  // namespace sluice

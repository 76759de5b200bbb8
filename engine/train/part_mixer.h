// What `--sync mixed` adds to the steps of `exact`: the order of the examples, and paging by parts.
//
// A good part holds few classes, so a model that trains on one part at a time learns those and
// forgets the rest, and an average of such models hardly moves. Here every step draws on several
// parts, regrouped in each epoch as in Cluster-GCN (Chiang et al. 2019). An epoch so has as many
// steps as with `exact`, of nearly as varied examples.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "engine/train/mix_plan.h"
#include "engine/train/table_slices.h"

namespace sluice {

class PartMixer {
 public:
  // Throws kUsage if the data set has no parts.
  explicit PartMixer(const TrainingJob& job);

  // The host memory that a mixer takes outside its shelves, in bytes.
  static uint64_t Footprint(const TrainingJob& job, bool table_on_disk);
  // As PlanShelves.
  void Plan(const SampledJob& sampled, LoaderPlan& loader) {
    shelves_ = PlanShelves(job_, parts_, source_, sampled, loader);
  }
  bool plans_shelves() const { return shelves_.has_value(); }

  // Gives an epoch's spec its order, which lasts until the next call.
  void Order(BatchSpec& spec);
  // Whether that spec's parts fit on the shelves, in windows as short as need be. If not, a Loader
  // makes its batches.
  bool Fit(const BatchSpec& spec);
  // Runs a spec that fits, as TrainingJob::Load does.
  void Run(const BatchSpec& spec, uint64_t first_step, Profile& profile,
           const BatchConsumer& consume);
  // What the table should borrow ahead, for the latest spec. Empty if the table is not on disk.
  RowPreview preview();

  // As Loader::CheckDamage, during Run or after it has thrown.
  void CheckDamage() const {
    if (loop_) loop_->CheckDamage();
  }

 private:
  const TrainingJob& job_;
  JobParts parts_;
  PartSource source_;  // As that of `parts_`, but a shelf keeps no norms.
  std::optional<ShelfPlan> shelves_;
  // The rest is made once training has started.
  ShelfPlan fitted_;  // The plan of the shelves, with the windows of the latest spec.
  Reservation claim_;
  std::unique_ptr<PartLayout> layout_;
  std::unique_ptr<PagedParts> paged_;
  std::unique_ptr<PartOrder> order_;
  std::unique_ptr<TableSlices> slices_;
  std::unique_ptr<ShelfLoop> loop_;
};

}  // namespace sluice

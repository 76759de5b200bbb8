// The training loop's dealings with the labels of nodes.
#pragma once

#include <array>
#include <memory>
#include <optional>

#include "engine/node/label_summary.h"
#include "engine/run/trained_nodes.h"
#include "engine/train/training_job.h"

namespace sluice {

class NodePart {
 public:
  // On the host.
  static uint64_t Footprint(const TrainingJob& job);
  static uint64_t ScratchBytes(const TrainingJob& job);

  // Reads the training nodes' labels. From them it settles the job's class weights and label scale,
  // and what Metric::kAuto stands for in `config`, which is the job's.
  NodePart(TrainingJob& job, RunConfig& config);

  std::string_view trivial_name() const;
  // For a run that decides between two classes by a margin. `best_margin` is validation's.
  std::optional<RareClass> RareClassWith(float best_margin) const;

  // On rank 0. From now on no score counts `trained`. Throws kInput if that empties a split.
  void LeaveOut(const TrainedNodes& trained, RunProgress& progress);

  // Every rank calls it, and only rank 0's result counts. `weights` give the user's units.
  Evaluation Score(TrainingStrategy& strategy, Split split, const Parameters& weights,
                   float margin) const;

 private:
  const TrainingJob& job_;
  LabelSummary summary_;
  std::array<std::unique_ptr<BlockFile>, 2> left_out_;  // Places in validation, and in the test.
};

}  // namespace sluice

// The training loop's dealings with links.
#pragma once

#include <optional>

#include "engine/link/held_out.h"
#include "engine/link/link_scorer.h"
#include "engine/link/trained_links.h"
#include "engine/train/training_job.h"
#include "storage/import/node_list.h"

namespace sluice {

// Every rank makes each call.
class LinkPart {
 public:
  // On the host.
  static uint64_t Footprint(const TrainingJob& job);
  static uint64_t ScratchBytes(const TrainingJob& job);

  // Holds links out of `dataset`, which is the job's, and gives the job those that are left. Throws
  // kInput if a warm start leaves a split with no link that it can be scored on.
  LinkPart(TrainingJob& job, const Graph& dataset, bool resumes);

  // Of the held-out links and the given negatives.
  const std::string& digest() const { return digest_; }
  // Of valid and test links, it counts those that are scored.
  LinkCounts counts() const;
  // The split's links that are not scored because a run behind --init-from trained on them.
  uint64_t left_out(Split split) const { return PartFor(split).trained_on; }
  // Only rank 0 of a new run has them.
  const TrainedLinks& trained() const { return trained_; }

  // With a vector for each node, and the relations in `weights`. Empty if the split is.
  Scores Rank(Split split, const BlockFile& vectors, const Parameters& weights) const;
  // Likewise, for a model that answers with the nodes that most training links lead to.
  Scores RankByPopularity(Split split) const;

 private:
  // What the valid or the test split is scored with.
  struct Scored {
    Split split;
    Path negatives_file;
    Negatives negatives;
    HeldOut links;
    uint64_t trained_on = 0;
  };

  const Scored& PartFor(Split split) const { return split == Split::kValid ? valid_ : test_; }
  std::unique_ptr<BlockFile> Read(const Path& file) const;
  Scored Prepare(Split split, const Path& negatives) const;
  std::string Digest() const;
  void LeaveOutWhatWasTrainedOn();
  void LeaveTestLinksOutOfValidation();
  std::string WayToHoldNothingOut() const;
  void Check() const;
  Scores RankBy(Split split, const LinkModel& model) const;

  const TrainingJob& job_;
  const LinkOptions& options_;
  LinkSplits splits_;
  Scored valid_;
  Scored test_;
  TrainedLinks trained_;
  std::string digest_;
};

// Gives a new run, in `folder`, the links that it and the runs behind it train on. `links` is null
// for a job on nodes. Only rank 0 calls it.
void SaveTrainedLinks(const TrainingJob& job, const LinkPart* links, const Path& folder);

// Those of `model` in `weights`, if it has any.
std::span<const float> RelationsOf(const Model& model, const Parameters& weights);

}  // namespace sluice

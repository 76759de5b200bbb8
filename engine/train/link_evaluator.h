// The held-out links of a training job: which of them are scored, and against which rivals.
#pragma once

#include <memory>
#include <string>

#include "engine/link/collect_links.h"
#include "engine/link/held_out.h"
#include "engine/link/link_scorer.h"
#include "engine/train/training_job.h"
#include "storage/import/node_list.h"

namespace sluice {

// The scores to compute: all of them, or only those that come with the run's metric.
enum class LinkScores { kAll, kMetric };

// Every rank makes each call, unless its comment says otherwise.
class LinkEvaluator {
 public:
  // The host bytes that it takes beside its scorer's HostFootprint.
  static uint64_t Footprint(const TrainingJob& job);

  // Reads any given negatives and candidates. `graph` is what `splits` has left, and the arguments
  // outlive the evaluator. Throws kInput if rank 0 has other links.
  LinkEvaluator(const TrainingJob& job, const Graph& graph, const LinkSplits& splits);

  // A digest of the held-out links and the given negatives and candidates.
  const std::string& digest() const { return digest_; }
  // The links of each split. Of valid and test links, it counts those that are scored.
  LinkCounts counts() const;
  // How many of the split's links are not scored because a run behind --init-from trained on them.
  uint64_t left_out(Split split) const { return SplitOf(split).trained_on; }

  // These two take links out of the scores, and throw kInput if that empties a split. Only rank 0's
  // `trained` counts.
  void LeaveOutWhatWasTrainedOn(const TrainedLinks& trained);
  void LeaveTestLinksOutOfValidation();
  // After those: sets the counts of unseen links, for a link view.
  void CountUnseen();

  // Null unless the options list candidates.
  const Candidates* candidates() const { return candidates_.get(); }

  // On rank 0: throws unless the given negatives suit the links, and says what will be scored.
  void CheckAndAnnounce() const;

  // The scores of a vector for each node, with the relations in `weights`. Empty if the split is.
  Scores Rank(Split split, const BlockFile& vectors, const Parameters& weights,
              LinkScores wanted = LinkScores::kAll) const;
  // The scores of a model that answers with the nodes that most training links lead to.
  Scores RankByPopularity(Split split, LinkScores wanted = LinkScores::kAll) const;

 private:
  // What the valid or the test split is scored with.
  struct Scored {
    Split split;
    Path negatives_file;
    Negatives negatives;
    HeldOut links;
    uint64_t trained_on = 0;  // Links that are left out for a run behind --init-from.
    uint64_t unseen = 0;      // See LinkCounts.
  };

  const Scored& SplitOf(Split split) const { return split == Split::kValid ? valid_ : test_; }
  Scored Prepare(Split split, const Path& negatives) const;
  std::string Digest() const;
  std::string WayToHoldNothingOut() const;
  // The links that a source had before those of `held`.
  LinkSource Before(const Scored& held) const;
  Scores RankBy(Split split, const LinkModel& model, LinkScores wanted) const;

  const TrainingJob& job_;
  const LinkOptions& options_;
  const Graph& graph_;
  const LinkSplits& splits_;
  Scored valid_;
  Scored test_;
  std::unique_ptr<Candidates> candidates_;
  std::string digest_;
};

}  // namespace sluice

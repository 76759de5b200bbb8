// The training loop's dealings with links.
#pragma once

#include <optional>

#include "engine/link/link_splits.h"
#include "engine/train/training_job.h"

namespace sluice {

// Every rank makes each call.
class LinkPart {
 public:
  // On the host.
  static uint64_t Footprint(const TrainingJob& job);

  // Holds links out of `dataset`, which is the job's, and gives the job those that are left.
  LinkPart(TrainingJob& job, StoredDataset& dataset);

  // Of the held-out links and the given negatives.
  const std::string& digest() const { return digest_; }
  LinkCounts counts() const { return splits_.counts(); }

  // With a vector for each node, and the relations in `weights`. Empty if the split is.
  Scores Rank(Split split, const BlockFile& vectors, const Parameters& weights) const;

 private:
  std::unique_ptr<BlockFile> Read(const Path& file) const;
  void Check() const;

  const TrainingJob& job_;
  const LinkOptions& options_;
  std::array<std::unique_ptr<BlockFile>, 2> negatives_;  // For validation, and for the test.
  LinkSplits splits_;
  std::string digest_;
};

// Those of `model` in `weights`, if it has any.
std::span<const float> RelationsOf(const Model& model, const Parameters& weights);

}  // namespace sluice

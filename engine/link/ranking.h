// MRR and Hits@K. A link's rank is 1, and 1 for each candidate that scores above it, and a half for
// each that scores the same.
#pragma once

#include <map>
#include <string>

#include "engine/link/link_scorer.h"
#include "engine/link/link_splits.h"
#include "net/ranks/channel.h"

namespace sluice {

struct RankingJob {
  // Beside the scorer's.
  static constexpr uint64_t kFootprint = MiB(2);

  const Resources& resources;
  const StoredDataset& dataset;
  const LinkSplits& splits;
  const LinkOptions& options;
  LinkShape shape;
  Split split;
  LinkScorer& scorer;
};

// Ranks each end of each link among all nodes, but for those that make a link of any split. The
// ranks share the links, and all get the scores.
std::map<std::string, double> RankAmongAll(const RankingJob& job, Channel& ranks);

// Ranks each link among `negatives`, which are taken as they are.
std::map<std::string, double> RankAmongGiven(const RankingJob& job, const BlockFile& negatives);

// Throws unless each of `links` has some of `negatives`, from `file`, with its src and relation.
void RequireRivals(const Resources& resources, const StoredDataset& dataset, const BlockFile& links,
                   const BlockFile& negatives, const Path& file);

// Calls visit(links, scores) for a file of links, in order.
void ScoreLinks(BufferManager& memory, const StoredDataset& dataset, const BlockFile& links,
                const LinkShape& shape, LinkScorer& scorer,
                const std::function<void(std::span<const Edge>, std::span<const float>)>& visit);

}  // namespace sluice

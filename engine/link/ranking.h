// MRR and Hits@K. A link's rank is 1, and 1 for each rival that scores above it, and a half for
// each that scores the same. Among shared negatives, a tie counts whole against a hit, as it does
// in OGB.
#pragma once

#include <map>
#include <string>

#include "engine/link/held_out.h"
#include "engine/link/link_scorer.h"
#include "net/ranks/channel.h"
#include "storage/import/node_list.h"

namespace sluice {

struct RankingJob {
  // The bytes of working memory, not counting the scorer's.
  static constexpr uint64_t kFootprint = MiB(2);

  const Resources& resources;
  const Graph& dataset;
  const LinkSplits& splits;
  const LinkOptions& options;
  LinkShape shape;
  Split split;
  const HeldOut& links;
  LinkScorer& scorer;
  bool only_dst = false;  // Whether links are ranked only from their sources.
};

// What the job's progress is reported as.
inline std::string_view StageOf(const RankingJob& job) {
  return job.split == Split::kValid ? "validating" : "testing";
}

// Calls visit(src, dst) for each end of `link` that is a source. In an undirected graph both are,
// unless it has sides.
template <typename Visit>
void FromEachSource(const RankingJob& job, const Edge& link, const Visit& visit) {
  const Sides* const sides = job.splits.sides();
  const bool turned =
      job.shape.undirected && sides != nullptr && sides->SideOf(link.src) == Side::kDst;
  if (!turned) visit(link.src, link.dst);
  if (turned || (job.shape.undirected && sides == nullptr)) visit(link.dst, link.src);
}

// Ranks each end of each link among all nodes, or all those of its side in a bipartite graph, but
// for those that make a known link. An end that the scorer cannot answer with is a miss. The MPI
// ranks of `ranks` share out the links, and each gets the metrics.
std::map<std::string, double> RankAmongAll(const RankingJob& job, Channel& ranks);

// Ranks each link among `negatives`, which are taken as they are.
std::map<std::string, double> RankAmongGiven(const RankingJob& job, const Negatives& negatives);

// Throws unless `negatives`, from `file`, suit `links`: each needs some, unless they are `shared`.
void RequireRivals(const Resources& resources, const Graph& dataset, const HeldOut& links,
                   const Negatives& negatives, bool shared, const Path& file);

// Calls visit(links, scores) for `links`, in order. A link's score is that of its dst as an answer
// to its src; or, if `backwards`, as a source of its src.
void ScoreLinks(const LinkSource& links, const LinkShape& shape, bool backwards, LinkScorer& scorer,
                const std::function<void(std::span<const Edge>, std::span<const float>)>& visit);

}  // namespace sluice

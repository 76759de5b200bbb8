// Scores nodes as the destinations of queries, which come in order of time.
//
// A block of queries is multiplied by all the target vectors at once, since that needs only their
// partners. Then the activity moves on to each query's time in turn, and its curves are added.
#pragma once

#include <functional>
#include <vector>

#include "engine/events/activity.h"
#include "engine/events/partners.h"
#include "engine/kernels/dense.h"
#include "engine/kernels/portable/rank.h"
#include "engine/link/candidates.h"

namespace sluice {

struct EventModel {
  const EventLog& log;
  // Null for the trivial answer, by which a node's score grows with the links it has received.
  const Parameters* weights = nullptr;
  size_t fanout = 1;
  const Candidates* candidates = nullptr;  // If given, no other node answers a query.
};

class EventRanker {
 public:
  static constexpr size_t kMostQueries = kTileRows;

  enum class Known { kKeep, kHide };  // What becomes of a source's past destinations.
  // Gets a query's place in its block, and a score for each node of the destinations' type. The
  // score is -infinity for the source itself, and for a node that has had no event, is hidden or is
  // no candidate. It may be called from several threads at once.
  using Visitor = std::function<void(size_t query, std::span<const float> scores)>;

  // For blocks of up to `queries`.
  static uint64_t Footprint(const Resources& resources, const LinkView& view, uint32_t dim,
                            size_t fanout, size_t queries = kMostQueries);

  // What `model` refers to outlives the ranker.
  EventRanker(const Resources& resources, const EventModel& model, size_t queries = kMostQueries);

  // The query of `src` at `time`, which is no earlier than that of the last call.
  EventQuery Ask(uint32_t src, Time time) { return arrivals_.Ask(src, time); }

  // Both take a block of queries, in the order in which they were asked.
  void ScoreAll(std::span<const EventQuery> queries, Known known, const Visitor& visit);
  // Sets scores[i] to that of destinations[i] for query i. It is finite for any node.
  void ScorePairs(std::span<const EventQuery> queries, std::span<const uint32_t> destinations,
                  std::span<float> scores);

 private:
  std::span<float> SourceVector(size_t query) const {
    return sources_.span().subspan(query * dim_, dim_);
  }
  std::span<float> RowOf(size_t query) const {
    return scores_.span().subspan(query * nodes_, nodes_);
  }
  void FindSources(std::span<const EventQuery> queries);
  void Multiply(size_t queries);
  void ScoreActivity(Time time);

  const Resources& resources_;
  EventModel model_;
  uint64_t nodes_;        // Those of the destinations' type.
  uint64_t learned_ = 0;  // The first of them, which have vectors.
  uint32_t dim_ = 0;
  HistoryCurves curves_;
  Arrivals arrivals_;
  Activity activity_;
  Array<float> sources_;
  Array<float> scores_;
  Array<float> activity_scores_;
  uint64_t scored_clock_ = UINT64_MAX;  // The clock that `activity_scores_` are for.
  std::vector<PackedWeights> tiles_;    // The target vectors, once ScoreAll has been called.
  Array<float> scratch_;
  PartnerFinder partners_;
};

// Fills `best` with the nodes that score highest, best first, and returns those that it has found.
// Of two that tie, the lower node comes first.
std::span<portable::Candidate> BestOf(std::span<const float> scores,
                                      std::span<portable::Candidate> best);

}  // namespace sluice

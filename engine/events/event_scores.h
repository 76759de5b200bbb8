// The scores of links in time.
//
// MRR and Hits@K go *by event*. Each link is ranked among all the nodes that have had an event
// before it, past partners too, from all the earlier links of any split. A link to another node is
// a miss. Recall@K and NDCG@K go *by source*: each source gets one list at the split's first time,
// and only the pairs that were new by then count.
#pragma once

#include <map>
#include <string>

#include "engine/events/event_ranker.h"
#include "sluice/links.h"

namespace sluice {

struct EventScoring {
  bool by_event = true;
  bool by_source = true;
};

// The memory that ScoreEvents takes, in bytes.
uint64_t EventScoresFootprint(const Resources& resources, const LinkView& view,
                              const TrainOptions& options);

// Returns no scores for an empty split, and none by source for one that has no new pair.
std::map<std::string, double> ScoreEvents(const Resources& resources, const EventModel& model,
                                          const LinkOptions& options, Split split,
                                          EventScoring wanted = {});

// Counts the log's links, and gives a notice of all that a reader of their scores should know.
LinkCounts AnnounceEvents(const Resources& resources, const EventLog& log,
                          const LinkOptions& options, const Candidates* candidates);

}  // namespace sluice

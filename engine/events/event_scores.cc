#include "engine/events/event_scores.h"

#include <algorithm>
#include <cmath>

#include "engine/link/rank_sums.h"
#include "engine/link/recall_sums.h"

namespace sluice {
namespace {

constexpr size_t kQueries = EventRanker::kMostQueries;

std::string_view StageOfSplit(Split split) {
  return split == Split::kValid ? "validating" : "testing";
}

portable::Rivals RivalsOf(std::span<const float> scores, float own) {
  uint32_t above = 0;
  uint32_t level = 0;
  for (const float score : scores) {
    above += score > own ? 1 : 0;
    level += score == own ? 1 : 0;
  }
  return {above, level - 1};
}

std::map<std::string, double> ScoreByEvent(const Resources& resources, const EventModel& model,
                                           const LinkOptions& options, Split split) {
  const EvenSample sample(model.log.count(split), options.eval_links);
  EventRanker ranker(resources, model);
  RankSums sums(options.hits);
  std::vector<EventQuery> queries;
  std::vector<uint32_t> answers;
  uint64_t done = 0;
  const auto rank = [&] {
    std::vector<std::optional<portable::Rivals>> found(queries.size());
    ranker.ScoreAll(queries, EventRanker::Known::kKeep, [&](size_t i, std::span<const float> all) {
      if (all[answers[i]] > -INFINITY) found[i] = RivalsOf(all, all[answers[i]]);
    });
    for (const auto& rivals : found)
      rivals ? sums.Add(rivals->above, rivals->level) : sums.AddMiss();
    resources.monitor.Report({StageOfSplit(split), "links", done += queries.size(), sample.size()});
    queries.clear();
    answers.clear();
  };
  EventCursor events(resources.memory, model.log);
  for (uint64_t i = 0; i < model.log.count(split); ++i) {
    const Event event = events.NextIn(split).value_or(Event{});
    if (!sample.Has(i)) continue;
    queries.push_back(ranker.Ask(event.src, event.time));
    answers.push_back(event.dst);
    if (queries.size() == kQueries) rank();
  }
  if (!queries.empty()) rank();
  return sums.Means();
}

std::map<std::string, double> ScoreBySource(const Resources& resources, const EventModel& model,
                                            const LinkOptions& options, Split split) {
  const EventLog& log = model.log;
  const auto [start, last] = log.span(split);
  const auto pairs = [&](const WantedLinks::Add& add) {
    EventCursor events(resources.memory, log);
    while (const std::optional<Event> event = events.NextBefore(last + 1)) {
      if (event->time < start || event->In(split)) add(event->src, event->dst, event->In(split));
    }
  };
  const WantedLinks wanted(resources, log.events().bytes() / sizeof(Event), pairs);
  if (wanted.sources == 0) return {};

  const EvenSample sample(wanted.sources, options.eval_links);
  const size_t length = RecallListLength(options);
  const auto heaps =
      resources.memory.AllocateArray<portable::Candidate>(kQueries * length, "targets");
  EventRanker ranker(resources, model);
  WantedCursor asking(resources.memory, wanted);
  WantedCursor scoring(resources.memory, wanted);
  RecallSums sums(options);
  std::vector<EventQuery> queries;
  uint64_t done = 0;
  const auto list = [&] {
    std::vector<std::span<const portable::Candidate>> lists(queries.size());
    ranker.ScoreAll(queries, EventRanker::Known::kHide, [&](size_t i, std::span<const float> all) {
      lists[i] = BestOf(all, heaps.span().subspan(i * length, length));
    });
    for (size_t i = 0; i < queries.size(); ++i) sums.Add(queries[i].src, lists[i], scoring);
    resources.monitor.Report(
        {StageOfSplit(split), "sources", done += queries.size(), sample.size()});
    queries.clear();
  };
  for (uint64_t i = 0; i < wanted.sources; ++i) {
    const NodeId source = asking.PassOne();
    if (sample.Has(i)) queries.push_back(ranker.Ask(source, start));
    if (queries.size() == kQueries) list();
  }
  if (!queries.empty()) list();
  return sums.Means();
}

}  // namespace

uint64_t EventScoresFootprint(const Resources& resources, const LinkView& view,
                              const TrainOptions& options) {
  const uint64_t list = RecallListLength(options.link) * sizeof(portable::Candidate);
  const uint64_t ranking =
      EventRanker::Footprint(resources, view, options.learned.dim, options.model.fanout.front()) +
      BufferManager::Charge(kQueries * list) + (3 * list);
  return std::max(ranking, WantedLinks::kSortBytes) +
         (3 * ByteStream::Footprint(EventCursor::kBufferBytes));
}

std::map<std::string, double> ScoreEvents(const Resources& resources, const EventModel& model,
                                          const LinkOptions& options, Split split,
                                          EventScoring wanted) {
  std::map<std::string, double> scores;
  if (model.log.count(split) == 0) return scores;
  if (wanted.by_event) scores = ScoreByEvent(resources, model, options, split);
  if (wanted.by_source) scores.merge(ScoreBySource(resources, model, options, split));
  return scores;
}

LinkCounts AnnounceEvents(const Resources& resources, const EventLog& log,
                          const LinkOptions& options, const Candidates* candidates) {
  LinkCounts counts{log.count(Split::kTrain), log.count(Split::kValid), log.count(Split::kTest)};
  const LinkView& view = log.view();
  uint64_t barred = 0;
  Arrivals arrivals(resources.memory, log);
  EventCursor events(resources.memory, log);
  while (const std::optional<Event> event = events.NextBefore(kEndOfTime)) {
    if (!event->In(Split::kValid) && !event->In(Split::kTest)) continue;
    arrivals.Ask(event->src, event->time);
    if (!arrivals.Seen(event->dst)) {
      ++(event->In(Split::kValid) ? counts.unseen_valid : counts.unseen_test);
    } else if ((!view.two_types() && event->src == event->dst) ||
               (candidates != nullptr && !candidates->Has(view.first_dst + event->dst))) {
      ++barred;
    }
  }
  const auto note = [&](bool holds, const std::string& text) {
    if (holds) resources.monitor.Notice(text);
  };
  note(true,
       fmt::format(
           "{} links to train on, {} to validate and {} to test; each sees only those before it",
           counts.train, counts.valid, counts.test));
  note(
      counts.unseen_valid + counts.unseen_test > 0,
      fmt::format(
          "{} valid and {} test links lead to a node that had no earlier link, and count as misses",
          counts.unseen_valid, counts.unseen_test));
  note(barred > 0,
       fmt::format(
           "{} held-out links lead to their own sources or to no candidate, and count as misses",
           barred));
  const uint64_t left_out = log.left_out(Split::kValid) + log.left_out(Split::kTest);
  note(left_out > 0,
       fmt::format(
           "{} more held-out links are not scored: the weights have trained up to their time",
           left_out));
  note(options.eval_links > 0 && std::max(counts.valid, counts.test) > options.eval_links,
       fmt::format("scores are over a sample of {} links, or for recall and ndcg of at most as "
                   "many sources; train with --eval-links 0 to take them all",
                   options.eval_links));
  const Time tested_from = log.span(Split::kTest).first;
  note(std::min(log.span(Split::kValid).first, tested_from) <= log.span(Split::kTrain).last ||
           tested_from <= log.span(Split::kValid).last,
       "the splits do not follow one another in time, so the scores may be better than those of a "
       "forecast; split the task with valid_from and test_from");
  return counts;
}

}  // namespace sluice

#include "engine/infer/predict_events.h"

#include <algorithm>
#include <bit>

#include "engine/events/event_scores.h"
#include "engine/infer/event_run.h"
#include "engine/infer/open_run.h"
#include "engine/infer/pair_list.h"
#include "engine/infer/pair_output.h"
#include "engine/infer/prediction_time.h"
#include "engine/link/link_splits.h"
#include "storage/base/fail.h"
#include "storage/format/checksum.h"
#include "storage/import/node_list.h"
#include "storage/open/open_results.h"
#include "storage/schema/times.h"
#include "storage/sort/external_sorter.h"
#include "storage/sort/record_sorter.h"

namespace sluice {
namespace {

constexpr uint64_t kPairSortBytes = MiB(4);
constexpr size_t kBlockQueries = EventRanker::kMostQueries;

void CheckEventOptions(const PredictOptions& options, const LinkView& view) {
  const bool pairs = !options.pairs.empty();
  RefuseIf(options.embeddings || options.scores || pairs == (options.top > 0),
           "this run scores links in time, which no fixed vectors do; use `sluice predict` with "
           "one of --pairs and --top");
  RefuseIf(!options.fanout.empty() || options.batch_size || options.seed,
           "a run on links in time takes no --fanout, --batch-size or --seed");
  RefuseIf(pairs && (options.split || !options.nodes.empty()),
           "--pairs does not combine with --split or --nodes");
  RefuseIf(!pairs && !options.time_column.empty(),
           "--top lists for one time, so it takes no --time-column; give that time as --at");
  RefuseIf(options.split == Split::kTrain && options.at.empty(),
           "--split train has no links before it; give --at");
  if (!options.type.empty() && options.type != view.src.name) {
    Fail(ErrorKind::kUsage, "--type is {}, but a run on links in time lists only for its {}",
         Quote(options.type), view.src.name);
  }
}

// Throws unless the budgets have room for an open run and for `bytes`.
Plan PlanEventJob(const Resources& resources, const RunConfig& config, const Graph& view,
                  uint64_t bytes) {
  bytes = EventRun::Footprint(config, view) + Candidates::Footprint(view) +
          std::max(bytes, EventRun::OpeningFootprint(view, resources.io));
  resources.memory.Require(bytes, "ranking links in time");
  const Plan plan{.minimum_memory = resources.memory.BudgetFor(bytes),
                  .passes = 1,
                  .scratch_bytes = EventLog::ScratchBytes(*view.link_view())};
  resources.scratch.Require(plan.scratch_bytes);
  return plan;
}

class EventPredictions {
 public:
  EventPredictions(const Resources& resources, const RunConfig& config,
                   const PredictOptions& options, const Graph& view)
      : resources_(resources),
        options_(options),
        view_(view),
        links_(*view.link_view()),
        trained_until_(config.trained_until),
        run_(resources, config, view),
        found_(resources, kLeastStreamBuffer) {}

  // Each of these two returns the number of its queries. A dry run only counts them.
  uint64_t FindBest();
  uint64_t ScorePairs();

  void Write(ResultSpec spec) {
    const auto file = found_.FinishAndOpen();
    WriteFoundLinks(resources_, std::move(spec), view_, *file);
  }

 private:
  Time CommonTime() const;
  void NoteLaterTraining(Time time) const;
  std::unique_ptr<BlockFile> ChooseSources() const;
  void Keep(uint32_t src, uint64_t dst, float score) {
    found_.AppendValue(FoundLink{{src, links_.first_dst + dst}, score});
  }

  const Resources& resources_;
  const PredictOptions& options_;
  const Graph& view_;
  const LinkView& links_;
  Time trained_until_;
  EventRun run_;
  BlockFileWriter found_;
};

Time EventPredictions::CommonTime() const {
  const TimeStyle& style = links_.edges.time_style;
  if (!options_.at.empty()) return ParseAt(options_.at, style, "--at");
  if (options_.split) return run_.log().span(*options_.split).first;
  resources_.monitor.Notice(
      fmt::format("predicting just after {}, the time of the last link; --at gives another",
                  FormatTime(run_.log().end() - 1, style)));
  return run_.log().end();
}

void EventPredictions::NoteLaterTraining(Time time) const {
  if (time > trained_until_) return;
  resources_.monitor.NoticeOnce(
      fmt::format("the run has trained on links up to {}, so predictions for that time or an "
                  "earlier one are no forecasts",
                  FormatTime(trained_until_, links_.edges.time_style)));
}

// Returns null for all the nodes of the type.
std::unique_ptr<BlockFile> EventPredictions::ChooseSources() const {
  if (!options_.nodes.empty())
    return ReadEndList(resources_, view_, options_.nodes, options_.read_nodes, Side::kSrc);
  if (!options_.split) return nullptr;
  const Split split = *options_.split;
  if (run_.log().count(split) == 0) {
    Fail(ErrorKind::kInput, "{}: its task \"{}\" has no {} links{}; list the nodes with --nodes",
         view_.folder().string(), links_.task.info.name, Name(split),
         run_.log().left_out(split) > 0 ? " after those that the run has trained on" : "");
  }
  const auto has_link = resources_.memory.AllocateArray<bool>(links_.src.count, "sources");
  std::ranges::fill(has_link, false);
  EventCursor events(resources_.memory, run_.log());
  while (const std::optional<Event> event = events.NextIn(split)) has_link[event->src] = true;
  BlockFileWriter writer(resources_, kLeastStreamBuffer);
  for (NodeId node = 0; node < has_link.size(); ++node) {
    if (has_link[node]) writer.AppendValue(node);
  }
  return writer.FinishAndOpen();
}

uint64_t EventPredictions::FindBest() {
  BufferManager& memory = resources_.memory;
  const auto listed = ChooseSources();
  const uint64_t count = listed ? listed->bytes() / sizeof(NodeId) : links_.src.count;
  const Time time = CommonTime();
  NoteLaterTraining(time);
  const auto candidates =
      Candidates::Read(resources_, view_, options_.candidates, options_.read_nodes);
  if (options_.dry_run) return count;

  const auto sources = listed ? StreamOf(memory, *listed, kLeastStreamBuffer) : nullptr;
  const size_t top = options_.top;
  const auto heaps = memory.AllocateArray<portable::Candidate>(kBlockQueries * top, "targets");
  const auto known = options_.keep_known ? EventRanker::Known::kKeep : EventRanker::Known::kHide;
  EventRanker ranker(resources_, run_.Model(candidates.get()));
  for (NodeId next = 0; next < count;) {
    std::vector<EventQuery> queries;
    for (; next < count && queries.size() < kBlockQueries; ++next) {
      NodeId source = next;
      if (sources) sources->ReadValue(source);
      queries.push_back(ranker.Ask(source, time));
    }
    std::vector<std::span<const portable::Candidate>> lists(queries.size());
    ranker.ScoreAll(queries, known, [&](size_t i, std::span<const float> scores) {
      lists[i] = BestOf(scores, heaps.span().subspan(i * top, top));
    });
    for (size_t i = 0; i < queries.size(); ++i) {
      for (const auto& [node, score] : lists[i]) Keep(queries[i].src, node, score);
    }
    resources_.monitor.Report({"ranking", "nodes", next, count});
  }
  return count;
}

// The pairs are scored in order of time, and then sorted back.
uint64_t EventPredictions::ScorePairs() {
  const PairList list = ReadPairList(resources_, view_, options_);
  const Time common = list.times ? 0 : CommonTime();
  if (options_.dry_run) return list.count;

  RecordSorter by_time(resources_, kPairSortBytes, 0, list.count);
  const auto times =
      list.times ? StreamOf(resources_.memory, *list.times, kLeastStreamBuffer) : nullptr;
  ScanLinks(resources_.memory, view_, *list.links, [&](std::span<const Edge> links) {
    for (const Edge& link : links) {
      Time time = common;
      if (times) times->ReadValue(time);
      by_time.Add(
          {OrderedInteger(time), by_time.size(), (link.src << 32) | (link.dst - links_.first_dst)});
    }
  });

  RecordSorter by_row(resources_, kPairSortBytes, 0, list.count);
  EventRanker ranker(resources_, run_.Model(nullptr));
  std::vector<RecordKey> waiting;
  by_time.Finish([&](const RecordKey& key, std::span<const std::byte>) {
    waiting.push_back(key);
    if (waiting.size() < std::min<uint64_t>(kBlockQueries, list.count - by_row.size())) return;
    NoteLaterTraining(IntegerOfOrdered(waiting.front()[0]));
    std::vector<EventQuery> queries;
    std::vector<uint32_t> destinations;
    for (const auto& [time, row, ends] : waiting) {
      queries.push_back(ranker.Ask(ends >> 32, IntegerOfOrdered(time)));
      destinations.push_back(static_cast<uint32_t>(ends));
    }
    std::vector<float> scores(queries.size());
    ranker.ScorePairs(queries, destinations, scores);
    for (size_t i = 0; i < scores.size(); ++i)
      by_row.Add({waiting[i][1], waiting[i][2], std::bit_cast<uint32_t>(scores[i])});
    waiting.clear();
    resources_.monitor.Report({"scoring", "pairs", by_row.size(), list.count});
  });
  by_row.Finish([&](const RecordKey& key, std::span<const std::byte>) {
    Keep(key[1] >> 32, static_cast<uint32_t>(key[1]),
         std::bit_cast<float>(static_cast<uint32_t>(key[2])));
  });
  return list.count;
}

}  // namespace

PredictReport PredictEvents(const Resources& resources, const RunConfig& config,
                            const PredictOptions& options) {
  const Graph view = OpenLinkDataset(resources, config, options.dataset);
  const LinkView& links = *view.link_view();
  CheckEventOptions(options, links);
  const ResultSpec spec = PairWriter::SpecOf(
      {.path = options.out, .rows = UINT16_MAX, .raw_text = options.raw_text}, view, {});
  CheckResultFile(resources.fs, spec, options.force);
  const uint64_t ranking =
      EventRanker::Footprint(resources, links, config.options.learned.dim,
                             config.options.model.fanout.front()) +
      std::max(2 * kPairSortBytes, ChargeFor<portable::Candidate>(kBlockQueries * options.top));
  const Plan plan =
      PlanEventJob(resources, config, view,
                   std::max(ranking, PairWriter::Footprint(spec, view, resources.io)) + MiB(2));
  EventPredictions predictions(resources, config, options, view);
  const uint64_t count = options.top > 0 ? predictions.FindBest() : predictions.ScorePairs();
  if (!options.dry_run) predictions.Write(spec);
  return {count, plan};
}

EvaluateReport EvaluateEvents(const Resources& resources, const RunConfig& config,
                              const EvaluateOptions& options) {
  const Split split = options.split;
  const Graph view = OpenLinkDataset(resources, config, options.dataset);
  const LinkOptions& link = config.options.link;
  const Plan plan = PlanEventJob(
      resources, config, view, EventScoresFootprint(resources, *view.link_view(), config.options));
  const bool own = options.candidates.empty();
  const auto candidates =
      Candidates::Read(resources, view, own ? link.candidates : options.candidates, link.read);
  if (own && candidates && view.info().digest == config.dataset_digest &&
      HexDigest(candidates->Digest()) != config.links_digest) {
    Fail(ErrorKind::kInput, "{}: has changed since training; to use it, name it with --candidates",
         link.candidates.string());
  }
  const EventRun run(resources, config, view);
  if (run.log().count(split) == 0) {
    Fail(ErrorKind::kInput, "{}: has no {} links{}, so there are none to score",
         view.folder().string(), Name(split),
         run.log().left_out(split) > 0 ? " after those that the run has trained on" : "");
  }
  AnnounceEvents(resources, run.log(), link, candidates.get());
  const EventModel popularity{.log = run.log(), .candidates = candidates.get()};
  return {.metric = config.metric_name(),
          .scores = ScoreEvents(resources, run.Model(candidates.get()), link, split),
          .trivial = {.name = "the most popular node",
                      .test_scores = ScoreEvents(resources, popularity, link, split)},
          .breakdown = {.split = split},
          .examples = run.log().count(split),
          .left_out = run.log().left_out(split),
          .plan = plan};
}

}  // namespace sluice

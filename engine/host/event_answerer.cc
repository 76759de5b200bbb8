// The answerer for a run on links in time. It goes through the links once, and then answers for the
// time just after the last. That state is as large as the model, so calls take turns with one copy.
#include <algorithm>
#include <mutex>

#include "engine/host/answerer.h"
#include "engine/host/link_ids.h"
#include "engine/infer/event_run.h"
#include "engine/infer/open_run.h"
#include "engine/run/link_options.h"

namespace sluice {
namespace {

Graph OpenPlannedView(const Resources& resources, const RunConfig& config, const Path& dataset) {
  Graph view = OpenLinkDataset(resources, config, dataset);
  const uint64_t ranking =
      EventRanker::Footprint(resources, *view.link_view(), config.options.learned.dim,
                             config.options.model.fanout.front(), /*queries=*/1) +
      LinkIds::Footprint(view, resources.io) + ChargeFor<portable::Candidate>(kMaxTop);
  resources.memory.Require(EventRun::Footprint(config, view) +
                               std::max(ranking, EventRun::OpeningFootprint(view, resources.io)),
                           "one prediction");
  return view;
}

class EventAnswerer final : public LinkAnswerer {
 public:
  EventAnswerer(OwnResources& own, const RunConfig& config, const PredictorOptions& options)
      : memory_(own.memory),
        view_(OpenPlannedView(own.resources, config, options.dataset)),
        run_(own.resources, config, view_),
        ids_(own.resources, view_),
        ranker_(own.resources, run_.Model(nullptr), /*queries=*/1) {}

  std::vector<float> Score(std::span<const std::string> sources,
                           std::span<const std::string> destinations,
                           const std::string& relation) override {
    RefuseRelation(relation);
    std::vector<float> scores(sources.size());
    const std::scoped_lock lock(mutex_);
    for (size_t i = 0; i < sources.size(); ++i) {
      const auto dst = static_cast<uint32_t>(ids_.Find(Side::kDst, destinations[i]) - first_dst());
      ranker_.ScorePairs(Ask(sources[i]), {&dst, 1}, {&scores[i], 1});
    }
    return scores;
  }

  std::vector<ScoredNode> Top(const std::string& source, uint32_t count, bool keep_known,
                              const std::string& relation) override {
    RefuseRelation(relation);
    const std::scoped_lock lock(mutex_);
    const auto heap = memory_.AllocateArray<portable::Candidate>(count, "targets");
    std::span<const portable::Candidate> best;
    ranker_.ScoreAll(Ask(source),
                     keep_known ? EventRanker::Known::kKeep : EventRanker::Known::kHide,
                     [&](size_t, std::span<const float> all) { best = BestOf(all, heap.span()); });
    return ids_.Name(best, first_dst());
  }

 private:
  static void RefuseRelation(const std::string& relation) {
    RefuseIf(!relation.empty(), "the run's edges have no relations; leave the relation out");
  }

  NodeId first_dst() const { return view_.link_view()->first_dst; }
  std::array<EventQuery, 1> Ask(const std::string& source) {
    return {ranker_.Ask(ids_.Find(Side::kSrc, source), run_.log().end())};
  }

  BufferManager& memory_;
  Graph view_;
  EventRun run_;
  std::mutex mutex_;  // Guards the members below.
  LinkIds ids_;
  EventRanker ranker_;
};

}  // namespace

std::unique_ptr<LinkAnswerer> OpenEventAnswerer(OwnResources& own, const RunConfig& config,
                                                const PredictorOptions& options) {
  return std::make_unique<EventAnswerer>(own, config, options);
}

}  // namespace sluice

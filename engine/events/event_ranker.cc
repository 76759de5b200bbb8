#include "engine/events/event_ranker.h"

#include <algorithm>
#include <cmath>

namespace sluice {
namespace {

constexpr uint64_t kNodesInTile = 1024;

uint64_t ProductScratchFloats(const Resources& resources, uint32_t dim) {
  return resources.pool.threads() * DenseScratchFloats(dim, kNodesInTile);
}

HistoryCurves CurvesOfPopularity() {
  std::array<float, kAllSlopes> slopes{};
  std::fill_n(&slopes[Activity::kPopularityCurve * kCurveSlopes], kCurveSlopes, 1.0F);
  return HistoryCurves(slopes);
}

}  // namespace

uint64_t EventRanker::Footprint(const Resources& resources, const LinkView& view, uint32_t dim,
                                size_t fanout, size_t queries) {
  const uint64_t nodes = view.dst.count;
  return Arrivals::Footprint(view) + Activity::Footprint(view) + ChargeFor<float>(queries * dim) +
         ChargeFor<float>(queries * nodes) + ChargeFor<float>(nodes) +
         (CeilDiv(nodes, kNodesInTile) *
          (PackedWeights::Footprint(dim, kNodesInTile) + sizeof(PackedWeights))) +
         ChargeFor<float>(ProductScratchFloats(resources, dim)) +
         PartnerFinder::Footprint(resources, view, queries, fanout);
}

EventRanker::EventRanker(const Resources& resources, const EventModel& model, size_t queries)
    : resources_(resources),
      model_(model),
      nodes_(model.log.view().dst.count),
      curves_(CurvesOfPopularity()),
      arrivals_(resources.memory, model.log),
      activity_(resources.memory, model.log),
      scores_(resources.memory.AllocateArray<float>(queries * nodes_, "scores")),
      activity_scores_(resources.memory.AllocateArray<float>(nodes_, "scores")),
      partners_(resources, model.log, queries, model.fanout) {
  if (model.weights == nullptr) return;
  const HistoryWeights weights(*model.weights);
  learned_ = weights.shape().nodes;
  dim_ = weights.shape().dim;
  curves_ = HistoryCurves(weights.slopes());
  sources_ = resources.memory.AllocateArray<float>(queries * dim_, "queries");
  scratch_ = resources.memory.AllocateArray<float>(ProductScratchFloats(resources, dim_), "tiles");
}

void EventRanker::FindSources(std::span<const EventQuery> queries) {
  partners_.Find(queries);
  if (model_.weights == nullptr) return;
  const HistoryWeights weights(*model_.weights);
  for (size_t i = 0; i < queries.size(); ++i)
    SumPartners(weights, partners_.Of(i), SourceVector(i));
}

void EventRanker::Multiply(size_t queries) {
  for (uint64_t first = tiles_.size() * kNodesInTile; first < learned_; first += kNodesInTile) {
    const Matrix targets{std::min(kNodesInTile, learned_ - first),
                         {Columns::Of(HistoryWeights(*model_.weights).target(first).data(), dim_)}};
    tiles_.push_back(PackedWeights::ForForward(resources_.memory, targets, Precision::kFp32));
  }
  const Matrix sources{queries, {Columns::Of(sources_.data(), dim_)}};
  const size_t scratch_floats = scratch_.size() / resources_.pool.threads();
  resources_.pool.ParallelFor(tiles_.size(), [&](size_t tile, int worker) {
    DenseForward({.input = sources, .weights = &tiles_[tile]}, {0, queries},
                 {&scores_[tile * kNodesInTile], nodes_}, &scratch_[worker * scratch_floats]);
  });
  for (size_t i = 0; i < queries; ++i) std::ranges::fill(RowOf(i).subspan(learned_), 0.0F);
}

void EventRanker::ScoreActivity(Time time) {
  activity_.AdvanceTo(time);
  if (std::exchange(scored_clock_, activity_.clock()) == activity_.clock()) return;
  const Candidates* const candidates = model_.candidates;
  const NodeId first = model_.log.view().first_dst;
  resources_.pool.ParallelFor(CeilDiv(nodes_, 4 * kNodesInTile), [&](size_t task, int) {
    const uint64_t end = std::min((task + 1) * 4 * kNodesInTile, nodes_);
    for (uint64_t node = task * 4 * kNodesInTile; node < end; ++node) {
      const bool answers =
          activity_.Seen(node) && (candidates == nullptr || candidates->Has(first + node));
      activity_scores_[node] = answers ? curves_.activity.At(activity_.Of(node)) : -INFINITY;
    }
  });
}

void EventRanker::ScoreAll(std::span<const EventQuery> queries, Known known, const Visitor& visit) {
  resources_.monitor.CheckStop();
  FindSources(queries);
  Multiply(queries.size());
  for (size_t i = 0; known == Known::kHide && i < queries.size(); ++i) {
    partners_.VisitPastDestinations(queries[i],
                                    [row = RowOf(i)](uint32_t dst) { row[dst] = -INFINITY; });
  }
  for (size_t first = 0, end = 0; first < queries.size(); first = end) {
    while (end < queries.size() && queries[end].time == queries[first].time) ++end;
    ScoreActivity(queries[first].time);
    resources_.pool.ParallelFor(end - first, [&](size_t task, int) {
      const size_t i = first + task;
      const std::span<float> row = RowOf(i);
      AddScaled(activity_scores_.span(), 1, row);
      for (const Partner& partner : partners_.Of(i))
        row[partner.node] += curves_.pair.At(partner.positions);
      if (!model_.log.view().two_types()) row[queries[i].src] = -INFINITY;
      visit(i, row);
    });
  }
}

void EventRanker::ScorePairs(std::span<const EventQuery> queries,
                             std::span<const uint32_t> destinations, std::span<float> scores) {
  FindSources(queries);
  for (size_t i = 0; i < queries.size(); ++i) {
    const uint32_t dst = destinations[i];
    activity_.AdvanceTo(queries[i].time);
    scores[i] =
        dst < learned_ ? DotOf(SourceVector(i), HistoryWeights(*model_.weights).target(dst)) : 0;
    scores[i] += curves_.activity.At(activity_.Of(dst));
    const std::span<const Partner> partners = partners_.Of(i);
    const auto partner = std::ranges::find(partners, dst, &Partner::node);
    if (partner != partners.end()) scores[i] += curves_.pair.At(partner->positions);
  }
}

std::span<portable::Candidate> BestOf(std::span<const float> scores,
                                      std::span<portable::Candidate> best) {
  std::ranges::fill(best, portable::Candidate());
  float worst = -INFINITY;
  for (size_t node = 0; node < scores.size(); ++node) {
    if (!(scores[node] > worst)) continue;
    portable::ReplaceWorst(best.data(), best.size(), {node, scores[node]});
    worst = best.front().score;
  }
  std::sort_heap(best.begin(), best.end());
  return {best.begin(), std::lower_bound(best.begin(), best.end(), portable::Candidate())};
}

}  // namespace sluice

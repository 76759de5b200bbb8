#include "engine/link/host_scorer.h"

#include <algorithm>
#include <cmath>

#include "engine/nn/link_loss.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

constexpr size_t kPairsAtOnce = 96;

}  // namespace

uint64_t HostScorer::Footprint(const Device& device, const LinkShape& shape, size_t queries) {
  return device.Footprint(ScoreLayer({}, queries, {}, kTileNodes, shape.width()),
                          Device::Pass::kForward);
}

HostScorer::HostScorer(const Resources& resources, Device& device, const LinkModel& model,
                       QueryGroup group)
    : LinkScorer(resources, device, model, group),
      scores_(resources.memory.AllocateArray<float>(group.queries * kTileNodes, "scores")) {}

Rows HostScorer::Popularities(Range queries, Range keys) {
  const Rows scores{scores_.data(), keys.size()};
  for (size_t i = 0; i < queries.size(); ++i) {
    const float* const counts =
        &staged_[(2 * keys.begin) + CountColumn(queries_[queries.begin + i])];
    for (size_t j = 0; j < keys.size(); ++j) scores[i][j] = counts[2 * j];
  }
  return scores;
}

Rows HostScorer::Multiply(Range queries, Range keys) {
  if (model_.popularity) return Popularities(queries, keys);
  const uint32_t width = model_.shape.width();
  const Layer layer =
      ScoreLayer({asked_.floats() + (queries.begin * width), width}, queries.size(),
                 {keys_.floats() + (keys.begin * width), width}, keys.size(), width);
  const Rows scores{scores_.data(), keys.size()};
  device_.Forward(layer, scores);
  return scores;
}

// Taking only a product's diagonal wastes most of the product, but the sums run in ScoreAll's
// order, so ties are exact.
std::span<const float> HostScorer::Score(std::span<const NodeId> answers) {
  Fetch(answers.size(), [&](size_t i) { return answers[i]; });
  if (!model_.popularity) PlaceKeys(answers.size(), model_.cosine);
  for (size_t first = 0; first < answers.size(); first += kPairsAtOnce) {
    const Range some{first, std::min(first + kPairsAtOnce, answers.size())};
    const Rows scores = Multiply(some, some);
    for (size_t i = 0; i < some.size(); ++i) answers_[first + i] = scores[i][i];
  }
  return answers_.span().first(answers.size());
}

void HostScorer::HideOtherSides(Range tile, Rows scores) const {
  for (NodeId first = tile.begin, end = 0; first < tile.end; first = end) {
    const Side side = model_.sides->SideOf(first);
    end = std::min(model_.sides->EndOfRun(first), tile.end);
    for (size_t i = 0; i < queries_.size(); ++i) {
      if (queries_[i].side != side) std::fill_n(scores[i] + (first - tile.begin), end - first, NAN);
    }
  }
}

void HostScorer::HideUntrained(Range tile, Rows scores) const {
  for (const uint32_t query : untrained_queries_) std::fill_n(scores[query], tile.size(), NAN);
  for (size_t key = 0; key < tile.size(); ++key) {
    if (!IsUntrained(key)) continue;
    for (size_t i = 0; i < queries_.size(); ++i) scores[i][key] = NAN;
  }
}

template <typename Visit>
void HostScorer::ScoreAll(const LinkSource& known, Untrained untrained, const Visit& visit) {
  using portable::kQueryBits;
  const size_t dim = model_.shape.dim;
  const uint64_t nodes = model_.nodes();
  ThreadPool& pool = resources_.pool;
  const auto listed = ListHidden(known);
  const auto hidden = StreamOf(resources_.memory, *listed, kStreamBytes);
  const auto vectors = StreamOf(resources_.memory, model_.vectors, kStreamBytes);
  uint64_t next = 0;
  bool more = hidden->ReadValue(next);
  for (NodeId first = 0; first < nodes; first += kTileNodes) {
    resources_.monitor.CheckStop();
    const Range tile{first, std::min(first + kTileNodes, nodes)};
    for (size_t i = 0; i < tile.size(); ++i)
      vectors->Read(std::as_writable_bytes(staged_.span().subspan(i * model_.shape.width(), dim)));
    if (!model_.popularity) PlaceKeys(tile.size(), model_.cosine);
    const Rows scores = Multiply({0, queries_.size()}, {0, tile.size()});
    for (; more && next >> kQueryBits < tile.end; more = hidden->ReadValue(next))
      scores[next & portable::kQueryMask][(next >> kQueryBits) - first] = NAN;
    if (model_.sides != nullptr) HideOtherSides(tile, scores);
    if (untrained == Untrained::kHide) HideUntrained(tile, scores);
    pool.ParallelFor(pool.threads(), [&](size_t task, int) {
      const Range mine = ShareOf(queries_.size(), pool.threads(), task);
      for (size_t i = mine.begin; i < mine.end; ++i)
        visit(i, first, std::span<const float>(scores[i], tile.size()));
    });
  }
}

std::vector<portable::Rivals> HostScorer::CountRivals(const LinkSource& known,
                                                      std::span<const NodeId> answers) {
  const std::span<const float> own = Score(answers);
  std::vector<portable::Rivals> rivals(answers.size());
  ScoreAll(known, Untrained::kScore, [&](size_t query, NodeId, std::span<const float> scores) {
    uint32_t above = 0;
    uint32_t level = 0;
    const float target = own[query];
    for (const float score : scores) {
      above += score > target ? 1 : 0;
      level += score == target ? 1 : 0;
    }
    rivals[query].above += above;
    rivals[query].level += level;
  });
  return rivals;
}

void HostScorer::FillHeaps(const LinkSource& known, std::span<portable::Candidate> heaps) {
  ScoreAll(known, Untrained::kHide, [&](size_t query, NodeId first, std::span<const float> scores) {
    portable::Candidate* const heap = &heaps[query * group_.top];
    float worst = heap->score;
    for (size_t i = 0; i < scores.size(); ++i) {
      if (!(scores[i] > worst)) continue;
      portable::ReplaceWorst(heap, group_.top, {first + i, scores[i]});
      worst = heap->score;
    }
  });
}

}  // namespace sluice

#include "engine/link/host_scorer.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "engine/kernels/dense.h"
#include "engine/nn/link_loss.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

constexpr size_t kPairsAtOnce = 96;

// Has no branch, so that it is vectorised.
bool AnyAbove(std::span<const float> scores, float bar) {
  int any = 0;
  for (const float score : scores) any |= score > bar ? -1 : 0;
  return any != 0;
}

}  // namespace

uint64_t HostScorer::Footprint(const Device& device, const LinkShape& shape, size_t queries) {
  return device.Footprint(ScoreLayer({}, queries, {}, kTileNodes, shape.width()),
                          Device::Pass::kForward);
}

HostScorer::HostScorer(const Resources& resources, Device& device, const LinkModel& model,
                       QueryGroup group)
    : LinkScorer(resources, device, model, group),
      scores_(resources.memory.AllocateArray<float>(group.queries * kTileNodes, "scores")),
      hidden_(resources.memory.AllocateArray<TileMask>(group.queries, "scores")) {}

void HostScorer::WritePopularities(Range queries, Range keys, Rows scores) const {
  for (size_t i = 0; i < queries.size(); ++i) {
    const float* const counts =
        &staged_[(2 * keys.begin) + CountColumn(queries_[queries.begin + i])];
    for (size_t j = 0; j < keys.size(); ++j) scores[i][j] = counts[2 * j];
  }
}

Rows HostScorer::Multiply(Range queries, Range keys) {
  const Rows scores{scores_.data(), keys.size()};
  if (model_.popularity) {
    WritePopularities(queries, keys, scores);
    return scores;
  }
  const uint32_t width = model_.shape.width();
  const Layer layer =
      ScoreLayer({asked_.floats() + (queries.begin * width), width}, queries.size(),
                 {keys_.floats() + (keys.begin * width), width}, keys.size(), width);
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

Range HostScorer::TileFrom(NodeId first) const {
  const NodeId end = model_.sides == nullptr ? model_.nodes() : model_.sides->EndOfRun(first);
  return {first, std::min(first + kTileNodes, end)};
}

HostScorer::TileMask HostScorer::Barred(Range tile, Untrained untrained) const {
  TileMask barred;
  for (size_t key = 0; key < tile.size(); ++key) {
    barred[key] = (untrained == Untrained::kHide && IsUntrained(key)) ||
                  (model_.candidates != nullptr && !model_.candidates->Has(tile.begin + key));
  }
  return barred;
}

template <typename Visit>
void HostScorer::ScoreStaged(Range tile, const std::vector<bool>& asks, const TileMask& barred,
                             const Visit& visit) {
  const uint32_t width = model_.shape.width();
  ThreadPool& pool = resources_.pool;
  const size_t scratch_floats = model_.popularity ? 0 : DenseScratchFloats(width, kTileNodes);
  const size_t key_floats = model_.popularity ? 0 : PackedWeights::Floats(width, kTileNodes);
  // The threads' scratch space and the packed keys are one buffer, as Footprint counts them.
  const auto scratch = device_.memory().AllocateArray<float>(
      (scratch_floats * pool.threads()) + key_floats, "tiles");
  const Layer layer = ScoreLayer({asked_.floats(), width}, queries_.size(), {keys_.floats(), width},
                                 tile.size(), width);
  PackedWeights keys;
  if (!model_.popularity) {
    PlaceKeys(tile.size(), model_.cosine);
    keys = PackedWeights::ForForward(scratch.end() - key_floats, layer.weights, layer.precision);
  }
  const size_t blocks = CeilDiv(queries_.size(), kTileRows);
  pool.ParallelFor(blocks, [&](size_t block, int worker) {
    const Range some{block * kTileRows, std::min((block + 1) * kTileRows, queries_.size())};
    // A thread keeps to one part of `scores_`, unless that has too few to go round.
    const size_t part = std::cmp_less(pool.threads(), blocks) ? static_cast<size_t>(worker) : block;
    const Rows scores{&scores_[part * kTileRows * kTileNodes], kTileNodes};
    if (model_.popularity) {
      WritePopularities(some, {0, tile.size()}, scores);
    } else {
      DenseForward({.input = layer.input, .weights = &keys}, some, scores,
                   &scratch[worker * scratch_floats]);
    }
    for (size_t i = some.begin; i < some.end; ++i) {
      const TileMask hidden = std::exchange(hidden_[i], {}) | barred;
      if (asks[i]) visit(i, tile.begin, std::span(scores[i - some.begin], tile.size()), hidden);
    }
  });
}

template <typename Visit>
void HostScorer::ScoreAll(const LinkSource& known, Untrained untrained, const Visit& visit) {
  using portable::kQueryBits;
  const size_t dim = model_.shape.dim;
  const std::array asks = {WhoAsks(Side::kSrc, untrained), WhoAsks(Side::kDst, untrained)};
  const std::array wanted = {std::ranges::count(asks[0], true) > 0,
                             std::ranges::count(asks[1], true) > 0};
  const auto listed = ListHidden(known);
  const auto pairs = StreamOf(resources_.memory, *listed, kStreamBytes);
  const auto vectors =
      model_.kept.empty() ? StreamOf(resources_.memory, model_.vectors, kStreamBytes) : nullptr;
  std::ranges::fill(hidden_, TileMask());
  uint64_t next = 0;
  bool more = pairs->ReadValue(next);
  for (Range tile; tile.end < model_.nodes();) {
    resources_.monitor.CheckStop();
    tile = TileFrom(tile.end);
    const size_t side =
        model_.sides == nullptr ? 0 : static_cast<size_t>(model_.sides->SideOf(tile.begin));
    for (; more && next >> kQueryBits < tile.end; more = pairs->ReadValue(next)) {
      if (wanted.at(side))
        hidden_[next & portable::kQueryMask].set((next >> kQueryBits) - tile.begin);
    }
    if (!wanted.at(side)) {
      if (vectors) vectors->Skip(tile.size() * dim * sizeof(float));
      continue;
    }
    if (!vectors) Fetch(tile.size(), [&](size_t i) { return tile.begin + i; });
    for (size_t i = 0; vectors && i < tile.size(); ++i)
      vectors->Read(std::as_writable_bytes(staged_.span().subspan(i * model_.shape.width(), dim)));
    ScoreStaged(tile, asks.at(side), Barred(tile, untrained), visit);
  }
}

std::vector<bool> HostScorer::WhoAsks(Side side, Untrained untrained) const {
  std::vector<bool> asks(queries_.size());
  for (size_t i = 0; i < asks.size(); ++i)
    asks[i] = model_.sides == nullptr || queries_[i].side == side;
  if (untrained == Untrained::kHide) {
    for (const uint32_t query : untrained_queries_) asks[query] = false;
  }
  return asks;
}

std::vector<portable::Rivals> HostScorer::CountRivals(const LinkSource& known,
                                                      std::span<const NodeId> answers) {
  const std::span<const float> own = Score(answers);
  std::vector<portable::Rivals> rivals(answers.size());
  const auto count = [&](size_t query, NodeId, std::span<float> scores, const TileMask& hidden) {
    if (hidden.any()) {
      for (size_t i = 0; i < scores.size(); ++i) scores[i] = hidden[i] ? NAN : scores[i];
    }
    uint32_t above = 0;
    uint32_t level = 0;
    const float target = own[query];
    for (const float score : scores) {
      above += score > target ? 1 : 0;
      level += score == target ? 1 : 0;
    }
    rivals[query].above += above;
    rivals[query].level += level;
  };
  ScoreAll(known, Untrained::kScore, count);
  return rivals;
}

// After the first few tiles, most have no node that beats the worst of a heap.
void HostScorer::FillHeaps(const LinkSource& known, std::span<portable::Candidate> heaps) {
  const auto offer = [&](size_t query, NodeId first, std::span<float> scores,
                         const TileMask& hidden) {
    portable::Candidate* const heap = &heaps[query * group_.top];
    float worst = heap->score;
    if (!AnyAbove(scores, worst)) return;
    for (size_t i = 0; i < scores.size(); ++i) {
      if (!(scores[i] > worst) || hidden[i]) continue;
      portable::ReplaceWorst(heap, group_.top, {first + i, scores[i]});
      worst = heap->score;
    }
  };
  ScoreAll(known, Untrained::kHide, offer);
}

}  // namespace sluice

#include "engine/link/link_scorer.h"

#include <algorithm>
#include <bitset>
#include <cmath>

#include "engine/nn/link_loss.h"
#include "engine/table/vectors.h"
#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"
#include "storage/sort/external_sorter.h"

namespace sluice {
namespace {

constexpr size_t kTileNodes = 256;
constexpr size_t kPairsAtOnce = 96;
constexpr int kQueryBits = 16;
constexpr uint64_t kQueryMask = (1 << kQueryBits) - 1;
constexpr uint64_t kQuerySortBytes = MiB(12);
constexpr uint64_t kStreamBytes = MiB(1);

}  // namespace

// This many queries make reading the vectors cheap beside multiplying them.
size_t LinkScorer::MostQueries(const LinkShape& shape) {
  return std::clamp<size_t>(MiB(4) / sizeof(float) / shape.width(), kTileNodes, 4096);
}

uint64_t LinkScorer::HostFootprint(const LinkShape& shape, uint64_t nodes, IoBackend io) {
  const uint64_t most = MostQueries(shape);
  return ScanShape::Smallest(nodes * shape.dim * sizeof(float), io).Footprint() +
         (2 * ChargeFor<float>(most * shape.width())) + ChargeFor<float>(most * kTileNodes) +
         (16 * ChargeFor<float>(most)) + kQuerySortBytes + kScanEdgesBytes +
         (2 * ByteStream::Footprint(kStreamBytes));
}

uint64_t LinkScorer::DeviceFootprint(const Device& device, const LinkShape& shape) {
  const uint64_t most = MostQueries(shape);
  return ChargeFor<float>(uint64_t{shape.relation_rows()} * shape.dim) + ChargeFor<float>(most) +
         (2 * ChargeFor<float>(most * shape.width())) +
         (device.on_host() ? 0 : ChargeFor<float>(most * kTileNodes)) +
         device.Footprint(ScoreLayer({}, most, {}, kTileNodes, shape.width()),
                          Device::Pass::kForward);
}

LinkScorer::LinkScorer(const Resources& resources, Device& device, const LinkModel& model,
                       size_t most_queries)
    : resources_(resources),
      device_(device),
      model_(model),
      most_(most_queries),
      scanner_(resources, ScanShape::Smallest(model.vectors.bytes(), resources.io),
               Caching::kNever),
      order_(resources.memory.AllocateArray<uint64_t>(most_, "queries")),
      fetched_(resources.memory.AllocateArray<float>(most_ * model.shape.dim, "queries")),
      staged_(resources.memory.AllocateArray<float>(most_ * model.shape.width(), "queries")),
      scores_(resources.memory.AllocateArray<float>(most_ * kTileNodes, "scores")),
      answers_(resources.memory.AllocateArray<float>(most_, "scores")) {
  if (model.popularity) return;
  relations_ = device.Allocate(model.relations.size_bytes(), "queries");
  relation_of_ = device.Allocate(most_ * sizeof(uint32_t), "queries");
  asked_ = device.Allocate(staged_.span().size_bytes(), "queries");
  keys_ = device.Allocate(staged_.span().size_bytes(), "queries");
  product_ = device.Allocate(device.on_host() ? 0 : scores_.span().size_bytes(), "scores");
  device.Write(relations_.data, std::as_bytes(model.relations));
}

void LinkScorer::Fetch(size_t count, const std::function<NodeId(size_t)>& node) {
  const size_t dim = model_.shape.dim;
  const std::span<uint64_t> order = order_.span().first(count);
  for (size_t i = 0; i < count; ++i) order[i] = (node(i) << kQueryBits) | i;
  SortKeys(order);
  GatherRows(scanner_, model_.vectors, dim * sizeof(float), dim * sizeof(float),
             std::array{RowList{order, fetched_.data(), kQueryBits}});
  for (size_t i = 0; i < count; ++i)
    std::copy_n(&fetched_[i * dim], dim, &staged_[(order[i] & kQueryMask) * model_.shape.width()]);
  PlaceKeys(count);
}

void LinkScorer::PlaceKeys(size_t count) {
  if (model_.popularity) return;
  const size_t dim = model_.shape.dim;
  const size_t width = model_.shape.width();
  for (size_t i = 0; model_.cosine && i < count; ++i)
    ScaleToUnitLength(staged_.span().subspan(i * width, dim));
  device_.Write(keys_.data, std::as_bytes(staged_.span().first(count * width)));
  if (width > dim) device_.Run(portable::LinkKeys{count, dim, {keys_.floats(), width}});
}

void LinkScorer::Ask(std::span<const Query> queries) {
  queries_ = queries;
  if (model_.popularity) return;
  const LinkShape& shape = model_.shape;
  Fetch(queries.size(), [&](size_t i) { return queries[i].anchor; });
  untrained_queries_.clear();
  for (uint32_t i = 0; i < queries.size(); ++i) {
    if (IsUntrained(i)) untrained_queries_.push_back(i);
  }
  std::vector<uint32_t> rows(queries.size());
  std::ranges::transform(queries, rows.begin(), &Query::relation_row);
  device_.Write(relation_of_.data, std::as_bytes(std::span(rows)));
  device_.Run(portable::LinkQueries{shape.scoring(),
                                    queries.size(),
                                    shape.dim,
                                    {keys_.floats(), shape.width()},
                                    {relations_.floats(), shape.dim},
                                    reinterpret_cast<const uint32_t*>(relation_of_.data),
                                    {asked_.floats(), shape.width()}});
}

Rows LinkScorer::Popularities(Range queries, Range keys) {
  const Rows scores{scores_.data(), keys.size()};
  for (size_t i = 0; i < queries.size(); ++i) {
    const bool backwards =
        queries_[queries.begin + i].relation_row >= std::max(model_.shape.relations, 1U);
    const float* const counts = &staged_[(2 * keys.begin) + (backwards ? 1 : 0)];
    for (size_t j = 0; j < keys.size(); ++j) scores[i][j] = counts[2 * j];
  }
  return scores;
}

Rows LinkScorer::Multiply(Range queries, Range keys) {
  if (model_.popularity) return Popularities(queries, keys);
  const uint32_t width = model_.shape.width();
  const Layer layer =
      ScoreLayer({asked_.floats() + (queries.begin * width), width}, queries.size(),
                 {keys_.floats() + (keys.begin * width), width}, keys.size(), width);
  device_.Forward(layer, {device_.on_host() ? scores_.data() : product_.floats(), keys.size()});
  if (!device_.on_host()) {
    device_.Read(std::as_writable_bytes(scores_.span().first(queries.size() * keys.size())),
                 product_.data);
  }
  return {scores_.data(), keys.size()};
}

// Taking only a product's diagonal wastes most of the product, but the sums run in ScoreAll's
// order, so ties are exact.
std::span<const float> LinkScorer::Score(std::span<const NodeId> answers) {
  Fetch(answers.size(), [&](size_t i) { return answers[i]; });
  for (size_t first = 0; first < answers.size(); first += kPairsAtOnce) {
    const Range some{first, std::min(first + kPairsAtOnce, answers.size())};
    const Rows scores = Multiply(some, some);
    for (size_t i = 0; i < some.size(); ++i) answers_[first + i] = scores[i][i];
  }
  return answers_.span().first(answers.size());
}

// Returns a scratch file of the scores to hide, as ascending keys with a node above a query. A hub
// may have more than memory holds.
std::unique_ptr<BlockFile> LinkScorer::ListHidden(const LinkSource& known) const {
  const LinkShape& shape = model_.shape;
  ExternalSorter<uint64_t> sorter(resources_, kQuerySortBytes, UINT32_MAX);
  using Entry = std::tuple<NodeId, uint32_t, uint32_t>;
  std::vector<Entry> entries;
  std::bitset<1 << 16> anchors;  // Most links meet no query, and one bit says so.
  for (uint32_t i = 0; i < queries_.size(); ++i) {
    entries.emplace_back(queries_[i].anchor, queries_[i].relation_row, i);
    anchors.set(queries_[i].anchor % anchors.size());
    if (shape.relations == 0) sorter.Add((queries_[i].anchor << kQueryBits) | i);
  }
  std::ranges::sort(entries);
  const auto hide = [&](NodeId anchor, uint32_t row, NodeId node) {
    if (!anchors[anchor % anchors.size()]) return;
    for (auto next = std::ranges::lower_bound(entries, Entry(anchor, row, 0));
         next != entries.end() && *next < Entry(anchor, row + 1, 0); ++next) {
      sorter.Add((node << kQueryBits) | std::get<2>(*next));
    }
  };
  known([&](std::span<const Edge> links) {
    for (const Edge& link : links) {
      hide(link.src, shape.RelationRow(link.value, /*backwards=*/false), link.dst);
      hide(link.dst, shape.RelationRow(link.value, /*backwards=*/true), link.src);
    }
  });
  BlockFileWriter writer(resources_, kStreamBytes);
  sorter.Finish([&](std::span<const uint64_t> keys) { writer.AppendValues(keys); });
  return writer.FinishAndOpen();
}

bool LinkScorer::IsUntrained(size_t key) const {
  return IsZero(staged_.span().subspan(key * model_.shape.width(), model_.shape.dim));
}

void LinkScorer::HideOtherSides(Range tile, Rows scores) const {
  for (NodeId first = tile.begin, end = 0; first < tile.end; first = end) {
    const Side side = model_.sides->SideOf(first);
    end = std::min(model_.sides->EndOfRun(first), tile.end);
    for (size_t i = 0; i < queries_.size(); ++i) {
      if (queries_[i].side != side) std::fill_n(scores[i] + (first - tile.begin), end - first, NAN);
    }
  }
}

void LinkScorer::HideUntrained(Range tile, Rows scores) const {
  for (const uint32_t query : untrained_queries_) std::fill_n(scores[query], tile.size(), NAN);
  for (size_t key = 0; key < tile.size(); ++key) {
    if (!IsUntrained(key)) continue;
    for (size_t i = 0; i < queries_.size(); ++i) scores[i][key] = NAN;
  }
}

void LinkScorer::ScoreAll(const LinkSource& known, Untrained untrained, const Visitor& visit) {
  const size_t dim = model_.shape.dim;
  const uint64_t nodes = model_.vectors.bytes() / sizeof(float) / dim;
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
    PlaceKeys(tile.size());
    const Rows scores = Multiply({0, queries_.size()}, {0, tile.size()});
    for (; more && next >> kQueryBits < tile.end; more = hidden->ReadValue(next))
      scores[next & kQueryMask][(next >> kQueryBits) - first] = NAN;
    if (model_.sides != nullptr) HideOtherSides(tile, scores);
    if (untrained == Untrained::kHide) HideUntrained(tile, scores);
    visit(tile, scores);
  }
}

}  // namespace sluice

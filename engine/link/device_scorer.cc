#include "engine/link/device_scorer.h"

#include <algorithm>

#include "engine/nn/link_loss.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

using portable::ScoreTile;

constexpr size_t kHiddenAtOnce = 4096;
constexpr size_t kTileStep = 32;  // Products are faster if their rows are aligned.
constexpr uint64_t kMostVectorSlabBytes = MiB(64);
constexpr uint8_t kNoSide = 2;

// Wide vectors come in groups of fewer queries, and get as small a share of the nodes.
size_t FewestTileNodes(QueryGroup group) { return CeilDiv(group.queries, 64); }

uint64_t ResultBytes(QueryGroup group) {
  return group.queries *
         std::max(sizeof(portable::Rivals), group.top * sizeof(portable::Candidate));
}

uint64_t TileBytes(QueryGroup group, size_t nodes) {
  return ChargeFor<float>(group.queries * nodes) + ChargeFor<float>(nodes) +
         ChargeFor<uint8_t>(nodes) + ChargeFor<uint64_t>(kHiddenAtOnce);
}

uint64_t LeastSlabBytes(const LinkShape& shape, QueryGroup group) {
  return FewestTileNodes(group) * shape.dim * sizeof(float);
}

// `flags` has room for a byte for each node of the tile.
void HideAllBut(const Candidates& candidates, Device& device, const ScoreTile& tile,
                const DeviceBuffer& flags) {
  std::vector<uint8_t> hidden(tile.nodes.size());
  for (size_t i = 0; i < hidden.size(); ++i)
    hidden[i] = candidates.Has(tile.nodes.begin + i) ? 0 : 1;
  device.Write(flags.data, std::as_bytes(std::span(hidden)));
  device.Run(portable::HideNodes{tile, reinterpret_cast<const uint8_t*>(flags.data)});
}

}  // namespace

// Takes a file from ListHidden to the device, a tile's pairs at a time.
class DeviceScorer::HiddenPairs {
 public:
  HiddenPairs(BufferManager& host, Device& device, std::unique_ptr<BlockFile> listed)
      : device_(device),
        listed_(std::move(listed)),
        stream_(StreamOf(host, *listed_, kStreamBytes)),
        pairs_(host.AllocateArray<uint64_t>(kHiddenAtOnce, "queries")),
        there_(device.Allocate(kHiddenAtOnce * sizeof(uint64_t), "queries")),
        more_(stream_->ReadValue(next_)) {}

  void HideIn(const ScoreTile& tile) {
    for (size_t count = Take(tile.nodes.end); count > 0; count = Take(tile.nodes.end)) {
      device_.Write(there_.data, std::as_bytes(pairs_.span().first(count)));
      const portable::HidePairs hide{reinterpret_cast<const uint64_t*>(there_.data),
                                     tile.nodes.begin, tile.products};
      device_.Run(portable::EachItem<portable::HidePairs>{1, count, hide});
    }
  }

 private:
  // Reads distinct pairs whose nodes are before `end` into `pairs_`, and returns their number.
  size_t Take(NodeId end) {
    size_t count = 0;
    for (; more_ && next_ >> portable::kQueryBits < end && count < pairs_.size();
         more_ = stream_->ReadValue(next_)) {
      if (count == 0 || pairs_[count - 1] != next_) pairs_[count++] = next_;
    }
    return count;
  }

  Device& device_;
  std::unique_ptr<BlockFile> listed_;
  std::unique_ptr<ByteStream> stream_;
  Array<uint64_t> pairs_;
  DeviceBuffer there_;
  uint64_t next_ = 0;
  bool more_;
};

uint64_t DeviceScorer::Footprint(const LinkShape& shape, QueryGroup group) {
  return (3 * ChargeFor<float>(group.queries)) + ChargeFor<uint8_t>(group.queries) +
         BufferManager::Charge(ResultBytes(group)) + TileBytes(group, FewestTileNodes(group)) +
         SlabPager::Footprint(LeastSlabBytes(shape, group));
}

DeviceScorer::DeviceScorer(const Resources& resources, Device& device, const LinkModel& model,
                           QueryGroup group)
    : LinkScorer(resources, device, model, group),
      // The column does not own its file.
      column_{ElementType::kF32, model.nodes(), model.shape.dim,
              std::shared_ptr<const BlockFile>(std::shared_ptr<void>(), &model.vectors)},
      query_squares_(device.Allocate(group.queries * sizeof(float), "queries")),
      answer_squares_(device.Allocate(group.queries * sizeof(float), "queries")),
      own_(device.Allocate(group.queries * sizeof(float), "scores")),
      sides_(device.Allocate(group.queries, "queries")),
      results_(device.Allocate(ResultBytes(group), "scores")) {}

// A node's popularity is the product of its counts with a query that has a 1 for the one it wants.
void DeviceScorer::Ask(std::span<const Query> queries) {
  LinkScorer::Ask(queries);
  const size_t width = model_.shape.width();
  if (model_.popularity) {
    const std::span<float> rows = staged_.span().first(queries.size() * width);
    std::ranges::fill(rows, 0.0F);
    for (size_t i = 0; i < queries.size(); ++i) rows[(i * width) + CountColumn(queries[i])] = 1;
    device_.Write(asked_.data, std::as_bytes(rows));
  }
  device_.Run(portable::SquareRows{
      queries.size(), model_.shape.dim, {asked_.floats(), width}, query_squares_.floats()});
}

portable::QueriesAndNodes DeviceScorer::PairWith(ConstRows vectors, size_t count,
                                                 float* squares) const {
  const LinkShape& shape = model_.shape;
  device_.Run(portable::SquareRows{count, shape.dim, vectors, squares});
  return {.scoring = shape.scoring(),
          .cosine = model_.cosine,
          .dim = shape.dim,
          .query_count = queries_.size(),
          .queries = {asked_.floats(), shape.width()},
          .vectors = vectors,
          .query_squares = query_squares_.floats(),
          .node_squares = squares};
}

void DeviceScorer::QueueAnswers(std::span<const NodeId> answers) {
  Fetch(answers.size(), [&](size_t i) { return answers[i]; });
  PlaceKeys(answers.size(), /*unit=*/false);
  const portable::ScorePairs score{
      PairWith({keys_.floats(), model_.shape.width()}, answers.size(), answer_squares_.floats()),
      own_.floats()};
  device_.Run(portable::EachItem<portable::ScorePairs>{1, answers.size(), score});
}

std::span<const float> DeviceScorer::Score(std::span<const NodeId> answers) {
  QueueAnswers(answers);
  const std::span<float> scores = answers_.span().first(answers.size());
  device_.Read(std::as_writable_bytes(scores), own_.data);
  return scores;
}

void DeviceScorer::OpenVectors() {
  const uint64_t least_slab = LeastSlabBytes(model_.shape, group_);
  const uint64_t free = device_.memory().available();
  const auto tile_bytes = [&](uint64_t nodes) { return TileBytes(group_, nodes); };
  const uint64_t fitting =
      MostWithin(std::min(ScoreTile::kMostNodes, RoundUp(column_.rows, kTileStep)),
                 (free - SlabPager::Footprint(least_slab)) / 2, tile_bytes);
  tile_nodes_ = std::max(FewestTileNodes(group_), RoundDown(fitting, kTileStep));
  const uint64_t room = free - tile_bytes(tile_nodes_);
  if (BufferManager::Charge(column_.bytes()) <= room) {
    vectors_.emplace(scanner_, device_, 0).Keep(column_);
  } else {
    vectors_.emplace(
        scanner_, device_,
        MostWithin(std::max(kMostVectorSlabBytes, least_slab), room, SlabPager::Footprint));
  }
}

void DeviceScorer::ForTiles(const LinkSource& known, std::span<const uint32_t> skipped,
                            const std::function<void(const ScoreTile&)>& queue) {
  const Sides* const sides = model_.sides;
  std::vector<uint8_t> wanted;
  for (const Query& query : queries_)
    wanted.push_back(sides == nullptr ? 0 : static_cast<uint8_t>(query.side));
  for (const uint32_t query : skipped) wanted[query] = kNoSide;
  device_.Write(sides_.data, std::as_bytes(std::span(wanted)));

  if (!vectors_) OpenVectors();
  HiddenPairs hidden(resources_.memory, device_, ListHidden(known));
  const DeviceBuffer products =
      device_.Allocate(queries_.size() * tile_nodes_ * sizeof(float), "scores");
  const DeviceBuffer squares = device_.Allocate(tile_nodes_ * sizeof(float), "scores");
  const DeviceBuffer barred = device_.Allocate(tile_nodes_, "scores");
  const uint32_t dim = model_.shape.dim;
  const auto score = [&](const float* vectors, Range nodes) {
    const ScoreTile tile{
        .pairs = PairWith({vectors, dim}, nodes.size(), squares.floats()),
        .nodes = nodes,
        .side = sides == nullptr ? uint8_t{0} : static_cast<uint8_t>(sides->SideOf(nodes.begin)),
        .query_sides = reinterpret_cast<const uint8_t*>(sides_.data),
        .products = {products.floats(), tile_nodes_}};
    device_.Forward(
        ScoreLayer(tile.pairs.queries, queries_.size(), tile.pairs.vectors, nodes.size(), dim),
        tile.products);
    hidden.HideIn(tile);
    if (model_.candidates != nullptr) HideAllBut(*model_.candidates, device_, tile, barred);
    queue(tile);
  };
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): OpenVectors has set it.
  vectors_->Scan(column_, {0, column_.rows}, [&](const portable::Slab& slab) {
    for (Range nodes{slab.rows.begin, 0}; nodes.begin < slab.rows.end; nodes.begin = nodes.end) {
      resources_.monitor.CheckStop();
      nodes.end = std::min(nodes.begin + tile_nodes_, slab.rows.end);
      if (sides != nullptr) nodes.end = std::min(nodes.end, sides->EndOfRun(nodes.begin));
      score(reinterpret_cast<const float*>(slab.data) + ((nodes.begin - slab.rows.begin) * dim),
            nodes);
    }
  });
}

std::vector<portable::Rivals> DeviceScorer::CountRivals(const LinkSource& known,
                                                        std::span<const NodeId> answers) {
  QueueAnswers(answers);
  std::vector<portable::Rivals> rivals(answers.size());
  device_.Write(results_.data, std::as_bytes(std::span(rivals)));
  ForTiles(known, {}, [&](const ScoreTile& tile) {
    device_.Run(portable::CountRivals{tile, own_.floats(),
                                      reinterpret_cast<portable::Rivals*>(results_.data)});
  });
  device_.Read(std::as_writable_bytes(std::span(rivals)), results_.data);
  return rivals;
}

void DeviceScorer::FillHeaps(const LinkSource& known, std::span<portable::Candidate> heaps) {
  device_.Write(results_.data, std::as_bytes(heaps));
  ForTiles(known, untrained_queries_, [&](const ScoreTile& tile) {
    device_.Run(portable::KeepBest{tile, group_.top,
                                   reinterpret_cast<portable::Candidate*>(results_.data)});
  });
  device_.Read(std::as_writable_bytes(heaps), results_.data);
}

}  // namespace sluice

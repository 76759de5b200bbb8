// A hop is two gathers. The first fetches where each destination's list begins and ends. Positions
// are then drawn within the lists, and the second fetches the ids at those positions. Destinations
// ascend, so both walk their files in order; and no list is read whole, so a hub costs no more than
// any other node.
#include "engine/sample/adjacency.h"

#include <vector>

#include "engine/sample/draw.h"
#include "storage/scan/gather.h"

namespace sluice {

uint64_t SampleRequest::SampleSizes(int fanout) const {
  uint64_t total = 0;
  for (size_t node = 0; node < nodes.size(); ++node) total += SampleSize(node, fanout);
  return total;
}

// Both ends of the list of a node that is not listed are the same.
void StoredAdjacency::PlaceBounds(const SampleRequest& wish) const {
  for (size_t i = 0; i < wish.nodes.size(); ++i) {
    const uint64_t place = hashed_ == nullptr ? wish.nodes[i] : hashed_->PlaceOf(wish.nodes[i]);
    for (const uint64_t end : {0, 1}) {
      wish.bounds[(2 * i) + end] =
          hashed_ == nullptr ? std::clamp(place + end, listed_.begin, listed_.end) : place + end;
    }
  }
}

void StoredAdjacency::Draw(std::span<SampleRequest> wishes, const HopSpec& hop,
                           const MakeRoom& make_room) {
  ThreadPool& pool = scanner_.resources().pool;
  const DatasetInfo& info = dataset_.info();
  const bool whole = hashed_ == nullptr;
  const BlockFile& offsets = whole ? dataset_.edges().offsets.file() : hashed_->offsets();
  std::vector<std::span<uint64_t>> lists(wishes.size());
  pool.ParallelFor(wishes.size(), [&](size_t i, int) {
    PlaceBounds(wishes[i]);
    lists[i] = wishes[i].bounds;
  });
  GatherInPlace(scanner_, offsets, sizeof(uint64_t), info.edges + 1, lists);

  std::vector<RowList> weights(wishes.size());
  pool.ParallelFor(wishes.size(), [&](size_t i, int) {
    const SampleRequest& wish = wishes[i];
    if (!std::ranges::is_sorted(wish.bounds)) FailOutOfRange(offsets);
    make_room(i);
    uint64_t* next = wish.sources.data();
    for (size_t node = 0; !wish.sources.empty() && node < wish.nodes.size(); ++node) {
      const uint64_t size = wish.SampleSize(node, hop.fanout);
      DrawDistinct(wish.key.With(wish.nodes[node]),
                   {wish.bounds[2 * node], wish.bounds[(2 * node) + 1]}, {next, size});
      next += size;
    }
    lists[i] = wish.sources;
    weights[i] = {wish.sources, wish.weights};
  });
  if (hop.aggregation.weights) {
    const std::string_view name = info.weighted ? column::kWeights : column::kRelations;
    GatherRows(scanner_, whole ? dataset_.column(name).file() : *hashed_->weights(), sizeof(float),
               sizeof(float), weights);
  }
  GatherInPlace(scanner_, whole ? dataset_.edges().neighbours.file() : hashed_->neighbours(),
                dataset_.id_bytes(), info.nodes, lists);
}

}  // namespace sluice

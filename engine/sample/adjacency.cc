// A hop is two gathers. The first fetches where each destination's list begins and ends. Positions
// are then drawn within the lists, and the second fetches the ids at those positions. Destinations
// ascend, so both walk their files in order; and no list is read whole, so a hub costs no more than
// any other node.
#include "engine/sample/adjacency.h"

#include <numeric>
#include <vector>

#include "engine/sample/draw.h"
#include "storage/scan/gather.h"

namespace sluice {

uint64_t SampleRequest::SampleSizes(Range some_nodes, int fanout) const {
  uint64_t total = 0;
  for (size_t node = some_nodes.begin; node < some_nodes.end; ++node)
    total += SampleSize(node, fanout);
  return total;
}

NodeRuns::NodeRuns(ThreadPool& pool, const SampleRequest& request, int fanout, size_t most)
    : pool_(pool), nodes_(request.nodes.size()) {
  constexpr size_t kLeastNodes = 512;
  firsts_.resize(std::clamp<size_t>(nodes_ / kLeastNodes, 1, most));
  pool.ParallelFor(firsts_.size() - 1, [&](size_t run, int) {
    firsts_[run + 1] = request.SampleSizes(ShareOf(nodes_, firsts_.size(), run), fanout);
  });
  std::partial_sum(firsts_.begin(), firsts_.end(), firsts_.begin());
}

void NodeRuns::ForEach(const std::function<void(Range, uint64_t)>& visit) const {
  pool_.ParallelFor(firsts_.size(), [&](size_t run, int) {
    visit(ShareOf(nodes_, firsts_.size(), run), firsts_[run]);
  });
}

// Both ends of the list of a node that is not listed are the same.
void StoredAdjacency::PlaceBounds(const SampleRequest& request) const {
  ListedNodes listed(request.listed.empty() ? std::span(&listed_, 1) : request.listed);
  for (size_t i = 0; i < request.nodes.size(); ++i) {
    const NodeId node = request.nodes[i];
    const Range near = listed.Near(node);
    const uint64_t place = hashed_ == nullptr ? node : hashed_->PlaceOf(node);
    for (const uint64_t end : {0, 1}) {
      request.bounds[(2 * i) + end] =
          hashed_ == nullptr ? std::clamp(place + end, near.begin, near.end) : place + end;
    }
  }
}

void StoredAdjacency::Draw(std::span<SampleRequest> requests, const HopSpec& hop,
                           const MakeRoom& make_room) {
  ThreadPool& pool = scanner_.resources().pool;
  const DatasetInfo& info = graph_.info();
  const bool whole = hashed_ == nullptr;
  const BlockFile& offsets = whole ? graph_.adjacency().offsets.file() : hashed_->offsets();
  std::vector<std::span<uint64_t>> lists(requests.size());
  pool.ParallelFor(requests.size(), [&](size_t i, int) {
    PlaceBounds(requests[i]);
    lists[i] = requests[i].bounds;
  });
  GatherInPlace(scanner_, offsets, sizeof(uint64_t), info.edges + 1, lists);

  std::vector<RowList> weights(requests.size());
  std::vector<RowList> relations(requests.size());
  pool.ParallelFor(requests.size(), [&](size_t i, int) {
    const SampleRequest& request = requests[i];
    if (!std::ranges::is_sorted(request.bounds)) FailOutOfRange(offsets);
    make_room(i);
    const auto draw = [&](Range nodes, uint64_t first) {
      uint64_t* next = request.sources.data() + first;
      for (size_t node = nodes.begin; node < nodes.end; ++node) {
        const uint64_t size = request.SampleSize(node, hop.fanout);
        DrawDistinct(request.key.With(request.nodes[node]),
                     {request.bounds[2 * node], request.bounds[(2 * node) + 1]}, {next, size});
        next += size;
      }
    };
    if (!request.sources.empty())
      NodeRuns(pool, request, hop.fanout, pool.PiecesFor(requests.size())).ForEach(draw);
    if (request.positions != nullptr) std::ranges::copy(request.sources, request.positions);
    lists[i] = request.sources;
    weights[i] = {request.sources, request.weights};
    relations[i] = {request.sources, request.relations};
  });
  if (hop.aggregation.weights) {
    GatherRows(scanner_, whole ? graph_.weights().file() : *hashed_->weights(), sizeof(float),
               sizeof(float), weights);
  }
  if (hop.aggregation.relations > 0)
    GatherRows(scanner_, graph_.relations().file(), sizeof(uint32_t), sizeof(uint32_t), relations);
  GatherInPlace(scanner_, whole ? graph_.adjacency().neighbours.file() : hashed_->neighbours(),
                graph_.id_bytes(), info.nodes, lists);
}

}  // namespace sluice

#include "engine/partition/weighted_graph.h"

#include <algorithm>

#include "engine/partition/graph_scan.h"

namespace sluice::partition {
namespace {

bool MayHaveWeights(const Sizes& sizes) { return sizes.weighted || sizes.constraints > 1; }

uint64_t SpareListBytes(const Sizes& sizes) {
  return std::min(sizes.max_degree, sizes.grain.batch_links) * sizes.link_bytes();
}

NodeWeights OpenWeights(Pager& pager, const Level& level) {
  if (!level.node_weights) return {};
  return {pager, level.nodes, Visits::kInOrder, level.node_weights};
}

}  // namespace

Sizes LevelSizes(const Job& job, const Level& level) {
  Sizes sizes = job.sizes;
  sizes.nodes = level.nodes;
  sizes.links = level.links;
  sizes.max_degree = level.max_degree;
  sizes.weighted = level.weighted;
  return sizes;
}

uint64_t WeightsFootprint(const Sizes& sizes) {
  return MayHaveWeights(sizes) ? PagedArray::Footprint(sizes.nodes, sizes.weight_bits()) : 0;
}

NodeWeights WeightsOf(const Job& job, const Level& level) {
  Pager resident(job);
  return OpenWeights(resident, level);
}

uint64_t WeightedGraph::Footprint(const Sizes& sizes) {
  return PagedArray::Footprint(sizes.nodes, kBitsOf<uint64_t>) + WeightsFootprint(sizes) +
         BufferManager::Charge(SpareListBytes(sizes));
}

uint64_t WeightedGraph::Footprint(const Sizes& sizes, Holding holding, const StepArrays& arrays) {
  std::vector<uint32_t> all = arrays.all;
  all.push_back(kBitsOf<uint64_t>);
  if (MayHaveWeights(sizes)) all.push_back(sizes.weight_bits());
  // A step does one of these at a time: it picks in a sweep, or it picks in a scan. Only a graph
  // with no more nodes than a batch, which never picks, has its lists outside the room.
  const uint64_t in_sweep = Pager::PickFootprint(sizes);
  const uint64_t in_scan = GraphScan::PickFootprint(sizes, arrays.around, arrays.by_label, 1);
  const uint64_t links = holding == Holding::kNever ? 0 : std::min(sizes.links, sizes.chunk_links);
  const uint64_t most =
      std::max({in_sweep, in_scan, BufferManager::Charge(links * sizes.link_bytes())});
  return Pager::Footprint(sizes, all) - in_sweep + most +
         BufferManager::Charge(SpareListBytes(sizes));
}

WeightedGraph::WeightedGraph(const Job& job, const Level& level)
    : job_(job),
      level_(level),
      pager_(job),
      offsets_(pager_, level.nodes, Visits::kInOrder, level.offsets),
      weights_(OpenWeights(pager_, level)),
      spare_list_(job.NewArray<std::byte>(SpareListBytes(LevelSizes(job, level)))) {}

WeightedGraph::WeightedGraph(const Job& job, const Level& level, Holding holding,
                             uint64_t footprint)
    : job_(job),
      level_(level),
      pager_(job, LevelSizes(job, level), footprint),
      offsets_(pager_, level.nodes, Visits::kInOrder, level.offsets),
      weights_(OpenWeights(pager_, level)),
      spare_list_(job.NewArray<std::byte>(SpareListBytes(pager_.sizes()))) {
  if (holding == Holding::kNever || level.links > job.sizes.chunk_links) return;
  std::optional<Reservation> room =
      pager_.Admit(level.nodes, BufferManager::Charge(level.lists->bytes()), Visits::kInOrder);
  if (!room) return;
  lists_room_ = std::move(*room);
  lists_ = job.Load<std::byte>(*level.lists);
  job.Hold(level.links);
}

void WeightedGraph::Scan(const Pass& pass, const std::function<void(const Batch&)>& visit) {
  GraphScan(*this, lists_.span(), spare_list_.span(), pass, visit).Run();
}

}  // namespace sluice::partition

#include "engine/sample/device_edge_draw.h"

#include "engine/sample/edge_draw.h"

namespace sluice {
namespace {

class DeviceDraw {
 public:
  DeviceDraw(const TypedHopContext& context, EdgeSetId set)
      : context_(context),
        job_(context.job),
        queue_(context.queue),
        id_(set),
        set_(job_.graph.edges(set)),
        to_(context.request.frontiers[set_.dst]),
        frontier_(context.MostDestinations(set_.dst)),
        most_(job_.bounds.blocks[context.request.hop][set]) {}

  DeviceTypedBlock Draw() const {
    DeviceTypedBlock block{.set = id_,
                           .destination_counts = context_.counts.NewRow(),
                           .edge_counts = context_.counts.NewRow(),
                           .destinations = queue_.Allocate<uint32_t>(most_.destinations),
                           .indptr = queue_.Allocate<uint32_t>(most_.destinations + 1),
                           .degrees = queue_.Allocate<float>(most_.destinations),
                           .ages = queue_.Allocate<float>(set_.timed ? most_.edges : 0),
                           .weights = queue_.Allocate<float>(set_.weighted ? most_.edges : 0),
                           .cells = queue_.Allocate<uint32_t>(most_.edges * CellsOf(set_.fields)),
                           .sources = queue_.Allocate<uint64_t>(most_.edges)};
    const auto positions = queue_.Allocate<uint64_t>(most_.edges);
    Choose(block, positions);
    Range rows;
    for (const EdgeSegment& segment : set_.segments) {
      rows = {rows.end, rows.end + segment.neighbours.rows};
      ReadEdges(segment, rows, positions, block);
    }
    return block;
  }

 private:
  // Fills in all that the destinations' pasts decide, and chooses each edge's position.
  void Choose(const DeviceTypedBlock& block, portable::PerBatch<uint64_t> positions) const {
    const size_t segments = set_.segments.size();
    const auto begins = queue_.Allocate<uint64_t>(segments * frontier_);
    const auto ends = queue_.Allocate<uint64_t>(segments * frontier_);
    const portable::Pasts pasts{to_, segments, frontier_, begins, ends};
    for (uint64_t i = 0, first = 0; i < segments; first += set_.segments[i++].neighbours.rows)
      FindPasts(set_.segments[i], first, pasts.In(i));

    const int fanout = job_.sampling.fanouts[context_.request.hop][id_];
    const uint32_t most_drawn = fanout == kAllNeighbours ? UINT32_MAX : fanout;
    const auto starts = queue_.Allocate<uint32_t>(frontier_ + 1);
    const auto ranks = queue_.Allocate<uint32_t>(frontier_ + 1);
    queue_.ForEach(frontier_, portable::SizeDraws{pasts, set_.degrees.max, most_drawn, starts,
                                                  ranks, queue_.damage()});
    queue_.RunningSum(to_.counts, starts, most_.edges, block.edge_counts);
    queue_.RunningSum(to_.counts, ranks, most_.destinations, block.destination_counts);
    queue_.ForEach(frontier_, portable::ListDestinations{pasts, starts, ranks, block.destinations,
                                                         block.degrees, block.indptr});
    queue_.ForEach(frontier_, portable::DrawFromPasts{
                                  pasts, starts, context_.request.keys, DrawKeyOf(set_),
                                  TakesLatest(set_, job_.sampling), positions, block.sources});
  }

  // The segment's positions count on from `first`.
  void FindPasts(const EdgeSegment& segment, uint64_t first,
                 const portable::SegmentPasts& pasts) const {
    const Range edges{0, segment.neighbours.rows};
    if (segment.single()) {
      queue_.ForEach(frontier_, portable::StartPasts{pasts, segment.covers, {}});
      job_.ForSlabs(segment.neighbours, {0, segment.covers.size()}, [&](const auto& slab) {
        queue_.ForEach(frontier_, portable::DropEmptyKeys{pasts, slab});
      });
    } else {
      FindLists(segment, pasts);
    }
    if (set_.timed) {
      job_.ForSlabs(segment[column::kTimes], edges, [&](const auto& slab) {
        queue_.ForEach(frontier_, portable::CutAtTimes{pasts, slab});
      });
    }
    portable::FinishPasts finish{.pasts = pasts, .first = first, .damage = queue_.damage()};
    if (set_.dst == job_.sampling.seeds) finish.unknown = context_.request.unknown;
    queue_.ForEach(frontier_, finish);
  }

  // Sets each range to the whole of its destination's list.
  void FindLists(const EdgeSegment& segment, const portable::SegmentPasts& pasts) const {
    const auto lists = queue_.Allocate<uint64_t>(frontier_);
    const Range dense = segment.sparse() ? Range{} : segment.covers;
    queue_.ForEach(frontier_, portable::StartPasts{pasts, dense, lists});
    const Range sparse{0, segment.destinations.rows};
    job_.ForSlabs(segment.destinations, sparse, [&](const auto& slab) {
      queue_.ForEach(frontier_, portable::FindSparseLists{to_, lists, slab});
    });
    job_.ForSlabs(segment.offsets, {0, dense.size() + sparse.size() + 1}, [&](const auto& slab) {
      for (const uint64_t end : {0, 1}) {
        queue_.ForEach(frontier_, portable::LookUp<uint64_t>{
                                      to_.counts, lists, end, end == 0 ? pasts.begins : pasts.ends,
                                      segment.neighbours.rows + 1, queue_.damage(), slab});
      }
    });
  }

  // Reads the edges whose positions are among `rows`, which are the segment's.
  void ReadEdges(const EdgeSegment& segment, Range rows,
                 portable::PerBatch<const uint64_t> positions,
                 const DeviceTypedBlock& block) const {
    const uint32_t* const counts = block.edge_counts;
    const portable::DamageFlag damage = queue_.damage();
    job_.ForSlabs(segment.neighbours, rows, [&](const auto& slab) {
      queue_.ForEach(most_.edges, portable::ReadSources{counts, positions, to_.packing,
                                                        job_.graph.nodes(set_.src).count,
                                                        block.sources, damage, slab});
    });
    if (block.ages) {
      job_.ForSlabs(segment[column::kTimes], rows, [&](const auto& slab) {
        queue_.ForEach(most_.edges, portable::ReadEdgeAges{to_.With(counts, block.sources),
                                                           positions, block.ages, damage, slab});
      });
    }
    if (block.weights) {
      const portable::PerBatch<uint32_t> bits{reinterpret_cast<uint32_t*>(block.weights.data),
                                              block.weights.stride};
      job_.ForSlabs(segment[column::kWeights], rows, [&](const auto& slab) {
        queue_.ForEach(most_.edges, portable::LookUp<uint32_t>{counts, positions, 0, bits,
                                                               UINT64_MAX, damage, slab});
      });
    }
    if (block.cells) {
      job_.ForSlabs(segment[column::kCells], rows, [&](const auto& slab) {
        queue_.ForEach(most_.edges * portable::CopyCells::kLanes,
                       portable::CopyCells{counts, positions, block.cells, slab});
      });
    }
  }

  const TypedHopContext& context_;
  const TypedDeviceJob& job_;
  const ListQueue& queue_;
  EdgeSetId id_;
  const EdgeSet& set_;
  const portable::TimedList& to_;
  size_t frontier_;          // The bound of `to_`.
  TypedBounds::Edges most_;  // The bounds of the block.
};

}  // namespace

DeviceTypedBlock DrawOnDevice(const TypedHopContext& context, EdgeSetId set) {
  return DeviceDraw(context, set).Draw();
}

}  // namespace sluice

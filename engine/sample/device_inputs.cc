#include "engine/sample/device_inputs.h"

namespace sluice {
namespace {

void QueueNodeAges(const TypedHopContext& context, NodeSetId set, DeviceSources& sources) {
  const NodeSet& nodes = context.job.graph.nodes(set);
  const size_t most = context.MostDestinations(set);
  if (nodes.time_column.empty() || most == 0) return;
  sources.ages = context.queue.Allocate<float>(most);
  for (const NodeSegment& segment : nodes.segments) {
    context.job.ForSlabs(segment[column::kTimes], segment.nodes, [&](const portable::Slab& slab) {
      context.queue.ForEach(
          most, portable::ReadNodeAges{context.request.frontiers[set], sources.ages, slab});
    });
  }
}

// The cells of a row that has changed are written over those that its node came with.
void QueueNodeCells(const TypedHopContext& context, const NodeSet& nodes, DeviceSources& sources) {
  sources.cells = context.queue.Allocate<uint32_t>(sources.nodes.stride * CellsOf(nodes.fields));
  if (!sources.cells) return;
  const auto copy = [&](const Column& cells, Range rows, const DeviceLists<uint64_t>& wanted) {
    context.job.ForSlabs(cells, rows, [&](const portable::Slab& slab) {
      context.queue.ForEach(wanted.stride * portable::CopyCells::kLanes,
                            portable::CopyCells{sources.counts, wanted, sources.cells, slab});
    });
  };
  for (const NodeSegment& segment : nodes.segments)
    copy(segment[column::kCells], segment.nodes, sources.nodes);
  Range changes{.end = portable::FindVersions::kFirst};
  for (const NodeSegment& segment : nodes.segments) {
    changes = {changes.end, changes.end + segment.changes.keys.rows};
    copy(segment.changes.cells, changes, sources.versions);
  }
}

}  // namespace

void ReadInputsOnDevice(const TypedHopContext& context, NodeSetId set, DeviceSources& sources) {
  QueueNodeAges(context, set, sources);
  QueueNodeCells(context, context.job.graph.nodes(set), sources);
  sources.versions = {};
}

}  // namespace sluice

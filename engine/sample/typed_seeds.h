// The seeds of typed batches. Each call reads its columns once for all the batches.
#pragma once

#include <span>
#include <vector>

#include "engine/batch/batch.h"
#include "engine/batch/batch_spec.h"
#include "engine/sample/column_reads.h"
#include "engine/sample/new_row.h"

namespace sluice {

// New batches that have these indices, with their seeds, their first frontiers and their unknown
// seeds. Their hops are otherwise empty. `new_row` may be null.
std::vector<Batch> StartTypedBatches(Scanner& scanner, const Graph& graph, const BatchSpec& spec,
                                     const AppendedRow* new_row, std::span<const uint64_t> indices);

// Whether any two of the seeds are at different times.
bool HasSeveralTimes(const BatchSeeds& seeds);

// Calls take(batch)(row, time) with the time at which each row of nodes_of(batch) became known.
// Those are TimedNodes of a timed set, ascending. A node past the last gets `new_time`.
template <typename NodesOf, typename Take>
void GatherNodeTimes(Scanner& scanner, const NodeSet& set, Time new_time, size_t batches,
                     const NodesOf& nodes_of, const Take& take) {
  for (const NodeSegment& segment : set.segments) {
    GatherValues<Time>(scanner, segment[column::kTimes], batches, [&](size_t b) {
      const std::span<const TimedNode> nodes = nodes_of(b);
      return RowReads{
          ItemsWithin(nodes, segment.nodes, &TimedNode::node),
          [nodes, first = segment.nodes.begin](uint64_t i) { return nodes[i].node - first; },
          take(b)};
    });
  }
  for (size_t b = 0; b < batches; ++b) {
    const std::span<const TimedNode> nodes = nodes_of(b);
    for (size_t i = nodes.size(); i > 0 && nodes[i - 1].node == set.count; --i)
      take(b)(i - 1, new_time);
  }
}

}  // namespace sluice

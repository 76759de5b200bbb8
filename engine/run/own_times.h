// Some tasks label each row as it arrives, as one that finds fraud among orders does. Their models
// have only ever seen a node at its own time, so that is when they should be asked about it.
#pragma once

#include <cstdint>
#include <optional>

#include "storage/dataset/graph.h"
#include "storage/format/random_reader.h"

namespace sluice {

// Reads when the nodes of a timed set became known. Nodes that ascend cost one pass at most.
class NodeTimes {
 public:
  static uint64_t Footprint(const NodeSet& set);

  // `set` outlives the reader.
  NodeTimes(BufferManager& memory, const NodeSet& set) : memory_(memory), set_(set) {}

  Time Of(NodeId node);

 private:
  BufferManager& memory_;
  const NodeSet& set_;
  Range nodes_;  // The nodes of the segment that `times_` reads.
  std::optional<RandomReader> times_;
};

// Whether a node task's training examples are at their nodes' own times. It goes by a few hundred
// of them, evenly spaced.
bool LabelsAtOwnTimes(BufferManager& memory, const Graph& graph, const TaskTable& task);

}  // namespace sluice

#include "engine/run/own_times.h"

#include <algorithm>

#include "storage/scan/gather.h"

namespace sluice {

uint64_t NodeTimes::Footprint(const NodeSet& set) {
  return RandomReader::Footprint(set.count * sizeof(Time));
}

Time NodeTimes::Of(NodeId node) {
  if (!times_ || node < nodes_.begin || node >= nodes_.end) {
    const NodeSegment& segment = *std::ranges::find_if(
        set_.segments, [&](const NodeSegment& one) { return node < one.nodes.end; });
    nodes_ = segment.nodes;
    times_.emplace(memory_, segment[column::kTimes].file());
  }
  return times_->At<Time>(node - nodes_.begin);
}

bool LabelsAtOwnTimes(BufferManager& memory, const Graph& graph, const TaskTable& task) {
  constexpr uint64_t kMostProbes = 256;
  const NodeSet& set = graph.nodes(task.set);
  if (!task.info.timed || set.time_column.empty() || task.info.train == 0) return false;
  const BlockFile& file = task.split(Split::kTrain).file();
  RandomReader examples(memory, file);
  NodeTimes times(memory, set);
  const uint64_t probes = std::min(kMostProbes, task.info.train);
  for (uint64_t probe = 0; probe < probes; ++probe) {
    TimedNode example;
    examples.Read((ShareOf(task.info.train, probes, probe).end - 1) * task.example_bytes(),
                  std::as_writable_bytes(std::span(&example, 1)));
    if (example.node >= set.count) FailOutOfRange(file);
    if (example.time != times.Of(example.node)) return false;
  }
  return true;
}

}  // namespace sluice

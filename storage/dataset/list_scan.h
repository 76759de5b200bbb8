#pragma once

#include <string_view>

#include "storage/dataset/graph.h"
#include "storage/format/block_stream.h"
#include "storage/scan/gather.h"

namespace sluice {

// Calls visit(node, positions) for each node in order, with the positions of the edges into it.
// It reports progress as `stage`, and takes one stream of `buffer_bytes`.
template <typename Visit>
void ForEachList(const Resources& resources, const EdgeSet& edges, uint64_t buffer_bytes,
                 std::string_view stage, const Visit& visit) {
  constexpr uint64_t kNodesBetweenReports = 1 << 20;
  const auto offsets =
      StreamOf(resources.memory, edges.segments.front().offsets.file(), buffer_bytes);
  Range list;
  offsets->ReadValue(list.end);
  for (NodeId node = 0; node < edges.degrees.nodes; ++node) {
    if (node % kNodesBetweenReports == 0) {
      resources.monitor.CheckStop();
      resources.monitor.Report({stage, "nodes", node, edges.degrees.nodes});
    }
    list.begin = list.end;
    offsets->ReadValue(list.end);
    if (list.end < list.begin || list.end > edges.degrees.edges ||
        list.size() > edges.degrees.max) {
      FailOutOfRange(edges.segments.front().offsets.file());
    }
    visit(node, list);
  }
}

}  // namespace sluice

// The examples of one task of a typed graph.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "storage/base/arithmetic.h"
#include "storage/dataset/column.h"
#include "storage/dataset/time.h"

namespace sluice {

// A node at a time. It sees what was known at or before that time.
struct TimedNode {
  NodeId node = 0;
  Time time = kEndOfTime;

  auto operator<=>(const TimedNode&) const = default;
};

// The bytes that hold one label.
constexpr uint64_t LabelBytes(LabelKind kind, uint32_t classes) {
  if (kind == LabelKind::kMultiLabel) return CeilDiv(classes, 8);
  return kind == LabelKind::kReal ? classes * sizeof(float) : sizeof(int32_t);
}

struct TaskTable {
  const Column& split(Split which) const { return splits.at(static_cast<size_t>(which)); }
  // The bytes that follow an example's TimedNode: its label, or a link's destination.
  uint64_t label_bytes() const {
    return info.links ? sizeof(NodeId) : LabelBytes(info.label_kind, info.classes);
  }
  uint64_t example_bytes() const { return sizeof(TimedNode) + RoundUp(label_bytes(), 8); }

  TaskInfo info;
  uint32_t set = 0;  // The node set that it labels, or the edge set of its links.
  // The names of its classes, labels or real columns. Empty if class i is called i.
  std::vector<std::string> labels;
  TimeStyle time_style;
  // The examples of each Split, as rows of example_bytes() bytes, by time and then by node. Every
  // one has a label, and no two of a node task have the same node and time.
  std::array<Column, 3> splits;
  std::array<TimeSpan, 3> spans;  // The times of each split's examples.
};

}  // namespace sluice

// How lately and how often each node of the destinations' type has had links, at a time that only
// moves forwards.
//
// The clock counts the log's events, so the features mean the same in a busy month and in a quiet
// one, and in any unit of time. A count that halves every h events is kept as log2(count) + clock /
// h, which changes only when the node has an event.
#pragma once

#include <array>

#include "engine/events/curves.h"
#include "engine/events/event_log.h"

namespace sluice {

class Activity {
 public:
  // The curve of all the links that a node has received.
  static constexpr size_t kPopularityCurve = 4;

  static uint64_t Footprint(const LinkView& view);

  // `log` outlives this object.
  Activity(BufferManager& memory, const EventLog& log);

  // Takes in the events before `time`.
  void AdvanceTo(Time time);
  uint64_t clock() const { return clock_; }

  // Whether the node has had an event.
  bool Seen(uint32_t node) const { return nodes_[node].last >= 0; }

  Positions Of(uint32_t node) const {
    const Node& kept = nodes_[node];
    Positions positions;
    for (size_t c = 0; c < kCounts; ++c) positions[c] = OnCurve(kept.counts[c] - offsets_[c]);
    const auto idle = static_cast<float>(static_cast<double>(clock_) - kept.last);
    positions[kCounts] = kept.last < 0 ? 0 : OnCurve(kCurveSlopes - 1 - RoughLog2(idle));
    return positions;
  }

 private:
  static constexpr size_t kReceived =
      5;  // The counts of links received. Those of links sent follow.
  static constexpr size_t kCounts = kActivityCurves - 1;

  struct Node {
    std::array<double, kCounts> counts;
    double last;  // The clock before the time of the node's last event, or -1.
  };

  void Count(uint32_t node, size_t first, size_t end);
  void SetOffsets();

  EventCursor events_;
  bool counts_sent_;
  Array<Node> nodes_;
  uint64_t clock_ = 0;
  Time latest_ = kAlways;     // The time of the last event.
  uint64_t latest_from_ = 0;  // The clock before that time. Events of one time have no order.
  std::array<double, kCounts> offsets_{};  // What turns a kept count into a position.
};

}  // namespace sluice

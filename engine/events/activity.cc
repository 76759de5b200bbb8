#include "engine/events/activity.h"

#include <algorithm>
#include <cmath>

namespace sluice {
namespace {

// The halvings of each count for each event.
constexpr std::array kHalvings = {0x1p-7, 0x1p-11, 0x1p-15, 0x1p-19, 0.0, 0x1p-9, 0.0};
constexpr double kPositionOfOne = 8;  // Where a count of 1 is on its curve.

}  // namespace

uint64_t Activity::Footprint(const LinkView& view) {
  return ChargeFor<Node>(view.dst.count) + ByteStream::Footprint(EventCursor::kBufferBytes);
}

Activity::Activity(BufferManager& memory, const EventLog& log)
    : events_(memory, log),
      counts_sent_(log.has_incoming()),
      nodes_(memory.AllocateArray<Node>(log.view().dst.count, "links in time")) {
  static_assert(kHalvings.size() == kCounts && kHalvings[kPopularityCurve] == 0);
  Node idle{.last = -1};
  idle.counts.fill(-INFINITY);
  std::ranges::fill(nodes_, idle);
  SetOffsets();
}

void Activity::AdvanceTo(Time time) {
  while (const std::optional<Event> event = events_.NextBefore(time)) {
    if (event->time != latest_) latest_from_ = clock_;
    latest_ = event->time;
    Count(event->dst, 0, kReceived);
    if (counts_sent_) Count(event->src, kReceived, kCounts);
    ++clock_;
  }
  SetOffsets();
}

void Activity::Count(uint32_t node, size_t first, size_t end) {
  Node& kept = nodes_[node];
  kept.last = static_cast<double>(latest_from_);
  for (size_t c = first; c < end; ++c) {
    const double shift = kept.last * kHalvings[c];
    kept.counts[c] = std::log2(std::exp2(kept.counts[c] - shift) + 1) + shift;
  }
}

// Counts fade from the start of the latest time, or a day with many events would fade its own.
void Activity::SetOffsets() {
  for (size_t c = 0; c < kCounts; ++c)
    offsets_[c] = (static_cast<double>(latest_from_) * kHalvings[c]) - kPositionOfOne;
}

}  // namespace sluice

#include "storage/segments/repeat_filter.h"

#include <algorithm>

namespace sluice {
namespace {

constexpr uint64_t kHeldBytes = KiB(256);
constexpr uint64_t kStoredListWindow = KiB(16);

uint64_t MostHeld(const EdgeSet& set) {
  return set.segments.empty() ? 1 : CeilDiv(kHeldBytes, 16 + CellBytesOf(set.fields));
}

}  // namespace

uint64_t RepeatFilter::Footprint(const EdgeSet& set) {
  return ChargeFor<Held>(MostHeld(set)) +
         BufferManager::Charge(MostHeld(set) * CellBytesOf(set.fields)) +
         (set.segments.size() * ListFinder::Footprint(kStoredListWindow));
}

RepeatFilter::RepeatFilter(BufferManager& memory, const EdgeSet& set, const Repeats& repeats,
                           ListWriter& out)
    : repeats_(repeats),
      out_(out),
      timed_(set.timed),
      weighted_(set.weighted),
      cell_bytes_(CellBytesOf(set.fields)),
      held_(memory.AllocateArray<Held>(MostHeld(set), "a list of edges")),
      cells_(memory.Allocate(held_.size() * cell_bytes_, "a list of edges")) {
  for (const EdgeSegment& segment : set.segments)
    finders_.emplace_back(memory, segment, kStoredListWindow);
}

void RepeatFilter::Add(const TypedEdge& edge) {
  const bool same_group = size_ > 0 && edge.dst == dst_ && edge.time == time_;
  if (same_group && edge.src == held_[size_ - 1].src) {
    float& weight = held_[size_ - 1].weight;
    if (weighted_ && repeats_.combine) weight = repeats_.combine(edge, weight);
    return;
  }
  if (!same_group || size_ == held_.size()) Flush();
  dst_ = edge.dst;
  time_ = edge.time;
  std::ranges::copy(edge.cells, cells_.data() + (size_ * cell_bytes_));
  held_[size_++] = {.src = edge.src, .weight = edge.weight, .stored = false};
}

TypedEdge RepeatFilter::EdgeOf(size_t index) const {
  return {dst_, time_, held_[index].src, held_[index].weight,
          cells_.span().subspan(index * cell_bytes_, cell_bytes_)};
}

// The sources of a merged segment need not ascend, so each is sought among those that are held.
void RepeatFilter::MarkStored(ListFinder& finder) {
  const TimeSpan span = finder.segment().span;
  if (timed_ && (time_ < span.first || time_ > span.last)) return;
  const std::span<Held> held = held_.span().first(size_);
  const Range stored = finder.EdgesAt(finder.ListOf(dst_), time_);
  for (uint64_t position = stored.begin; position < stored.end; ++position) {
    const NodeId src = finder.SourceAt(position);
    const auto found = std::ranges::lower_bound(held, src, {}, &Held::src);
    if (found == held.end() || found->src != src || found->stored) continue;
    found->stored = true;
    if (weighted_ && repeats_.already_stored)
      repeats_.already_stored(EdgeOf(found - held.begin()), finder.WeightAt(position));
  }
}

void RepeatFilter::Flush() {
  if (size_ == 0) return;
  for (ListFinder& finder : finders_) MarkStored(finder);
  for (size_t i = 0; i < size_; ++i) {
    if (!held_[i].stored) out_.Add(EdgeOf(i));
  }
  size_ = 0;
}

}  // namespace sluice

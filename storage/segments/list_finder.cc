#include "storage/segments/list_finder.h"

#include "storage/base/search.h"
#include "storage/scan/gather.h"

namespace sluice {

uint64_t ListFinder::Footprint(uint64_t window_bytes) {
  return 5 * RandomReader::Footprint(UINT64_MAX, window_bytes);
}

ListFinder::ListFinder(BufferManager& memory, const EdgeSegment& segment, uint64_t window_bytes)
    : segment_(segment),
      offsets_(memory, segment.offsets.file(), window_bytes),
      neighbours_(memory, segment.neighbours.file(), window_bytes) {
  const auto open = [&](std::optional<RandomReader>& reader, const Column& values) {
    if (values.readable()) reader.emplace(memory, values.file(), window_bytes);
  };
  open(destinations_, segment.destinations);
  open(times_, segment[column::kTimes]);
  open(weights_, segment[column::kWeights]);
}

Range ListFinder::ListOf(NodeId dst) {
  uint64_t list = dst - segment_.covers.begin;
  if (list >= segment_.covers.size()) return {};
  if (destinations_) {
    const Column& listed = segment_.destinations;
    RandomReader& reader = *destinations_;
    const auto node_of = [&](uint64_t i) { return reader.IdAt(i, listed.element_bytes()); };
    list = list_ = Gallop({list_, listed.rows}, [&](uint64_t i) { return node_of(i) < dst; });
    if (list == listed.rows || node_of(list) != dst) return {};
  }
  const auto edges = Range{offsets_.At<uint64_t>(list), offsets_.At<uint64_t>(list + 1)};
  if (edges.begin > edges.end || edges.end > segment_.neighbours.rows)
    FailOutOfRange(segment_.offsets.file());
  return edges;
}

Range ListFinder::EdgesAt(Range list, Time time) {
  if (!times_) return list;
  const uint64_t begin = Bisect(list, [&](uint64_t i) { return TimeAt(i) < time; });
  return {begin, Gallop({begin, list.end}, [&](uint64_t i) { return TimeAt(i) == time; })};
}

}  // namespace sluice

#include "storage/segments/merge.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <optional>
#include <tuple>

#include "storage/ids/id_order.h"
#include "storage/segments/edge_writer.h"
#include "storage/segments/list_finder.h"
#include "storage/segments/list_writer.h"
#include "storage/segments/merge_nodes.h"

namespace sluice {
namespace {

constexpr uint64_t kEdgesBetweenStops = 1 << 16;
// Late edges cut the tail off a segment that has more than this many times the edges of those
// after it.
constexpr uint64_t kLargeSegmentRatio = 4;

// The first segment to merge, so that of those before `end` only `most` are left. The merge takes
// the newest, and each older one that is no larger than all that it has taken. So sizes fall
// steeply with age, and a row is rewritten only when what it is in at least doubles.
template <typename Segment, typename SizeOf>
size_t FirstOfTier(const std::vector<Segment>& segments, size_t end, size_t most,
                   const SizeOf& size_of) {
  size_t first = end;
  for (uint64_t taken = 0; first > 0 && (first >= most || size_of(segments[first - 1]) <= taken);)
    taken += size_of(segments[--first]);
  return first;
}

uint64_t RowsOfNodeSegment(const NodeSegment& segment) {
  return segment.nodes.size() + segment.changes.keys.rows;
}
uint64_t RowsOfEdgeSegment(const EdgeSegment& segment) { return segment.neighbours.rows; }

uint64_t EdgeMergeBytes(const EdgeSet& set, uint64_t segments, uint64_t buffer_bytes) {
  return (segments * EdgeCursor::Footprint(set, buffer_bytes)) +
         (2 * ListWriter::Footprint(set, buffer_bytes));
}

uint64_t MergeBufferBytes(const Draft& draft, const EdgeSet& set, uint64_t segments) {
  uint64_t bytes = MiB(2);
  while (bytes > kLeastStreamBuffer &&
         EdgeMergeBytes(set, segments, bytes) > draft.resources().memory.available())
    bytes /= 2;
  return bytes;
}

// Replaces some dense or sparse segments with one that has their edges before `cut`, and one that
// has the rest. Either may be left out for lack of edges.
void MergeLists(Draft& draft, EdgeSet& set, Range merged, Time cut) {
  const Resources& resources = draft.resources();
  const uint64_t buffer_bytes = MergeBufferBytes(draft, set, merged.size());
  std::deque<EdgeCursor> cursors;
  std::vector<EdgeCursor*> open;
  uint64_t edges = 0;
  for (size_t i = merged.begin; i < merged.end; ++i) {
    edges += RowsOfEdgeSegment(set.segments[i]);
    if (cursors.emplace_back(resources.memory, set.segments[i], buffer_bytes).Next())
      open.push_back(&cursors.back());
  }
  std::optional<ListWriter> head;
  if (cut != kAlways) head.emplace(draft, set, buffer_bytes);
  ListWriter tail(draft, set, buffer_bytes);
  const auto key = [](const EdgeCursor* one) {
    return std::pair(one->edge().dst, one->edge().time);
  };
  for (uint64_t done = 0; !open.empty(); ++done) {
    if (done % kEdgesBetweenStops == 0) {
      resources.monitor.CheckStop();
      resources.monitor.Report({"merging segments", "edges", done, edges});
    }
    // Of equal keys this is the first, so edges of one time keep the order of their segments.
    const auto least = std::ranges::min_element(open, {}, key);
    const TypedEdge& edge = (*least)->edge();
    (head && edge.time < cut ? *head : tail).Add(edge);
    if (!(*least)->Next()) open.erase(least);
  }
  cursors.clear();

  std::vector<EdgeSegment>& segments = set.segments;
  auto place = segments.erase(segments.begin() + static_cast<ptrdiff_t>(merged.begin),
                              segments.begin() + static_cast<ptrdiff_t>(merged.end));
  for (ListWriter* writer : {&tail, head ? &*head : nullptr}) {
    std::optional<EdgeSegment> segment = writer != nullptr ? writer->Finish() : std::nullopt;
    if (!segment) continue;
    place = segments.insert(place, *std::move(segment));
    if (writer->degrees().edges == set.degrees.edges) set.degrees = writer->degrees();
  }
}

void MergeSingles(Draft& draft, EdgeSetId id, size_t first) {
  EdgeSet& set = draft.sets().edges[id];
  const uint64_t buffer_bytes = MergeBufferBytes(draft, set, 1);
  SingleSegmentWriter writer(draft, id, buffer_bytes);
  for (const EdgeSegment& segment : std::span(set.segments).subspan(first)) {
    for (EdgeCursor cursor(draft.resources().memory, segment, buffer_bytes); cursor.Next();) {
      if (cursor.position() % kEdgesBetweenStops == 0) draft.resources().monitor.CheckStop();
      writer.Add(cursor.edge().dst, cursor.edge().time, cursor.edge().src);
      --set.degrees.edges;
    }
  }
  set.segments.resize(first);
  writer.Finish();
}

// How the edges of one segment reach back into those before it.
struct Overlap {
  size_t first;   // The first segment in which some list ends after the late one's begins.
  Time earliest;  // The time of the earliest edge that does so.
};

std::optional<Overlap> FindOverlap(const Draft& draft, const EdgeSet& set, size_t late) {
  BufferManager& memory = draft.resources().memory;
  const uint64_t buffer_bytes = MergeBufferBytes(draft, set, late + 1);
  const EdgeSegment& newest = set.segments[late];
  std::deque<ListFinder> finders;
  for (const EdgeSegment& segment : std::span(set.segments).first(late)) {
    if (segment.span.last > newest.span.first)
      finders.emplace_back(memory, segment, std::min(buffer_bytes / 4, RandomReader::kUsualWindow));
  }
  if (finders.empty()) return std::nullopt;
  Overlap overlap{late, kEndOfTime};
  NodeId dst = kNoNode;
  for (EdgeCursor cursor(memory, newest, buffer_bytes); cursor.Next();) {
    if (cursor.position() % kEdgesBetweenStops == 0) draft.resources().monitor.CheckStop();
    if (cursor.edge().dst == dst) continue;
    dst = cursor.edge().dst;
    const Time time = cursor.edge().time;
    for (ListFinder& finder : finders) {
      if (finder.segment().span.last <= time) continue;
      const Range list = finder.ListOf(dst);
      if (list.size() == 0 || finder.TimeAt(list.end - 1) <= time) continue;
      overlap = {std::min<size_t>(overlap.first, &finder.segment() - set.segments.data()),
                 std::min(overlap.earliest, time)};
    }
  }
  return overlap.first < late ? std::optional(overlap) : std::nullopt;
}

// Where to cut the tail off a large segment, so that it also takes edges that come twice as late as
// these. kAlways is no cut.
Time TailStart(const EdgeSet& set, const Overlap& overlap, size_t late) {
  const EdgeSegment& large = set.segments[overlap.first];
  uint64_t others = 0;
  for (size_t i = overlap.first + 1; i <= late; ++i) others += RowsOfEdgeSegment(set.segments[i]);
  const __int128_t cut = (2 * __int128_t{overlap.earliest}) - large.span.last;
  const bool worth =
      RowsOfEdgeSegment(large) > kLargeSegmentRatio * others && cut > large.span.first;
  return worth ? static_cast<Time>(cut) : kAlways;
}

// Returns whether any edges were late.
bool MergeOverlaps(Draft& draft, EdgeSet& set) {
  bool merged = false;
  for (size_t late = 1; set.timed && late < set.segments.size(); ++late) {
    if (!draft.Wrote(set.segments[late].neighbours)) continue;
    const std::optional<Overlap> overlap = FindOverlap(draft, set, late);
    if (!overlap) continue;
    const size_t after = set.segments.size() - late;
    MergeLists(draft, set, {overlap->first, late + 1}, TailStart(set, *overlap, late));
    late = set.segments.size() - after;
    merged = true;
  }
  return merged;
}

void MergeEdgeSet(Draft& draft, EdgeSetId id) {
  EdgeSet& set = draft.sets().edges[id];
  const std::vector<EdgeSegment>& segments = set.segments;
  if (!set.key_column.empty()) {
    if (segments.size() > kMostRowSegments)
      MergeSingles(draft, id,
                   FirstOfTier(segments, segments.size(), kMostRowSegments, RowsOfEdgeSegment));
    return;
  }
  // A tail that late edges have reached is likely to be rewritten again, so it stays small.
  const size_t spared = MergeOverlaps(draft, set) ? 1 : 0;
  if (segments.size() <= kMostListSegments) return;
  const size_t end = segments.size() - spared;
  const size_t first = FirstOfTier(segments, end, kMostListSegments - spared, RowsOfEdgeSegment);
  MergeLists(draft, set, {first, end}, kAlways);
}

}  // namespace

// Each set is taken to be about to gain a segment.
uint64_t LeastMergeMemory(const TypedSets& sets) {
  uint64_t bytes = 0;
  for (const NodeSet& set : sets.nodes) {
    if (set.segments.size() + 2 > kMostRowSegments)
      bytes = std::max(bytes, LeastNodeMergeMemory(set.segments.size() + 2));
  }
  for (const EdgeSet& set : sets.edges) {
    const uint64_t segments = set.key_column.empty() ? set.segments.size() + 1 : 1;
    bytes = std::max(bytes, EdgeMergeBytes(set, segments, kLeastStreamBuffer));
  }
  return bytes;
}

void MergeSegments(Draft& draft) {
  for (NodeSet& set : draft.sets().nodes) {
    const size_t count = set.segments.size();
    if (count > kMostRowSegments)
      MergeNodeSegments(draft, set,
                        FirstOfTier(set.segments, count, kMostRowSegments, RowsOfNodeSegment));
  }
  for (EdgeSetId id = 0; id < draft.sets().edges.size(); ++id) MergeEdgeSet(draft, id);
}

}  // namespace sluice

#include "storage/segments/merge.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <functional>
#include <optional>
#include <vector>

#include "storage/dataset/typed_manifest.h"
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
// A set with no more segments than these is left as it is.
constexpr size_t kUsualListSegments = 3;
constexpr size_t kUsualRowSegments = 4;
// A merge takes in an older segment if that is at most this many times as large as all the newer
// ones. So sizes fall steeply with age, and a row is rewritten a logarithmic number of times.
constexpr uint64_t kOlderSegmentRatio = 2;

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

uint64_t BytesOfColumns(const ColumnMap& columns, std::initializer_list<Column> others) {
  uint64_t bytes = 0;
  for (const auto& [name, values] : columns) bytes += values.bytes();
  for (const Column& values : others) bytes += values.bytes();
  return bytes;
}

uint64_t BytesOfSegment(const NodeSegment& one) {
  return BytesOfColumns(one.columns, {one.ids.text, one.ids.offsets, one.ids.ordinals,
                                      one.ids.nodes, one.changes.keys, one.changes.cells});
}

uint64_t BytesOfSegment(const EdgeSegment& one) {
  return BytesOfColumns(one.columns, {one.destinations, one.offsets, one.neighbours, one.fences});
}

// The disk space of the nodes and edges that the draft has written.
uint64_t WrittenBytes(const Draft& draft) {
  TypedSets sets{.nodes = draft.sets().nodes, .edges = draft.sets().edges};
  uint64_t bytes = 0;
  ForEachFile(sets, [&](const std::string&, const Column& values) {
    if (draft.Wrote(values)) bytes += BlockFile::BytesOnDisk(values.bytes());
  });
  return bytes;
}

// A set that has more segments than usual.
struct CrowdedSet {
  std::vector<uint64_t> bytes;  // The size of each segment that may be merged, oldest first.
  size_t most = 0;              // The most that may be left of those.
  std::function<void(size_t first)> merge;  // Merges those from `first` on.
};

template <typename Segment>
std::vector<uint64_t> BytesOfEach(const std::vector<Segment>& segments, size_t count) {
  std::vector<uint64_t> bytes(count);
  for (size_t i = 0; i < count; ++i) bytes[i] = BytesOfSegment(segments[i]);
  return bytes;
}

// Merges as many of the newest segments as the allowance pays for, or as it must.
void MergeNewest(const CrowdedSet& set, uint64_t& allowance) {
  const bool forced = set.bytes.size() > set.most;
  size_t first = set.bytes.size() - 1;
  uint64_t taken = set.bytes[first];
  for (; first > 0; taken += set.bytes[--first]) {
    const uint64_t older = set.bytes[first - 1];
    const bool fits = older <= kOlderSegmentRatio * taken && (forced || taken + older <= allowance);
    if (first < set.most && !fits) break;
  }
  if (first + 1 == set.bytes.size()) return;
  set.merge(first);
  allowance -= std::min(allowance, taken);
}

}  // namespace

// A node set is taken to be about to gain two segments, and an edge set one.
uint64_t LeastMergeMemory(const TypedSets& sets) {
  uint64_t bytes = 0;
  for (const NodeSet& set : sets.nodes) {
    if (set.segments.size() + 2 > kUsualRowSegments)
      bytes = std::max(bytes, LeastNodeMergeMemory(set.segments.size() + 2));
  }
  for (const EdgeSet& set : sets.edges) {
    const uint64_t segments = set.key_column.empty() ? set.segments.size() + 1 : 1;
    bytes = std::max(bytes, EdgeMergeBytes(set, segments, kLeastStreamBuffer));
  }
  return bytes;
}

void MergeSegments(Draft& draft) {
  const uint64_t added = WrittenBytes(draft);
  std::vector<CrowdedSet> crowded;
  for (EdgeSetId id = 0; id < draft.sets().edges.size(); ++id) {
    EdgeSet& set = draft.sets().edges[id];
    if (!set.key_column.empty()) {
      if (set.segments.size() <= kUsualRowSegments) continue;
      crowded.push_back({BytesOfEach(set.segments, set.segments.size()), kMostRowSegments,
                         [&draft, id](size_t first) { MergeSingles(draft, id, first); }});
      continue;
    }
    // A tail that late edges have reached is likely to be rewritten again, so it stays small.
    const size_t spared = MergeOverlaps(draft, set) ? 1 : 0;
    if (set.segments.size() <= kUsualListSegments) continue;
    const size_t end = set.segments.size() - spared;
    crowded.push_back(
        {BytesOfEach(set.segments, end), kMostListSegments - spared,
         [&draft, &set, end](size_t first) { MergeLists(draft, set, {first, end}, kAlways); }});
  }
  for (NodeSet& set : draft.sets().nodes) {
    if (set.segments.size() <= kUsualRowSegments) continue;
    crowded.push_back({BytesOfEach(set.segments, set.segments.size()), kMostRowSegments,
                       [&draft, &set](size_t first) { MergeNodeSegments(draft, set, first); }});
  }
  // The sets that are nearest to their limits go first.
  std::ranges::stable_sort(crowded, [](const CrowdedSet& a, const CrowdedSet& b) {
    return a.bytes.size() * b.most > b.bytes.size() * a.most;
  });
  uint64_t allowance = (kMergeAllowance + 1) * added;
  allowance -= std::min(allowance, WrittenBytes(draft));
  for (const CrowdedSet& set : crowded) MergeNewest(set, allowance);
}

}  // namespace sluice

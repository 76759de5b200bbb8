#include "storage/segments/edge_writer.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/segments/list_writer.h"
#include "storage/segments/repeat_filter.h"
#include "storage/sort/float_order.h"

namespace sluice {
namespace {

// A sorter has room for this many edges, whatever the hint, so that a wrong one makes few runs.
constexpr uint64_t kLeastEdgesInRun = 1 << 15;
constexpr uint64_t kEdgesBetweenReports = 1 << 18;

// A record's payload is the edge's weight, if it has one, and then its cells.
size_t WeightBytesOf(const EdgeSet& set) { return set.weighted ? sizeof(float) : 0; }
size_t PayloadBytesOf(const EdgeSet& set) { return WeightBytesOf(set) + CellBytesOf(set.fields); }

uint64_t ListBufferBytes(uint64_t memory) {
  return std::clamp(std::bit_floor(memory / 128), kLeastStreamBuffer, MiB(4));
}

uint64_t BytesBesideSorter(const EdgeSet& set, uint64_t memory) {
  return ListWriter::Footprint(set, ListBufferBytes(memory)) + RepeatFilter::Footprint(set);
}

void AddSegment(TypedSets& sets, EdgeSet& set, EdgeSegment segment, const Degrees& own) {
  Degrees& degrees = set.degrees;
  if (degrees.edges + own.edges > kMaxEdges)
    Fail(ErrorKind::kInput, "the type {} has more edges than the limit of 2^48", set.name);
  degrees = set.segments.empty() ? own
                                 : Degrees{own.nodes, degrees.edges + own.edges,
                                           segment.single() ? 1 : degrees.max + own.max};
  sets.latest_time = std::max(sets.latest_time, segment.span.last);
  set.segments.push_back(std::move(segment));
}

}  // namespace

uint64_t EdgeSegmentWriter::LeastMemory(const EdgeSet& set) {
  return RecordSorter::LeastMemory(PayloadBytesOf(set)) + BytesBesideSorter(set, 0);
}

// Node numbers that are too wide to pack are left out: they take more than 2^32 nodes.
uint64_t EdgeSegmentWriter::ScratchBytes(const EdgeSet& set, uint64_t edges, uint64_t memory) {
  const uint64_t sorter = memory - BytesBesideSorter(set, memory);
  if (PayloadBytesOf(set) == 0)
    return SortScratchBytes(edges * (set.timed ? sizeof(WideKey) : sizeof(uint64_t)), sorter);
  // A run of records shares the memory with its keys.
  const uint64_t bytes = edges * (sizeof(RecordKey) + PayloadBytesOf(set));
  return SortScratchBytes(bytes, std::max(sorter / 2, kLeastSortMemory));
}

EdgeSegmentWriter::EdgeSegmentWriter(Draft& draft, EdgeSetId set, uint64_t memory,
                                     uint64_t most_edges, Repeats repeats)
    : draft_(draft),
      set_(draft.sets().edges.at(set)),
      memory_(memory),
      repeats_(std::move(repeats)),
      src_bits_(std::bit_width(draft.sets().nodes.at(set_.src).count)) {
  const uint64_t for_sorter = memory - BytesBesideSorter(set_, memory);
  const uint64_t edges = std::clamp(most_edges, kLeastEdgesInRun, kMaxEdges);
  const int dst_bits = std::bit_width(draft.sets().nodes.at(set_.dst).count);
  if (PayloadBytesOf(set_) > 0 || src_bits_ + dst_bits > 64) {
    records_.emplace(draft.resources(), for_sorter, PayloadBytesOf(set_), edges);
  } else if (set_.timed) {
    timed_ends_.emplace(draft.resources(), for_sorter, edges);
  } else {
    ends_.emplace(draft.resources(), for_sorter, edges);
  }
}

void EdgeSegmentWriter::Add(const TypedEdge& edge) {
  ++added_;
  if (ends_) {
    ends_->Add((edge.dst << src_bits_) | edge.src);
  } else if (timed_ends_) {
    timed_ends_->Add((((WideKey{edge.dst} << 64) | OrderedInteger(edge.time)) << src_bits_) |
                     edge.src);
  } else if (records_) {
    const std::span<std::byte> payload =
        records_->Add({edge.dst, OrderedInteger(set_.timed ? edge.time : kAlways), edge.src});
    const uint32_t weight = OrderedBits(edge.weight);
    if (set_.weighted) std::memcpy(payload.data(), &weight, sizeof weight);
    const std::span<std::byte> cells = payload.subspan(WeightBytesOf(set_));
    std::ranges::copy(edge.cells.first(cells.size()), cells.begin());
  }
}

template <typename Sink>
void EdgeSegmentWriter::Drain(const Sink& sink) {
  const uint64_t src_mask = (uint64_t{1} << src_bits_) - 1;
  uint64_t done = 0;
  const auto report = [&](uint64_t more) {
    draft_.resources().monitor.Report({"writing edges", "edges", done += more, added_});
  };
  if (ends_) {
    ends_->Finish([&](std::span<const uint64_t> keys) {
      for (const uint64_t key : keys) sink({.dst = key >> src_bits_, .src = key & src_mask});
      report(keys.size());
    });
  } else if (timed_ends_) {
    timed_ends_->Finish([&](std::span<const WideKey> keys) {
      for (const WideKey key : keys) {
        const WideKey rest = key >> src_bits_;
        sink({.dst = static_cast<uint64_t>(rest >> 64),
              .time = IntegerOfOrdered(static_cast<uint64_t>(rest)),
              .src = static_cast<uint64_t>(key) & src_mask});
      }
      report(keys.size());
    });
  } else if (records_) {
    records_->Finish([&](const RecordKey& key, std::span<const std::byte> payload) {
      uint32_t weight = OrderedBits(1);
      if (set_.weighted) std::memcpy(&weight, payload.data(), sizeof weight);
      sink({key[0], IntegerOfOrdered(key[1]), key[2], FloatOfOrdered(weight),
            payload.subspan(WeightBytesOf(set_))});
      if (++done % kEdgesBetweenReports == 0) report(0);
    });
  }
}

uint64_t EdgeSegmentWriter::Finish() {
  if (added_ == 0) return 0;
  ListWriter lists(draft_, set_, ListBufferBytes(memory_));
  if (repeats_.keep) {
    Drain([&](const TypedEdge& edge) { lists.Add(edge); });
  } else {
    RepeatFilter filter(draft_.resources().memory, set_, repeats_, lists);
    Drain([&](const TypedEdge& edge) { filter.Add(edge); });
    filter.Flush();
  }
  if (std::optional<EdgeSegment> segment = lists.Finish())
    AddSegment(draft_.sets(), set_, *std::move(segment), lists.degrees());
  return added_ - lists.degrees().edges;
}

// The number whose bits are all set is no node's.
SingleSegmentWriter::SingleSegmentWriter(Draft& draft, EdgeSetId set, uint64_t buffer_bytes)
    : draft_(draft),
      set_(set),
      neighbours_(
          draft,
          UnsignedOf(IdBytesFor(draft.sets().nodes.at(draft.sets().edges.at(set).src).count + 1)),
          1, buffer_bytes) {
  if (draft.sets().edges[set].timed) times_.emplace(draft, ElementType::kInt64, 1, buffer_bytes);
}

void SingleSegmentWriter::Add(NodeId dst, Time time, NodeId src) {
  Range& covers = segment_.covers;
  if (edges_++ == 0) covers = {dst, dst};
  for (; covers.end <= dst; ++covers.end) {
    neighbours_.AppendNode(covers.end == dst ? src : UINT64_MAX);
    if (times_) times_->AppendValue(covers.end == dst ? time : kEndOfTime);
  }
  TimeSpan& span = segment_.span;
  if (times_) span = {std::min(span.first, time), std::max(span.last, time)};
}

void SingleSegmentWriter::Finish() {
  if (edges_ == 0) return;
  TypedSets& sets = draft_.sets();
  EdgeSet& set = sets.edges.at(set_);
  segment_.neighbours = neighbours_.Close();
  if (times_) segment_.columns.emplace(column::kTimes, times_->Close());
  const uint64_t nodes = sets.nodes.at(set.dst).count;
  AddSegment(sets, set, std::move(segment_), {nodes, edges_, 1, {nodes - edges_, edges_}});
}

}  // namespace sluice

#include "storage/verify/typed_checks.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <tuple>

#include "storage/base/fail.h"
#include "storage/ids/id_order.h"
#include "storage/ids/stored_ids.h"

namespace sluice {
namespace {

constexpr uint64_t kIdsBetweenStops = 1 << 16;
constexpr std::string_view kLeadsOutside = "it leads outside the graph";
constexpr std::string_view kTooLate = "a time is later than the manifest's latest";
constexpr std::string_view kOutsideSpan = "a time is outside the manifest's span";

bool IsWithin(Time time, const TimeSpan& span) { return time >= span.first && time <= span.last; }

// The segments of a set whose lists are walked side by side. Single ones share no destination.
size_t SegmentsAtOnce(const EdgeSet& set) {
  return set.key_column.empty() ? set.segments.size() : 1;
}

uint64_t ListWalkBytes(const EdgeSet& set, uint64_t buffer_bytes) {
  return SegmentsAtOnce(set) *
         (EdgeCursor::Footprint(set, buffer_bytes) + ByteStream::Footprint(kBlockBytes));
}

// Walks one segment's edges, and checks what can be told from each alone.
class CheckedEdges {
 public:
  CheckedEdges(BufferManager& memory, const EdgeSegment& segment, uint64_t sources,
               uint64_t buffer_bytes)
      : segment_(segment),
        times_(segment[column::kTimes]),
        sources_(sources),
        cursor_(memory, segment, buffer_bytes),
        fences_(StreamOfColumn(memory, segment.fences, kBlockBytes)) {
    Advance();
  }

  NodeId dst() const { return done_ ? kNoNode : cursor_.edge().dst; }

  // Passes over the list of `node`, and returns its length. `latest` is the time that the node's
  // edges have reached.
  uint64_t PassList(NodeId node, Time& latest, ColumnChecker& checker) {
    uint64_t edges = 0;
    for (; dst() == node; Advance(), ++edges) {
      const TypedEdge& edge = cursor_.edge();
      ExpectSound(edge.time >= std::exchange(latest, edge.time), times_, "a list descends in time",
                  cursor_.position());
      checker.Advance(segment_.neighbours.row_bytes() + times_.row_bytes() + edge.cells.size());
    }
    return edges;
  }

 private:
  void Advance() {
    done_ = !cursor_.Next();
    if (done_) return;
    const TypedEdge& edge = cursor_.edge();
    const uint64_t position = cursor_.position();
    ExpectSound(edge.src < sources_, segment_.neighbours, kLeadsOutside, position);
    ExpectSound(!times_.readable() || IsWithin(edge.time, segment_.span), times_, kOutsideSpan,
                position);
    if (!fences_ || position % kTimesPerFence != 0) return;
    Time fence = 0;
    fences_->ReadValue(fence);
    ExpectSound(fence == edge.time, segment_.fences, "it does not match the times",
                position / kTimesPerFence);
  }

  const EdgeSegment& segment_;
  const Column& times_;
  uint64_t sources_;
  EdgeCursor cursor_;
  std::unique_ptr<ByteStream> fences_;
  bool done_ = false;
};

class TypedChecks {
 public:
  TypedChecks(const Resources& resources, const Graph& graph, ColumnChecker& checker)
      : resources_(resources), memory_(resources.memory), graph_(graph), checker_(checker) {}

  void Run() {
    for (const NodeSet& set : graph_.node_sets()) {
      for (const NodeSegment& segment : set.segments) {
        checker_.CheckIds(segment.ids);
        CheckTimes(segment[column::kTimes]);
        CheckChanges(segment);
      }
      if (set.segments.size() > 1) CheckIdsDiffer(set);
    }
    for (const EdgeSet& set : graph_.edge_sets()) CheckEdges(set);
    for (const TaskTable& task : graph_.tasks()) {
      for (size_t i = 0; i < task.splits.size(); ++i)
        CheckExamples(task, task.splits.at(i), task.spans.at(i));
    }
  }

 private:
  TimedNode NextTimedNode(ByteStream& stream) {
    return {checker_.Next(stream, sizeof(NodeId)), NextTime(stream)};
  }
  Time NextTime(ByteStream& stream) {
    return static_cast<Time>(checker_.Next(stream, sizeof(Time)));
  }

  void CheckTimes(const Column& times) {
    const auto stream = checker_.Open(times);
    for (uint64_t row = 0; row < times.rows; ++row)
      ExpectSound(NextTime(*stream) <= graph_.latest_time(), times, kTooLate, row);
  }

  void CheckChanges(const NodeSegment& segment) {
    const Column& keys = segment.changes.keys;
    const auto stream = checker_.Open(keys);
    TimedNode last;
    for (uint64_t row = 0; row < keys.rows; ++row) {
      const TimedNode key = NextTimedNode(*stream);
      ExpectSound(key.node < segment.nodes.end, keys, kLeadsOutside, row);
      ExpectSound(key.time <= graph_.latest_time(), keys, kTooLate, row);
      ExpectSound(row == 0 || last < key, keys, "it does not ascend", row);
      last = key;
    }
  }

  void CheckIdsDiffer(const NodeSet& set) {
    const auto is_numbered = [](const NodeSegment& one) {
      return one.ids.kind == IdKind::kRow && one.ids.first == one.nodes.begin;
    };
    if (std::ranges::all_of(set.segments, is_numbered)) return;
    struct Walk {
      IdCursor cursor;
      Range left;  // The ordinals from that of `id` on.
      std::string_view id;
    };
    std::deque<Walk> walks;
    for (const NodeSegment& segment : set.segments) {
      if (segment.ids.count == 0) continue;
      walks.push_back({IdCursor(memory_, segment.ids), {0, segment.ids.count}, {}});
      walks.back().id = walks.back().cursor.IdOf(0);
    }
    const auto less = [](const Walk& a, const Walk& b) {
      return a.left.size() > 0 && (b.left.size() == 0 || IdLess(a.id, b.id));
    };
    std::string last;
    for (uint64_t done = 0; done < set.count; ++done) {
      Walk& least = *std::ranges::min_element(walks, less);
      if (least.id == last) FailSet(set.name, "two of its nodes have one id");
      last = least.id;
      if (++least.left.begin < least.left.end) least.id = least.cursor.IdOf(least.left.begin);
      if (done % kIdsBetweenStops == 0) resources_.monitor.CheckStop();
    }
  }

  void CheckEdges(const EdgeSet& set) {
    Degrees found{.nodes = set.degrees.nodes, .histogram = std::vector<uint64_t>(65)};
    found.histogram[0] = found.nodes;
    for (size_t first = 0; first < set.segments.size(); first += SegmentsAtOnce(set))
      CheckLists(set, std::span(set.segments).subspan(first, SegmentsAtOnce(set)), found);
    std::vector<uint64_t> stated = set.degrees.histogram;
    if (!stated.empty()) stated.resize(found.histogram.size());
    const bool agree = stated.empty() ? found.max <= set.degrees.max
                                      : found.max == set.degrees.max && stated == found.histogram;
    if (!agree || found.edges != set.degrees.edges)
      FailSet(set.name, "its degrees are not those of the manifest");
  }

  void CheckLists(const EdgeSet& set, std::span<const EdgeSegment> segments, Degrees& found) {
    uint64_t buffer_bytes = MiB(1);
    while (buffer_bytes > kLeastStreamBuffer &&
           ListWalkBytes(set, buffer_bytes) > memory_.available())
      buffer_bytes /= 2;
    std::deque<CheckedEdges> walks;
    for (const EdgeSegment& segment : segments) {
      ExpectSound(segment.span.last <= graph_.latest_time(), segment[column::kTimes], kTooLate, 0);
      walks.emplace_back(memory_, segment, graph_.nodes(set.src).count, buffer_bytes);
      for (const Column* values :
           {&segment.destinations, &segment.offsets, &segment.neighbours, &segment.fences}) {
        checker_.Claim(*values);
      }
      for (const auto& [name, values] : segment.columns) checker_.Claim(values);
    }
    for (;;) {
      const NodeId node = std::ranges::min_element(walks, {}, &CheckedEdges::dst)->dst();
      if (node == kNoNode) return;
      Time latest = kAlways;
      uint64_t degree = 0;
      for (CheckedEdges& walk : walks) degree += walk.PassList(node, latest, checker_);
      found.edges += degree;
      found.max = std::max(found.max, degree);
      --found.histogram[0];
      ++found.histogram[std::bit_width(degree)];
    }
  }

  void CheckExamples(const TaskTable& task, const Column& examples, const TimeSpan& span) {
    const TaskInfo& info = task.info;
    const uint64_t nodes = graph_.nodes(info.links ? graph_.edges(task.set).src : task.set).count;
    const auto stream = checker_.Open(examples);
    TimedNode last;
    for (uint64_t row = 0; row < examples.rows; ++row) {
      const TimedNode example = NextTimedNode(*stream);
      const auto order = std::tie(last.time, last.node) <=> std::tie(example.time, example.node);
      ExpectSound(example.node < nodes, examples, kLeadsOutside, row);
      ExpectSound(row == 0 || std::is_lt(order) || (info.links && std::is_eq(order)), examples,
                  "it does not ascend", row);
      ExpectSound(IsWithin(example.time, span), examples, kOutsideSpan, row);
      last = example;
      uint64_t left = examples.row_bytes() - sizeof(TimedNode);
      if (info.links || info.label_kind == LabelKind::kClass) {
        const uint64_t limit =
            info.links ? graph_.nodes(graph_.edges(task.set).dst).count : info.classes;
        ExpectSound(checker_.Next(*stream, task.label_bytes()) < limit, examples,
                    info.links ? kLeadsOutside : "a label is out of range", row);
        left -= task.label_bytes();
      }
      checker_.Advance(stream->Skip(left));
    }
  }

  [[noreturn]] void FailSet(const std::string& name, std::string_view fault) const {
    Fail(ErrorKind::kDamaged, "{}: the type {} is damaged: {}; import it again",
         graph_.folder().string(), name, fault);
  }

  const Resources& resources_;
  BufferManager& memory_;
  const Graph& graph_;
  ColumnChecker& checker_;
};

}  // namespace

uint64_t LeastTypedCheckMemory(const Graph& graph) {
  uint64_t bytes = 0;
  for (const NodeSet& set : graph.node_sets())
    bytes = std::max(bytes, set.segments.size() * IdCursor::Footprint());
  for (const EdgeSet& set : graph.edge_sets())
    bytes = std::max(bytes, ListWalkBytes(set, kLeastStreamBuffer));
  return bytes;
}

void CheckTypedGraph(const Resources& resources, const Graph& graph, ColumnChecker& checker) {
  TypedChecks(resources, graph, checker).Run();
}

}  // namespace sluice

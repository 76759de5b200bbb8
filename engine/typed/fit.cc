// Fits a run's encoders, in one pass over the rows that were known in the training period.
#include <algorithm>
#include <array>
#include <memory>

#include "engine/kernels/portable/sparse_product.h"
#include "engine/typed/encoders.h"
#include "engine/typed/field_fitter.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

constexpr uint64_t kFitStreamBytes = KiB(128);
constexpr uint64_t kFitStreams = 6;  // The most columns that are read side by side.
constexpr uint64_t kFitRowsBetweenReports = 1 << 20;

// The rows of a column, from first to last. A column that is absent has only empty rows.
class RowStream {
 public:
  RowStream(BufferManager& memory, const Column& column) : bytes_(column.row_bytes()) {
    if (column.readable()) stream_ = StreamOf(memory, column.file(), kFitStreamBytes);
  }

  // The next row, which is no larger than a T, over the start of `absent`.
  template <typename T>
  T Next(T absent) {
    if (stream_) stream_->Read(std::as_writable_bytes(std::span(&absent, 1)).first(bytes_));
    return absent;
  }
  // The next row of cells, which may be copied to `spare`.
  std::span<const uint32_t> NextCells(std::span<uint32_t> spare) {
    if (!stream_) return {};
    return {reinterpret_cast<const uint32_t*>(stream_->Take(std::as_writable_bytes(spare)).data()),
            spare.size()};
  }
  void Skip(uint64_t rows) {
    if (stream_) stream_->Skip(rows * bytes_);
  }

 private:
  uint64_t bytes_;
  std::unique_ptr<ByteStream> stream_;
};

// The times of a set's nodes, which are asked for in ascending order.
class AscendingNodeTimes {
 public:
  AscendingNodeTimes(BufferManager& memory, const NodeSet& set) : memory_(memory), set_(set) {}

  Time Of(NodeId node) {
    if (!times_ || node >= end_) {
      const auto segment = std::ranges::find_if(
          set_.segments, [&](const NodeSegment& some) { return node < some.nodes.end; });
      if (segment == set_.segments.end()) return kEndOfTime;
      times_.emplace(memory_, (*segment)[column::kTimes]);
      next_ = segment->nodes.begin;
      end_ = segment->nodes.end;
    }
    times_->Skip(node - next_);
    next_ = node + 1;
    return times_->Next(kAlways);
  }

 private:
  BufferManager& memory_;
  const NodeSet& set_;
  std::optional<RowStream> times_;
  NodeId next_ = 0;  // The node of the stream's next row.
  NodeId end_ = 0;   // The end of the stream's segment.
};

class EncoderFitter {
 public:
  EncoderFitter(const Resources& resources, const Graph& graph, Time known_at)
      : resources_(resources), memory_(resources.memory), graph_(graph), known_at_(known_at) {}

  // Each version of a node that was known counts as a row.
  NodeEncoder FitNodes(const NodeSet& set) const {
    NodeEncoder encoder{.name = set.name, .timed = !set.time_column.empty()};
    if (set.fields.empty()) return encoder;
    uint64_t rows = set.count;
    for (const NodeSegment& segment : set.segments) rows += segment.changes.keys.rows;
    FieldFitter fitter(resources_, set.fields, rows);
    const auto spare = memory_.AllocateArray<uint32_t>(CellsOf(set.fields), "a row");
    const auto add = [&](const Column& cells, const auto& next_time) {
      RowStream stream(memory_, cells);
      for (uint64_t row = 0; row < cells.rows; ++row) {
        Report(row, cells.rows);
        const std::span<const uint32_t> values = stream.NextCells(spare.span());
        if (next_time() <= known_at_) fitter.Add(values);
      }
    };
    for (const NodeSegment& segment : set.segments) {
      RowStream times(memory_, segment[column::kTimes]);
      add(segment[column::kCells], [&] { return times.Next(kAlways); });
      RowStream keys(memory_, segment.changes.keys);
      add(segment.changes.cells, [&] { return keys.Next(TimedNode{}).time; });
    }
    encoder.fields = fitter.Finish();
    return encoder;
  }

  EdgeEncoder FitEdges(const EdgeSet& set) const {
    EdgeEncoder encoder{.name = set.name,
                        .src = graph_.nodes(set.src).name,
                        .dst = graph_.nodes(set.dst).name,
                        .timed = set.timed,
                        .single = !set.key_column.empty()};
    if (set.fields.empty() && !set.weighted) return encoder;
    FieldFitter of_fields(resources_, set.fields, set.degrees.edges);
    FieldFitter of_weights(resources_, std::array{Field{.name = "weight"}}, set.degrees.edges);
    const auto spare = memory_.AllocateArray<uint32_t>(CellsOf(set.fields), "a row");
    for (const EdgeSegment& segment : set.segments) {
      RowStream times(memory_, segment[column::kTimes]);
      RowStream cells(memory_, segment[column::kCells]);
      RowStream weights(memory_, segment[column::kWeights]);
      ForEachEdge(segment, graph_.nodes(set.dst), [&](Time of_destination) {
        const std::span<const uint32_t> values = cells.NextCells(spare.span());
        const std::array weight = {weights.Next<uint32_t>(0)};
        if (std::max(times.Next(kAlways), of_destination) > known_at_) return;
        of_fields.Add(values);
        of_weights.Add(weight);
      });
    }
    encoder.fields = of_fields.Finish();
    if (set.weighted) encoder.weight = of_weights.Finish().front();
    return encoder;
  }

 private:
  // Calls visit(the time of the edge's destination) for each edge of `segment`, in order.
  template <typename Visit>
  void ForEachEdge(const EdgeSegment& segment, const NodeSet& dst, const Visit& visit) const {
    const uint64_t edges = segment.neighbours.rows;
    uint64_t position = 0;
    const auto until = [&](uint64_t end, Time time) {
      for (; position < std::min(end, edges); ++position) {
        Report(position, edges);
        visit(time);
      }
    };
    if (dst.time_column.empty()) {
      until(edges, kAlways);
      return;
    }
    RowStream offsets(memory_, segment.offsets);
    RowStream destinations(memory_, segment.destinations);
    AscendingNodeTimes times(memory_, dst);
    offsets.Skip(1);
    for (uint64_t list = 0; list + 1 < segment.offsets.rows; ++list) {
      const NodeId node =
          segment.sparse() ? destinations.Next<NodeId>(0) : segment.covers.begin + list;
      until(offsets.Next<uint64_t>(0), times.Of(node));
    }
  }

  void Report(uint64_t row, uint64_t rows) const {
    if (row % kFitRowsBetweenReports != 0) return;
    resources_.monitor.CheckStop();
    if (row > 0) resources_.monitor.Report({"fitting encoders", "rows", row, rows});
  }

  const Resources& resources_;
  BufferManager& memory_;
  const Graph& graph_;
  Time known_at_;
};

void GiveLearnedInputs(const Graph& graph, const std::string& type, Encoders& encoders) {
  const auto set = std::ranges::find(graph.node_sets(), type, &NodeSet::name);
  if (set == graph.node_sets().end()) {
    Fail(ErrorKind::kUsage, "cannot learn inputs for \"{}\": {} has no such node type", type,
         graph.folder().string());
  }
  const auto encoder = std::ranges::find(encoders.nodes, type, &NodeEncoder::name);
  if (encoder == encoders.nodes.end()) {
    Fail(ErrorKind::kUsage,
         "cannot learn inputs for \"{}\": the model does not reach it from \"{}\"; add a hop to "
         "--fanout, or leave the type out",
         type, encoders.seeds);
  }
  if (set->count >= portable::kNoIndex) {
    Fail(ErrorKind::kUsage, "cannot learn inputs for \"{}\": it has over 4 billion nodes", type);
  }
  encoder->learned_nodes = set->count;
}

}  // namespace

uint64_t Encoders::FitFootprint() {
  return KeyCounter::Footprint() + (kFitStreams * ByteStream::Footprint(kFitStreamBytes));
}

Encoders Encoders::Fit(const Resources& resources, const Graph& graph,
                       const TypedSampling& sampling, Time known_at,
                       std::span<const std::string> learned_types) {
  resources.memory.Require(FitFootprint(), "fitting the encoders");
  const EncoderFitter fitter(resources, graph, known_at);
  Encoders encoders{.seeds = graph.nodes(sampling.seeds).name,
                    .hops = static_cast<uint32_t>(sampling.hops())};
  for (NodeSetId set = 0; set < graph.node_sets().size(); ++set) {
    if (!sampling.Reaches(sampling.hops(), set)) continue;
    encoders.nodes.push_back(fitter.FitNodes(graph.nodes(set)));
  }
  for (const std::string& type : learned_types) GiveLearnedInputs(graph, type, encoders);
  for (EdgeSetId set = 0; set < graph.edge_sets().size(); ++set) {
    std::vector<bool> drawn(sampling.hops());
    for (size_t hop = 0; hop < drawn.size(); ++hop) drawn[hop] = sampling.fanouts[hop][set] != 0;
    if (std::ranges::count(drawn, true) == 0) continue;
    encoders.edges.push_back(fitter.FitEdges(graph.edges(set)));
    encoders.edges.back().hops = std::move(drawn);
  }
  return encoders;
}

}  // namespace sluice

#include "storage/segments/merge_nodes.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "storage/dataset/edge_cursor.h"
#include "storage/ids/id_order.h"
#include "storage/ids/stored_ids.h"
#include "storage/scan/gather.h"
#include "storage/sort/scatter.h"

namespace sluice {
namespace {

using NodeSegments = std::span<const NodeSegment>;

Column Concatenate(Draft& draft, NodeSegments segments, std::string_view name) {
  const Resources& resources = draft.resources();
  const uint64_t buffer_bytes = StreamBufferBytes(resources.memory);
  const Column& shape = segments.front()[name];
  ColumnWriter out(draft, shape.type, shape.width, buffer_bytes);
  for (const NodeSegment& segment : segments) {
    const auto in = StreamOfColumn(resources.memory, segment[name], buffer_bytes);
    while (in && !in->Peek().empty()) {
      resources.monitor.CheckStop();
      CopyBytes(*in, in->Peek().size(), out);
    }
  }
  return out.Close();
}

// Walks a segment's ids in IdLess order, each with its node.
class SortedIds {
 public:
  SortedIds(BufferManager& memory, const NodeSegment& segment)
      : segment_(segment),
        ids_(memory, segment.ids),
        rows_(StreamOfColumn(memory, segment.ids.nodes, kLeastStreamBuffer)) {
    Read();
  }

  bool done() const { return ordinal_ == segment_.ids.count; }
  std::string_view id() const { return id_; }
  NodeId node() const { return segment_.nodes.begin + row_; }

  void Advance() {
    ++ordinal_;
    Read();
  }

 private:
  void Read() {
    if (done()) return;
    id_ = ids_.IdOf(ordinal_);
    row_ = rows_ ? ReadId(*rows_, segment_.ids.nodes) : ordinal_;
    if (row_ >= segment_.ids.count) FailOutOfRange(segment_.ids.nodes.file());
  }

  const NodeSegment& segment_;
  IdCursor ids_;
  std::unique_ptr<ByteStream> rows_;
  uint64_t ordinal_ = 0;
  uint64_t row_ = 0;
  std::string_view id_;
};

Column InverseOf(Draft& draft, const Column& rows) {
  const Resources& resources = draft.resources();
  const size_t width = rows.element_bytes();
  ColumnWriter out(draft, rows.type, 1, kLeastStreamBuffer);
  const auto in = StreamOf(resources.memory, rows.file(), kLeastStreamBuffer);
  const auto produce = [&](const ScatterJob::Sink& sink) {
    for (uint64_t ordinal = 0; ordinal < rows.rows; ++ordinal)
      sink({.cell = ReadId(*in, rows), .tag = ordinal});
  };
  Scatter(resources, resources.memory.available(),
          {.cells = rows.rows,
           .cell_bytes = width,
           .produce = produce,
           .apply = [&](const ScatterRecord& record,
                        std::byte* cell) { std::memcpy(cell, &record.tag, width); },
           .emit = [&](uint64_t, std::span<std::byte> cells) { out.Append(cells); }});
  return out.Close();
}

// The map of segments whose ids are one run of consecutive integers, if they are.
std::optional<IdMap> CountedIds(NodeSegments segments) {
  IdMap run{.first = segments.front().nodes.begin};
  for (const NodeSegment& segment : segments) {
    const IdMap& ids = segment.ids;
    if (ids.count == 0) continue;
    if (run.count == 0) run.first = ids.first;
    if (ids.kind != IdKind::kRow || ids.nodes.readable() || ids.first != run.first + run.count)
      return std::nullopt;
    run.count += ids.count;
  }
  return run;
}

struct ChangeSource {
  void Advance() { more = keys->ReadValue(key); }

  std::unique_ptr<ByteStream> keys;
  std::unique_ptr<ByteStream> cells;
  TimedNode key;
  bool more = false;
};

// A change hides those of earlier segments from its time on, so they are left out.
Changes MergeChanges(Draft& draft, NodeSegments segments) {
  BufferManager& memory = draft.resources().memory;
  std::vector<ChangeSource> sources;
  Changes last;
  for (const NodeSegment& segment : segments) {
    if (!segment.changes.keys.readable()) continue;
    last = segment.changes;
    sources.push_back({StreamOf(memory, last.keys.file(), kLeastStreamBuffer),
                       StreamOf(memory, last.cells.file(), kLeastStreamBuffer)});
    sources.back().Advance();
  }
  if (sources.size() <= 1) return last;
  ColumnWriter keys(draft, last.keys.type, last.keys.width, kLeastStreamBuffer);
  ColumnWriter cells(draft, last.cells.type, last.cells.width, kLeastStreamBuffer);
  const uint64_t row_bytes = last.cells.row_bytes();
  while (std::ranges::any_of(sources, &ChangeSource::more)) {
    NodeId node = kNoNode;
    for (const ChangeSource& source : sources)
      node = source.more ? std::min(node, source.key.node) : node;
    const auto has_node = [&](const ChangeSource& one) { return one.more && one.key.node == node; };
    for (auto source = sources.begin(); source != sources.end(); ++source) {
      for (; has_node(*source); source->Advance()) {
        const auto hides = [&](const ChangeSource& later) {
          return has_node(later) && later.key.time <= source->key.time;
        };
        if (std::any_of(source + 1, sources.end(), hides)) {
          source->cells->Skip(row_bytes);
          continue;
        }
        keys.AppendValue(source->key);
        CopyBytes(*source->cells, row_bytes, cells);
      }
    }
  }
  return {.keys = keys.Close(), .cells = cells.Close()};
}

}  // namespace

uint64_t LeastNodeMergeMemory(uint64_t segments) {
  const uint64_t stream = ByteStream::Footprint(kLeastStreamBuffer);
  return std::max(3 * segments * stream, stream + LeastScatterMemory(sizeof(uint64_t))) +
         (3 * BlockFileWriter::Footprint(kLeastStreamBuffer));
}

IdMap MergeIds(Draft& draft, NodeSegments segments, Range nodes) {
  if (const std::optional<IdMap> run = CountedIds(segments)) return *run;
  const Resources& resources = draft.resources();
  std::deque<SortedIds> sources;
  for (const NodeSegment& segment : segments) sources.emplace_back(resources.memory, segment);
  IdWriter writer{resources, draft.NewStem(), draft.NewStem(), kLeastStreamBuffer};
  ColumnWriter rows(draft, UnsignedOf(IdBytesFor(nodes.size())), 1, kLeastStreamBuffer);
  const auto less = [](const SortedIds& a, const SortedIds& b) {
    return !a.done() && (b.done() || IdLess(a.id(), b.id()));
  };
  bool in_order = true;
  for (uint64_t ordinal = 0; ordinal < nodes.size(); ++ordinal) {
    if (ordinal % kBlockBytes == 0) resources.monitor.CheckStop();
    SortedIds& least = *std::ranges::min_element(sources, less);
    writer.Add(least.id());
    rows.AppendNode(least.node() - nodes.begin);
    in_order = in_order && least.node() - nodes.begin == ordinal;
    least.Advance();
  }
  sources.clear();
  IdMap ids = writer.Finish();
  if (in_order) return ids;
  ids.nodes = rows.Close();
  ids.ordinals = InverseOf(draft, ids.nodes);
  return ids;
}

void MergeNodeSegments(Draft& draft, NodeSet& set, size_t first) {
  const NodeSegments segments = std::span(set.segments).subspan(first);
  NodeSegment merged{.nodes = {segments.front().nodes.begin, set.count}};
  for (const auto& [name, shape] : segments.front().columns)
    merged.columns[name] = Concatenate(draft, segments, name);
  merged.ids = MergeIds(draft, segments, merged.nodes);
  merged.changes = MergeChanges(draft, segments);
  set.segments.resize(first);
  set.segments.push_back(std::move(merged));
}

}  // namespace sluice

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "storage/base/keyed_random.h"
#include "tests/support/plain_tables.h"

namespace sluice::test {
namespace {

void Widen(TimeSpan& span, Time time) {
  span = {std::min(span.first, time), std::max(span.last, time)};
}

class TableWriter {
 public:
  TableWriter(const PlainTables& tables, const Resources& resources, const TablesLayout& layout)
      : tables_(tables), resources_(resources), layout_(layout), random_(RandomKey(0)) {}

  Graph Write() {
    std::vector<NodeSet> nodes;
    std::vector<EdgeSet> edges;
    nodes.reserve(tables_.nodes.size());
    edges.reserve(tables_.edges.size());
    for (const PlainNodes& set : tables_.nodes) nodes.push_back(NodeSetOf(set));
    for (const PlainEdges& set : tables_.edges) edges.push_back(EdgeSetOf(set));
    return {"plain", {}, std::move(nodes), std::move(edges), {Task()}, latest_};
  }

 private:
  template <typename T>
  Column ColumnOf(const std::vector<T>& values, ElementType type, uint32_t width = 1) const {
    Column column{.type = type, .width = width};
    if (values.empty()) return column;
    column.rows = values.size() * sizeof(T) / column.row_bytes();
    BlockFileWriter writer(resources_, KiB(64));
    writer.AppendValues(std::span(values));
    column.stored = writer.FinishAndOpen();
    return column;
  }

  Column NodeColumn(const std::vector<NodeId>& nodes) const {
    if (layout_.id_bytes == sizeof(NodeId)) return ColumnOf(nodes, ElementType::kUint64);
    return ColumnOf(std::vector<uint32_t>(nodes.begin(), nodes.end()), ElementType::kUint32);
  }

  Range NodesOf(uint64_t count, size_t segment) const {
    return ShareOf(count, layout_.segments, segment);
  }

  // A change is in the segment of its place in time, unless its node came later.
  Changes ChangesOf(const PlainNodes& set, size_t segment) {
    std::vector<const PlainChange*> changes;
    for (size_t i = 0; i < set.changes.size(); ++i) {
      size_t home = i * layout_.segments / set.changes.size();
      while (set.changes[i].node >= NodesOf(set.count(), home).end) ++home;
      if (home == segment) changes.push_back(&set.changes[i]);
    }
    if (changes.empty()) return {};
    std::ranges::stable_sort(changes, {}, &PlainChange::node);
    std::vector<TimedNode> keys;
    PlainCells cells;
    for (const PlainChange* change : changes) {
      keys.push_back({change->node, change->time});
      cells.insert(cells.end(), change->cells.begin(), change->cells.end());
      latest_ = std::max(latest_, change->time);
    }
    return {ColumnOf(keys, ElementType::kInt64, 2),
            ColumnOf(cells, ElementType::kUint32, CellsOf(set.fields))};
  }

  NodeSet NodeSetOf(const PlainNodes& set) {
    NodeSet stored{.name = set.name,
                   .count = set.count(),
                   .fields = set.fields,
                   .has_table = true,
                   .id_column = "id",
                   .time_column = set.timed ? "time" : ""};
    for (size_t index = 0; index < layout_.segments; ++index) {
      const Range nodes = NodesOf(set.count(), index);
      NodeSegment segment{.nodes = nodes,
                          .ids = {.count = nodes.size(), .first = nodes.begin},
                          .changes = ChangesOf(set, index)};
      std::vector<Time> times;
      PlainCells cells;
      for (NodeId node = nodes.begin; node < nodes.end; ++node) {
        latest_ = std::max(latest_, times.emplace_back(set.times[node]));
        cells.insert(cells.end(), set.cells[node].begin(), set.cells[node].end());
      }
      if (set.timed) segment.columns.emplace(column::kTimes, ColumnOf(times, ElementType::kInt64));
      if (!set.fields.empty()) {
        segment.columns.emplace(column::kCells,
                                ColumnOf(cells, ElementType::kUint32, CellsOf(set.fields)));
      }
      stored.segments.push_back(std::move(segment));
    }
    return stored;
  }

  // Stores the values of `edges`. A null pointer is a single segment's lack of an edge.
  void AddEdgeColumns(const PlainEdges& set, const std::vector<const PlainEdge*>& edges,
                      EdgeSegment& segment) {
    std::vector<NodeId> sources;
    std::vector<Time> times;
    std::vector<Time> fences;
    std::vector<float> weights;
    PlainCells cells;
    for (const PlainEdge* edge : edges) {
      sources.push_back(edge == nullptr ? UINT64_MAX : edge->src);
      times.push_back(edge == nullptr ? kEndOfTime : edge->time);
      if (edge == nullptr) continue;
      if (times.size() % kTimesPerFence == 1) fences.push_back(edge->time);
      if (set.timed) Widen(segment.span, edge->time);
      weights.push_back(edge->weight);
      cells.insert(cells.end(), edge->cells.begin(), edge->cells.end());
    }
    latest_ = std::max(latest_, segment.span.last);
    segment.neighbours = NodeColumn(sources);
    if (set.timed) segment.columns.emplace(column::kTimes, ColumnOf(times, ElementType::kInt64));
    if (set.timed && !segment.single()) segment.fences = ColumnOf(fences, ElementType::kInt64);
    if (set.weighted)
      segment.columns.emplace(column::kWeights, ColumnOf(weights, ElementType::kF32));
    if (!set.fields.empty()) {
      segment.columns.emplace(column::kCells,
                              ColumnOf(cells, ElementType::kUint32, CellsOf(set.fields)));
    }
  }

  void AddSingleSegments(const PlainEdges& set, EdgeSet& stored) {
    for (size_t index = 0; index < layout_.segments; ++index) {
      EdgeSegment segment{.covers = NodesOf(set.lists.size(), index)};
      std::vector<const PlainEdge*> edges;
      for (NodeId node = segment.covers.begin; node < segment.covers.end; ++node)
        edges.push_back(set.lists[node].empty() ? nullptr : set.lists[node].data());
      AddEdgeColumns(set, edges, segment);
      stored.segments.push_back(std::move(segment));
    }
  }

  // Lists are cut at common times, as daily appends would cut them, or each at places of its own.
  void AddListSegments(const PlainEdges& set, EdgeSet& stored) {
    std::vector<Time> all;
    for (const std::vector<PlainEdge>& list : set.lists)
      for (const PlainEdge& edge : list) all.push_back(edge.time);
    std::ranges::sort(all);
    const bool by_time = set.timed && random_.Below(3) > 0;
    std::vector<size_t> taken(set.lists.size());
    for (size_t index = 1; index <= layout_.segments; ++index) {
      const Time cut = all[(all.size() - 1) * index / layout_.segments];
      const bool sparse = layout_.segments > 1 && random_.Below(2) == 0;
      std::vector<const PlainEdge*> edges;
      std::vector<NodeId> destinations;
      std::vector<uint64_t> offsets;
      for (NodeId node = 0; node < set.lists.size(); ++node) {
        const std::vector<PlainEdge>& list = set.lists[node];
        size_t end = taken[node] + random_.Below(list.size() - taken[node] + 1);
        if (by_time) end = std::ranges::upper_bound(list, cut, {}, &PlainEdge::time) - list.begin();
        if (index == layout_.segments) end = list.size();
        if (end == taken[node]) continue;
        destinations.push_back(node);
        offsets.resize(sparse ? destinations.size() : node - destinations[0] + 1, edges.size());
        while (taken[node] < end) edges.push_back(&list[taken[node]++]);
      }
      if (edges.empty()) continue;
      offsets.push_back(edges.size());
      EdgeSegment segment{.covers = {destinations.front(), destinations.back() + 1},
                          .destinations = sparse ? NodeColumn(destinations) : Column(),
                          .offsets = ColumnOf(offsets, ElementType::kUint64)};
      AddEdgeColumns(set, edges, segment);
      stored.segments.push_back(std::move(segment));
    }
  }

  EdgeSet EdgeSetOf(const PlainEdges& set) {
    EdgeSet stored{.name = set.name,
                   .src = set.src,
                   .dst = set.dst,
                   .degrees = {.nodes = set.lists.size(), .histogram = std::vector<uint64_t>(41)},
                   .fields = set.fields,
                   .weighted = set.weighted,
                   .timed = set.timed,
                   .key_column = set.key_column};
    for (const std::vector<PlainEdge>& list : set.lists) {
      stored.degrees.edges += list.size();
      stored.degrees.max = std::max<uint64_t>(stored.degrees.max, list.size());
      ++stored.degrees.histogram[std::bit_width(list.size())];
    }
    if (layout_.segments > 1) stored.degrees.histogram.clear();
    if (stored.degrees.edges == 0) return stored;
    set.key_column.empty() ? AddListSegments(set, stored) : AddSingleSegments(set, stored);
    return stored;
  }

  TaskTable Task() const {
    TaskTable task{.info = {.name = "task",
                            .type = tables_.nodes[tables_.labelled].name,
                            .timed = tables_.timed_task,
                            .label_kind = LabelKind::kClass,
                            .classes = tables_.classes,
                            .train = tables_.splits[0].size(),
                            .valid = tables_.splits[1].size(),
                            .test = tables_.splits[2].size()},
                   .set = tables_.labelled};
    for (size_t split = 0; split < task.splits.size(); ++split) {
      std::vector<uint64_t> words;
      for (const PlainExample& example : tables_.splits.at(split)) {
        words.insert(words.end(), {example.seed.node, static_cast<uint64_t>(example.seed.time),
                                   static_cast<uint32_t>(example.label)});
        Widen(task.spans.at(split), example.seed.time);
      }
      task.splits.at(split) = ColumnOf(words, ElementType::kByte, task.example_bytes());
    }
    return task;
  }

  const PlainTables& tables_;
  const Resources& resources_;
  TablesLayout layout_;
  RandomStream random_;
  Time latest_ = kAlways;
};

}  // namespace

Graph Store(const PlainTables& tables, const Resources& resources, const TablesLayout& layout) {
  return TableWriter(tables, resources, layout).Write();
}

}  // namespace sluice::test

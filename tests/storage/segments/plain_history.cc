#include "tests/storage/segments/plain_history.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "storage/ids/id_finder.h"
#include "storage/ids/id_lookup.h"
#include "storage/segments/edge_writer.h"
#include "storage/segments/merge.h"
#include "storage/segments/node_writer.h"
#include "storage/segments/task_writer.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// A day has so few times that many rows share one. The first day's are negative.
constexpr Time kTimesInDay = 8;
constexpr std::string_view kEvents = "events";

void DescribeHistory(TypedSets& sets) {
  constexpr NodeSetId kItems = PlainHistory::kItems;
  constexpr NodeSetId kOrders = PlainHistory::kOrders;
  constexpr NodeSetId kUsers = PlainHistory::kUsers;
  const std::vector<Field> one = {{.name = "price"}};
  const std::vector<Field> three = {
      {.name = "age"}, {.name = "taste", .encoding = ColumnEncoding::kVector, .width = 2}};
  sets.nodes = {{.name = "items", .id_column = "id"},
                {.name = "orders", .fields = one, .time_column = "at"},
                {.name = "users", .fields = three, .id_column = "id", .time_column = "at"}};
  sets.edges = {
      {.name = "bare", .src = kUsers, .dst = kItems},
      {.name = std::string(kEvents), .src = kOrders, .dst = kUsers, .timed = true},
      {.name = "full",
       .src = kUsers,
       .dst = kUsers,
       .fields = three,
       .weighted = true,
       .timed = true},
      {.name = "orders.user", .src = kUsers, .dst = kOrders, .timed = true, .key_column = "user"},
      {.name = "timed", .src = kItems, .dst = kItems, .timed = true},
      {.name = "weighted", .src = kItems, .dst = kUsers, .weighted = true}};
  sets.tasks = {{.info = {.name = "churn",
                          .type = "users",
                          .timed = true,
                          .label_kind = LabelKind::kClass,
                          .classes = 3},
                 .set = kUsers}};
}

// The whole of a column, read past all of the product's readers.
template <typename T>
std::vector<T> Whole(const Column& values) {
  std::vector<T> all(values.bytes() / sizeof(T));
  if (!all.empty())
    std::memcpy(all.data(), ReadBytes(values.file().data().path()).data(), values.bytes());
  return all;
}

std::vector<uint32_t> RowOfCells(const std::vector<uint32_t>& all, uint64_t row, uint32_t width) {
  const auto cells = std::span(all).subspan(row * width, width);
  return {cells.begin(), cells.end()};
}

}  // namespace

// A set is sometimes given nothing.
uint64_t PlainHistory::DrawCount() {
  if (day_ == 0) return options_.first_rows;
  return Below(5) == 0 ? 0 : 1 + Below(2 * options_.later_rows);
}

Time PlainHistory::DrawTime(bool late) {
  const auto days_ago = static_cast<Time>(late && Below(4) == 0 ? Below(3) : 0);
  return ((day_ - 1 - days_ago) * kTimesInDay) + static_cast<Time>(Below(kTimesInDay + 1));
}

PlainHistory::Cells PlainHistory::DrawCells(std::span<const Field> fields) {
  Cells cells(CellsOf(fields));
  for (uint32_t& cell : cells) cell = static_cast<uint32_t>(random_());
  return cells;
}

void PlainHistory::AddNodes(Draft& draft, NodeSetId id) {
  const NodeSet& set = draft.sets().nodes[id];
  std::vector<Node>& nodes = nodes_[id];
  std::set<std::string> known;
  for (const Node& node : nodes) known.insert(node.id);
  std::vector<std::string> ids;
  for (const uint64_t count = DrawCount(); ids.size() < count;) {
    const uint64_t number = id == kOrders ? known.size() : Below(100 * options_.first_rows);
    const std::string text = (id == kUsers ? "u" : "") + std::to_string(number);
    if (known.insert(text).second) ids.push_back(text);
  }
  std::ranges::sort(ids, IdLess);
  NodeSegmentWriter writer(draft, id, kLeastStreamBuffer);
  for (const std::string& text : ids) {
    nodes.push_back(
        {text, set.time_column.empty() ? kAlways : DrawTime(true), DrawCells(set.fields)});
    if (!set.id_column.empty()) writer.ids().Add(text);
    writer.AddRow(nodes.back().time, std::as_bytes(std::span(nodes.back().cells)));
  }
  writer.Finish();
}

void PlainHistory::AddChanges(Draft& draft, NodeSetId id) {
  const NodeSet& set = draft.sets().nodes[id];
  std::map<TimedNode, Cells> changes;
  for (uint64_t i = DrawCount(); i > 0; --i) {
    const TimedNode key{Below(std::min<uint64_t>(set.count, 20)), DrawTime(true)};
    changes[key] = DrawCells(set.fields);
  }
  ChangeWriter writer(draft, id, MemoryFor(ChangeWriter::LeastMemory(set)), changes.size());
  for (auto change = changes.rbegin(); change != changes.rend(); ++change)
    writer.Add(change->first.node, change->first.time, std::as_bytes(std::span(change->second)));
  writer.Finish();
  for (const auto& [key, cells] : changes)
    nodes_[id][key.node].changes.emplace_back(key.time, cells);
}

void PlainHistory::AddLists(Draft& draft, EdgeSetId id, bool late) {
  const EdgeSet& set = draft.sets().edges[id];
  // Half of the ends are among a few nodes, which makes repeats and long lists.
  const auto draw_node = [&](NodeSetId of) { return Below(Below(2) == 0 ? 4 : nodes_[of].size()); };
  std::vector<Edge> added(3 * DrawCount());
  for (Edge& edge : added) {
    edge = {draw_node(set.dst),
            set.timed ? DrawTime(late) : kAlways,
            day_,
            draw_node(set.src),
            set.weighted ? static_cast<float>(Below(9)) - 4 : 1,
            DrawCells(set.fields)};
  }
  const bool keep = set.name == kEvents;
  EdgeSegmentWriter writer(draft, id, MemoryFor(EdgeSegmentWriter::LeastMemory(set)), added.size(),
                           {.keep = keep});
  for (const Edge& edge : added)
    writer.Add({edge.dst, edge.time, edge.src, edge.weight, std::as_bytes(std::span(edge.cells))});

  std::vector<Edge>& edges = edges_[id];
  const size_t before = edges.size();
  std::set<std::tuple<NodeId, Time, NodeId>> known;
  for (const Edge& edge : edges) known.emplace(edge.dst, edge.time, edge.src);
  std::ranges::sort(added);
  for (const Edge& edge : added) {
    if (known.emplace(edge.dst, edge.time, edge.src).second || keep) edges.push_back(edge);
  }
  EXPECT_EQ(writer.Finish(), before + added.size() - edges.size()) << set.name;
}

void PlainHistory::AddKeys(Draft& draft, EdgeSetId id, NodeId first) {
  SingleSegmentWriter writer(draft, id, kLeastStreamBuffer);
  for (NodeId dst = first; dst < nodes_[kOrders].size(); ++dst) {
    if (Below(4) == 0) continue;
    const Edge edge{dst, DrawTime(true), day_, Below(nodes_[kUsers].size())};
    writer.Add(edge.dst, edge.time, edge.src);
    edges_[id].push_back(edge);
  }
  writer.Finish();
}

void PlainHistory::AddExamples(Draft& draft) {
  const uint64_t count = DrawCount();
  TaskWriter writer(draft, 0, MemoryFor(TaskWriter::LeastMemory(draft.sets().tasks[0])), count);
  Examples added;
  for (uint64_t row = 0; row < count; ++row) {
    const TimedNode example{Below(Below(2) == 0 ? 4 : nodes_[kUsers].size()), DrawTime(true)};
    const auto split = static_cast<Split>(Below(3));
    const auto label = static_cast<int32_t>(Below(3));
    writer.Add(example, split, std::as_bytes(std::span(&label, 1)), row);
    added.insert({{example.time, example.node}, {split, label}});
  }
  writer.Finish();
  for (const auto& [key, value] : added) examples_[key] = value;
}

DatasetInfo PlainHistory::WriteDay(const Resources& resources, const Path& parent,
                                   const Path& folder) {
  ++day_;
  resources.fs.CreateFolders(folder);
  Draft draft = parent.empty() ? Draft(resources, folder)
                               : Draft(resources, folder, Graph(resources, parent));
  if (parent.empty()) DescribeHistory(draft.sets());
  const NodeId first_order = nodes_[kOrders].size();
  for (const NodeSetId id : {kItems, kOrders, kUsers}) AddNodes(draft, id);
  if (day_ > 0) AddChanges(draft, kUsers);
  const bool late = static_cast<int>(Below(100)) < options_.late_percent;
  for (EdgeSetId id = 0; id < draft.sets().edges.size(); ++id) {
    draft.sets().edges[id].key_column.empty() ? AddLists(draft, id, late)
                                              : AddKeys(draft, id, first_order);
  }
  AddExamples(draft);
  if (day_ > 0) {
    const uint64_t free = resources.memory.available();
    const Reservation rest = resources.memory.Reserve(
        options_.least_memory ? free - LeastMergeMemory(draft.sets()) : 0, "the rest");
    MergeSegments(draft);
  }
  return draft.Finish();
}

void PlainHistory::ExpectSameIds(const Resources& resources, const NodeSet& set,
                                 NodeSetId id) const {
  const std::vector<Node>& nodes = nodes_.at(id);
  ASSERT_EQ(set.count, nodes.size());
  IdFinder finder(resources.memory, set);
  std::vector<NodeId> backwards;
  for (NodeId node = nodes.size(); node-- > 0;) {
    ASSERT_EQ(finder.Find(nodes[node].id), node);
    ASSERT_EQ(finder.IdOf(node), nodes[node].id);
    ASSERT_EQ(finder.Find(nodes[node].id + "x"), kNoNode);
    backwards.push_back(node);
  }
  IdLookup(resources, set, backwards.size())
      .Lookup(backwards, [&](size_t first, std::span<const std::string_view> ids) {
        for (const std::string_view text : ids) ASSERT_EQ(text, nodes[backwards[first++]].id);
      });
}

void PlainHistory::ExpectSameRows(const NodeSet& set, NodeSetId id) const {
  const uint32_t width = CellsOf(set.fields);
  std::vector<Node> stored(set.count);
  for (const NodeSegment& segment : set.segments) {
    const auto times = Whole<Time>(segment[column::kTimes]);
    const auto cells = Whole<uint32_t>(segment[column::kCells]);
    for (uint64_t row = 0; row < segment.nodes.size(); ++row) {
      stored[segment.nodes.begin + row] = {.time = times.empty() ? kAlways : times[row],
                                           .cells = RowOfCells(cells, row, width)};
    }
    const auto keys = Whole<Time>(segment.changes.keys);
    const auto changed = Whole<uint32_t>(segment.changes.cells);
    for (uint64_t row = 0; row < segment.changes.keys.rows; ++row)
      stored.at(keys[2 * row])
          .changes.emplace_back(keys[(2 * row) + 1], RowOfCells(changed, row, width));
  }
  const auto cells_at = [](const Node& node, Time time) {
    const Cells* cells = &node.cells;
    for (const auto& [from, later] : node.changes) cells = from <= time ? &later : cells;
    return *cells;
  };
  for (NodeId node = 0; node < set.count; ++node) {
    const Node& expected = nodes_.at(id)[node];
    ASSERT_EQ(stored[node].time, expected.time) << node;
    ASSERT_EQ(stored[node].cells, expected.cells) << node;
    ASSERT_EQ(stored[node].changes.empty(), expected.changes.empty()) << node;
    for (Time time = -4 * kTimesInDay; !expected.changes.empty() && time <= day_ * kTimesInDay;
         ++time)
      ASSERT_EQ(cells_at(stored[node], time), cells_at(expected, time)) << node << " at " << time;
  }
}

void PlainHistory::ExpectSameEdges(const EdgeSet& set, EdgeSetId id) const {
  std::vector<Edge> stored;
  for (const EdgeSegment& segment : set.segments) {
    const auto listed = Whole<uint32_t>(segment.destinations);
    const auto offsets = Whole<uint64_t>(segment.offsets);
    const auto sources = Whole<uint32_t>(segment.neighbours);
    const auto times = Whole<Time>(segment[column::kTimes]);
    const auto weights = Whole<float>(segment[column::kWeights]);
    const auto cells = Whole<uint32_t>(segment[column::kCells]);
    for (uint64_t i = 0; i < sources.size(); ++i) {
      if (sources[i] == UINT32_MAX) continue;
      const uint64_t list =
          segment.single() ? i : std::ranges::upper_bound(offsets, i) - offsets.begin() - 1;
      stored.push_back({segment.sparse() ? listed[list] : segment.covers.begin + list,
                        set.timed ? times[i] : kAlways, 0, sources[i],
                        set.weighted ? weights[i] : 1, RowOfCells(cells, i, CellsOf(set.fields))});
    }
  }
  std::ranges::stable_sort(stored, {}, &Edge::dst);
  std::vector<Edge> expected = edges_.at(id);
  std::ranges::sort(expected);
  ASSERT_EQ(stored.size(), expected.size());
  ASSERT_EQ(set.degrees.edges, expected.size());
  for (size_t i = 0; i < stored.size(); ++i) {
    expected[i].day = 0;
    ASSERT_TRUE(stored[i] == expected[i]) << "edge " << i << " into " << expected[i].dst;
  }
}

void PlainHistory::ExpectSameExamples(const TaskTable& task) const {
  Examples stored;
  for (const Split split : {Split::kTrain, Split::kValid, Split::kTest}) {
    const auto words = Whole<int64_t>(task.split(split));
    for (size_t i = 0; i < words.size(); i += 3)
      stored[{words[i + 1], words[i]}] = {split, static_cast<int32_t>(words[i + 2])};
  }
  EXPECT_TRUE(stored == examples_);
  EXPECT_EQ(task.info.train + task.info.valid + task.info.test, examples_.size());
}

void PlainHistory::ExpectSame(const Resources& resources, const Graph& graph) const {
  EXPECT_EQ(graph.info().appends, static_cast<uint32_t>(day_));
  for (NodeSetId id = 0; id < nodes_.size(); ++id) {
    SCOPED_TRACE(graph.nodes(id).name);
    ExpectSameIds(resources, graph.nodes(id), id);
    ExpectSameRows(graph.nodes(id), id);
  }
  for (EdgeSetId id = 0; id < edges_.size(); ++id) {
    SCOPED_TRACE(graph.edges(id).name);
    ExpectSameEdges(graph.edges(id), id);
  }
  ExpectSameExamples(graph.tasks()[0]);
}

}  // namespace sluice::test

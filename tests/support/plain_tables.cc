#include "tests/support/plain_tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <set>
#include <tuple>
#include <utility>

#include "storage/base/keyed_random.h"

namespace sluice::test {
namespace {

class TableMaker {
 public:
  explicit TableMaker(const TablesOptions& options)
      : options_(options), random_(RandomKey(options.seed)) {}

  PlainTables Make() {
    const size_t types = 2 + random_.Below(3);
    while (tables_.nodes.size() < types) AddType();
    for (NodeSetId holder = 1; holder < types; ++holder) {
      for (size_t key = 0, keys = 1 + random_.Below(2); key < keys; ++key)
        AddKey(holder, random_.Below(holder + 1), fmt::format("key{}", key));
    }
    for (size_t table = 0, count = 1 + random_.Below(2); table < count; ++table)
      AddEdgeTable(fmt::format("links{}", table));
    std::ranges::sort(tables_.edges, {}, &PlainEdges::name);
    for (PlainEdges& edges : tables_.edges) {
      for (std::vector<PlainEdge>& list : edges.lists) {
        std::ranges::stable_sort(
            list, {}, [](const PlainEdge& edge) { return std::tuple(edge.time, edge.src); });
      }
    }
    AddTask();
    return std::move(tables_);
  }

 private:
  bool OneIn(uint64_t count) { return random_.Below(count) == 0; }
  Time AnyDay() { return static_cast<Time>(random_.Below(options_.days)) * kOneDay; }
  NodeId AnyNode(NodeSetId set) { return random_.Below(tables_.nodes[set].count()); }

  std::vector<Field> Fields(size_t count) {
    std::vector<Field> fields;
    while (fields.size() < count) {
      constexpr size_t kEncodings = NamesOf(ColumnEncoding{}).size();
      const auto encoding = static_cast<ColumnEncoding>((options_.seed + made_++) % kEncodings);
      uint32_t width = encoding == ColumnEncoding::kVector ? 3 : 1;
      if (encoding == ColumnEncoding::kText) width = kTextCells;
      fields.push_back({fmt::format("field{}", fields.size()), encoding, width});
    }
    return fields;
  }

  // Few codes are in use, so that they repeat.
  uint32_t Code(uint64_t distinct) {
    return static_cast<uint32_t>(Mix64(1 + random_.Below(distinct))) | 1;
  }

  void AddCells(const Field& field, PlainCells& cells) {
    const bool missing = OneIn(8);
    if (field.encoding == ColumnEncoding::kText) {
      std::set<uint16_t> words;
      for (size_t i = missing ? 0 : 1 + random_.Below(5); i > 0; --i) words.insert(Code(20));
      const size_t first = cells.size();
      cells.resize(first + field.width);
      for (size_t i = 0; const uint32_t word : words) {
        cells[first + (i / 2)] |= word << (16 * (i % 2));
        ++i;
      }
    } else if (field.encoding == ColumnEncoding::kCategory ||
               field.encoding == ColumnEncoding::kHash) {
      cells.push_back(missing ? 0 : Code(field.encoding == ColumnEncoding::kHash ? 50 : 5));
    } else {
      const double scale = field.encoding == ColumnEncoding::kDate ? 20'000 : 10;
      for (uint32_t i = 0; i < field.width; ++i) {
        const auto value = static_cast<float>((random_.Unit() - 0.2) * scale);
        cells.push_back(
            std::bit_cast<uint32_t>(missing ? std::numeric_limits<float>::quiet_NaN() : value));
      }
    }
  }

  PlainCells Cells(const std::vector<Field>& fields) {
    PlainCells cells;
    for (const Field& field : fields) AddCells(field, cells);
    return cells;
  }

  void AddType() {
    PlainNodes nodes{.name = fmt::format("type{}", tables_.nodes.size()),
                     .fields = Fields(OneIn(5) ? 0 : 1 + random_.Below(4)),
                     .timed = options_.timed && !OneIn(3)};
    for (size_t left = options_.nodes - random_.Below((options_.nodes / 2) + 1); left > 0; --left) {
      nodes.times.push_back(nodes.timed ? std::min(AnyDay(), AnyDay()) : kAlways);
      nodes.cells.push_back(Cells(nodes.fields));
    }
    if (options_.timed && options_.changes && !nodes.fields.empty() && OneIn(2)) {
      std::set<std::pair<Time, NodeId>> keys;
      for (size_t i = 0; i < nodes.count(); ++i) keys.insert({AnyDay(), random_.Below(i + 1)});
      for (const auto& [time, node] : keys) {
        if (time > nodes.times[node]) nodes.changes.push_back({node, time, Cells(nodes.fields)});
      }
    }
    tables_.nodes.push_back(std::move(nodes));
  }

  PlainEdges NoEdges(std::string name, NodeSetId src, NodeSetId dst, bool own_times) const {
    return {.name = std::move(name),
            .src = src,
            .dst = dst,
            .timed = own_times || tables_.nodes[src].timed,
            .lists = std::vector<std::vector<PlainEdge>>(tables_.nodes[dst].count())};
  }

  void Connect(PlainEdges& edges, NodeId dst, PlainEdge edge) const {
    edge.time = std::max(edge.time, tables_.nodes[edges.src].times[edge.src]);
    edges.lists[dst].push_back(std::move(edge));
  }

  void AddKey(NodeSetId holder, NodeSetId named, const std::string& column) {
    const PlainNodes& rows = tables_.nodes[holder];
    const std::string name = fmt::format("{}.{}", rows.name, column);
    PlainEdges forward = NoEdges(name, holder, named, rows.timed);
    PlainEdges reverse = NoEdges("rev_" + name, named, holder, rows.timed);
    reverse.key_column = column;
    for (NodeId row = 0; row < rows.count(); ++row) {
      if (OneIn(8)) continue;
      const NodeId other = AnyNode(named) / (1 + random_.Below(8));
      Connect(forward, other, {.src = row, .time = rows.times[row]});
      Connect(reverse, row, {.src = other, .time = rows.times[row]});
    }
    tables_.edges.push_back(std::move(forward));
    tables_.edges.push_back(std::move(reverse));
  }

  void AddEdgeTable(const std::string& name) {
    const NodeSetId src = random_.Below(tables_.nodes.size());
    const NodeSetId dst = random_.Below(tables_.nodes.size());
    const bool timed = options_.timed && !OneIn(4);
    PlainEdges forward = NoEdges(name, src, dst, timed);
    PlainEdges reverse = NoEdges("rev_" + name, dst, src, timed);
    forward.weighted = reverse.weighted = OneIn(2);
    forward.fields = reverse.fields = Fields(random_.Below(3));
    const NodeId hub = AnyNode(dst);
    for (size_t i = 0; i < options_.hub + (3 * options_.nodes); ++i) {
      const NodeId to = i < options_.hub ? hub : std::max(AnyNode(dst), AnyNode(dst));
      PlainEdge edge{.src = AnyNode(src),
                     .time = timed ? AnyDay() : kAlways,
                     .weight = forward.weighted ? static_cast<float>(0.5 + random_.Unit()) : 1,
                     .cells = Cells(forward.fields)};
      Connect(forward, to, edge);
      const NodeId from = std::exchange(edge.src, to);
      Connect(reverse, from, edge);
    }
    tables_.edges.push_back(std::move(forward));
    if (!OneIn(4)) tables_.edges.push_back(std::move(reverse));
  }

  void AddTask() {
    tables_.labelled = tables_.edges[random_.Below(tables_.edges.size())].dst;
    tables_.timed_task = options_.timed;
    std::set<std::pair<Time, NodeId>> seeds;
    for (size_t i = 0; i < 3 * options_.examples; ++i)
      seeds.insert({options_.timed ? AnyDay() : kEndOfTime, AnyNode(tables_.labelled)});
    for (size_t i = 0; const auto& [time, node] : seeds) {
      tables_.splits.at(3 * i++ / seeds.size())
          .push_back({{node, time}, static_cast<int32_t>(random_.Below(tables_.classes))});
    }
  }

  TablesOptions options_;
  RandomStream random_;
  PlainTables tables_;
  size_t made_ = 0;  // Fields so far. They take the encodings in turn.
};

}  // namespace

const PlainCells& PlainNodes::CellsAt(NodeId node, Time time) const {
  const PlainCells* latest = &cells[node];
  for (const PlainChange& change : changes) {
    if (change.node == node && change.time <= time) latest = &change.cells;
  }
  return *latest;
}

PlainTables RandomTables(const TablesOptions& options) { return TableMaker(options).Make(); }

}  // namespace sluice::test

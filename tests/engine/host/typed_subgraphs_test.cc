// A loader's typed batches, on random schemas, against a search of the plain tables.
#include <algorithm>
#include <bit>
#include <set>
#include <tuple>

#include "engine/host/graph_types.h"
#include "engine/host/typed_subgraph_writer.h"
#include "engine/rows/typed_rows.h"
#include "tests/support/plain_tables.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

using TreeMember = std::pair<NodeSetId, NodeId>;
// An edge's input, set, source, destination and weight.
using TreeEdge = std::tuple<int64_t, EdgeSetId, NodeId, NodeId, float>;

// Adds the edges of the tree of `seed`, with the last `fanout[hop]` of each past.
void SearchTables(const PlainTables& tables, std::span<const int> fanout, TreeMember seed,
                  Time time, int64_t input, std::multiset<TreeEdge>& edges) {
  std::set<TreeMember> seen = {seed};
  std::set<TreeMember> frontier;
  if (tables.nodes[seed.first].times[seed.second] <= time) frontier = seen;
  for (const int most : fanout) {
    for (const auto& [type, node] : std::exchange(frontier, {})) {
      for (EdgeSetId id = 0; id < tables.edges.size(); ++id) {
        const PlainEdges& set = tables.edges[id];
        if (set.dst != type) continue;
        std::vector<PlainEdge> past = set.lists[node];
        std::erase_if(past, [&](const PlainEdge& edge) { return edge.time > time; });
        if (set.timed && most >= 0 && std::ssize(past) > most)
          past.erase(past.begin(), past.end() - most);
        for (const PlainEdge& edge : past) {
          edges.emplace(input, id, edge.src, node, set.weighted ? edge.weight : 1);
          if (seen.emplace(set.src, edge.src).second) frontier.emplace(set.src, edge.src);
        }
      }
    }
  }
}

std::multiset<TreeEdge> TreeEdgesOf(const GraphTypes& types, const TypedSubgraph& batch) {
  std::multiset<TreeEdge> edges;
  for (EdgeSetId id = 0; id < types.edges.size(); ++id) {
    const TypedSubgraph::Nodes& sources = batch.nodes[types.edges[id].src];
    const TypedSubgraph::Nodes& destinations = batch.nodes[types.edges[id].dst];
    const std::span<const int64_t> ends = batch.edges[id].ends.values;
    for (size_t i = 0; i < ends.size() / 2; ++i) {
      const int64_t dst = ends[(ends.size() / 2) + i];
      EXPECT_EQ(sources.inputs.values[ends[i]], destinations.inputs.values[dst]);
      edges.emplace(destinations.inputs.values[dst], id, sources.ids.values[ends[i]],
                    destinations.ids.values[dst],
                    types.edges[id].weighted ? batch.edges[id].weights.values[i] : 1);
    }
  }
  return edges;
}

// The cells that a row of features and codes came from.
PlainCells CellsOfRow(const GraphTypes::Type& type, const TypedSubgraph::Rows& rows, size_t row) {
  PlainCells cells;
  for (const GraphTypes::Column& column : type.columns) {
    for (uint32_t i = column.first; i < column.first + column.width; ++i) {
      if (!column.coded) {
        cells.push_back(
            std::bit_cast<uint32_t>(rows.features.values[(row * type.feature_dim) + i]));
        continue;
      }
      cells.push_back(rows.codes.values[(row * type.code_dim) + i]);
      if (column.encoding == ColumnEncoding::kText)
        cells.back() |= rows.codes.values[(row * type.code_dim) + ++i] << 16;
    }
  }
  return cells;
}

class TypedSubgraphs : public testing::TestWithParam<uint64_t> {
 protected:
  // Edge types with no times are drawn by chance, so the reference takes those whole.
  TypedSubgraphs() {
    for (const PlainEdges& set : tables.edges) {
      if (!set.timed) options.edge_fanouts[set.name] = {-1, -1};
    }
  }

  // Each batch is sampled with no more memory than its footprint.
  std::vector<TypedSubgraph> Epoch() {
    const InputList list(graph, options);
    const TypedSubgraphBounds bounds(graph, list);
    const LinkEdges link_edges(sandbox.resources, graph, list);
    const InputLabels labels(sandbox.resources, list);
    Scanner scanner(sandbox.resources,
                    ScanShape::Smallest(graph.largest_column_bytes(), IoBackend::kAuto),
                    Caching::kNever);
    TypedSubgraphWriter writer(sandbox.resources, types, list, bounds, labels, 2);
    const Reservation rest =
        sandbox.memory.Reserve(sandbox.memory.available() - bounds.footprint -
                                   BlockSet::Footprint(graph.largest_column_bytes()),
                               "the rest");
    const TypedSubgraphSampler sampler(graph, scanner, list, bounds, link_edges);
    const InputOrder order(list.count, options, 0, {});
    std::vector<TypedSubgraph> batches;
    for (uint64_t index = 0; index < order.batches(); ++index) {
      TypedWindow window = sampler.Sample(order, {index, index + 1});
      ReadTypedCells(scanner, graph, window.rows);
      batches.push_back(writer.Write(window.samples[0], window.rows[0].typed));
    }
    return batches;
  }

  Sandbox sandbox;
  PlainTables tables = RandomTables({.seed = GetParam(), .hub = GetParam() % 2 * 700});
  Graph graph = Store(tables, sandbox.resources,
                      {.segments = 1 + (GetParam() % 3), .id_bytes = GetParam() < 4 ? 4U : 8U});
  GraphTypes types = TypesOf(graph);
  LoaderOptions options{.fanout = {3, 2}, .batch_size = 16, .shuffle = true, .edge_ids = true};
};

TEST_P(TypedSubgraphs, EachExampleHasItsLabelItsPastAndTheCellsOfItsTime) {
  options.split = Split::kTrain;
  for (const TypedSubgraph& batch : Epoch()) {
    std::multiset<TreeEdge> wanted;
    for (int64_t i = 0; const int64_t input : batch.inputs.ids.values) {
      const PlainExample& example = tables.splits[0][input];
      EXPECT_EQ(batch.classes.values[i], example.label);
      EXPECT_EQ(batch.nodes[tables.labelled].ids.values[i], example.seed.node);
      SearchTables(tables, options.fanout, {tables.labelled, example.seed.node}, example.seed.time,
                   i++, wanted);
    }
    ASSERT_EQ(TreeEdgesOf(types, batch), wanted);
    for (NodeSetId set = 0; set < types.nodes.size(); ++set) {
      const TypedSubgraph::Nodes& nodes = batch.nodes[set];
      for (size_t i = 0; i < nodes.ids.values.size(); ++i) {
        const Time time = batch.inputs.times.values[nodes.inputs.values[i]];
        ASSERT_EQ(CellsOfRow(types.nodes[set], nodes, i),
                  tables.nodes[set].CellsAt(nodes.ids.values[i], time));
      }
    }
  }
}

TEST_P(TypedSubgraphs, StoredEdgesAreEachALinkOnce) {
  options.links = {{.negatives = LoaderLinks::Negatives::kBinary}};
  options.fanout = {1, 0};
  options.batch_size = 200;
  options.edge_fanouts = {};
  for (const PlainEdges& set : tables.edges) {
    std::multiset<std::pair<int64_t, int64_t>> wanted;
    for (NodeId dst = 0; dst < set.lists.size(); ++dst) {
      for (const PlainEdge& edge : set.lists[dst]) wanted.emplace(edge.src, dst);
    }
    if (!set.key_column.empty() || wanted.empty()) continue;
    options.type = set.name;
    std::multiset<std::pair<int64_t, int64_t>> found;
    for (const TypedSubgraph& batch : Epoch()) {
      for (size_t i = 0; i < batch.inputs.ids.values.size(); ++i) {
        found.emplace(batch.nodes[set.src].ids.values[batch.inputs.sources.values[i]],
                      batch.nodes[set.dst].ids.values[batch.inputs.destinations.values[i]]);
      }
    }
    EXPECT_EQ(found, wanted) << set.name;
  }
}

INSTANTIATE_TEST_SUITE_P(RandomSchemas, TypedSubgraphs, testing::Range<uint64_t>(0, 8));

}  // namespace
}  // namespace sluice::test

// Graphs to partition, and a way to cut one and check the result.
#pragma once

#include <fstream>
#include <set>

#include "engine/partition/grain.h"
#include "engine/partition/partition.h"
#include "storage/base/keyed_random.h"
#include "tests/support/plain_graph.h"
#include "tests/support/sandbox.h"

namespace sluice::test::cuts {

using enum PartitionMethod;
using Edges = std::vector<std::pair<NodeId, NodeId>>;

// Stored in both directions. Every tenth node trains.
inline PlainGraph GraphOf(size_t nodes, const Edges& edges) {
  std::vector<std::set<NodeId>> lists(nodes);
  for (const auto& [u, v] : edges) {
    if (u == v) continue;
    lists[u].insert(v);
    lists[v].insert(u);
  }
  PlainGraph graph{.dim = 1, .features = std::vector<float>(nodes), .classes = 1};
  graph.labels.resize(nodes);
  for (const std::set<NodeId>& list : lists)
    graph.neighbours.emplace_back(list.begin(), list.end());
  for (NodeId node = 0; node < nodes; node += 10) graph.train.push_back(node);
  return graph;
}

inline PlainGraph Star(size_t nodes) {
  Edges edges;
  for (NodeId leaf = 1; leaf < nodes; ++leaf) edges.emplace_back(0, leaf);
  return GraphOf(nodes, edges);
}

inline PlainGraph Grid(size_t side) {
  Edges edges;
  for (NodeId node = 0; node < side * side; ++node) {
    if (node % side > 0) edges.emplace_back(node, node - 1);
    if (node >= side) edges.emplace_back(node, node - side);
  }
  return GraphOf(side * side, edges);
}

inline PlainGraph Triangles(size_t count, size_t isolated) {
  Edges edges;
  for (NodeId node = 0; node < 3 * count; ++node) {
    edges.emplace_back(node, (node / 3 * 3) + ((node + 1) % 3));
  }
  return GraphOf((3 * count) + isolated, edges);
}

// Node i is in community i % communities, and one edge in ten may leave it. Low nodes are hubs.
inline PlainGraph Communities(size_t nodes, size_t communities, size_t edge_count) {
  RandomStream random(RandomKey(1));
  Edges edges;
  while (edges.size() < edge_count) {
    const NodeId u = random.Below(nodes);
    const NodeId v = random.Below(random.Below(nodes) + 1);
    edges.emplace_back(u, random.Below(10) == 0 ? v : v - (v % communities) + (u % communities));
  }
  return GraphOf(nodes, edges);
}

struct Outcome {
  PartitionReport report;
  std::vector<uint32_t> parts;
  std::vector<std::string> notices;
};

inline std::set<uint32_t> PartsUsed(const Outcome& outcome) {
  return {outcome.parts.begin(), outcome.parts.end()};
}

class Case {
 public:
  explicit Case(PlainGraph made, bool undirected = true) : graph(std::move(made)) {
    Store(graph, data(), {.undirected = undirected});
  }

  Path data() const { return folder / "data"; }

  Outcome Run(PartitionOptions options, const SandboxOptions& resources = {}) const {
    const Sandbox box(resources);
    options.assignment = box.folder / "a.part";
    Outcome outcome{Partition(box.resources, data(), options, grain)};
    std::ifstream file(options.assignment);
    for (uint32_t part = 0; file >> part;) outcome.parts.push_back(part);
    outcome.notices = box.notices;
    EXPECT_EQ(box.memory.stats().working, 0);
    return outcome;
  }

  Outcome RunAtLeastBudget(PartitionOptions options, SandboxOptions resources = {}) const {
    options.dry_run = true;
    resources.memory = Run(options, resources).report.minimum_memory;
    options.dry_run = false;
    return Run(options, resources);
  }

  double Cut(const std::vector<uint32_t>& parts) const {
    double cut = 0;
    double edges = 0;
    for (NodeId node = 0; node < graph.nodes(); ++node) {
      for (const NodeId other : graph.neighbours[node]) cut += parts[node] != parts[other] ? 1 : 0;
      edges += static_cast<double>(graph.neighbours[node].size());
    }
    return cut / std::max(edges, 1.0);
  }

  // Of the parts that Communities planted.
  double PlantedCut(uint32_t communities) const {
    std::vector<uint32_t> planted(graph.nodes());
    for (NodeId node = 0; node < planted.size(); ++node) planted[node] = node % communities;
    return Cut(planted);
  }

  // No part may have more than `percent` of the mean, or the mean rounded up.
  void ExpectValid(const Outcome& outcome, uint32_t parts, size_t percent = 103) const {
    ASSERT_EQ(outcome.parts.size(), graph.nodes());
    std::vector<size_t> sizes(parts);
    for (const uint32_t part : outcome.parts) ++sizes.at(part);
    EXPECT_GT(std::ranges::min(sizes), 0);
    const size_t most =
        std::max(CeilDiv(graph.nodes(), parts), graph.nodes() * percent / 100 / parts);
    EXPECT_LE(std::ranges::max(sizes), most);
    EXPECT_DOUBLE_EQ(outcome.report.balance, static_cast<double>(std::ranges::max(sizes) * parts) /
                                                 static_cast<double>(graph.nodes()));
    EXPECT_DOUBLE_EQ(outcome.report.cut, Cut(outcome.parts));
  }

  PlainGraph graph;
  TempFolder folder;
  partition::Grain grain;
};

}  // namespace sluice::test::cuts

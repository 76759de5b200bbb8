#include <algorithm>
#include <cstring>
#include <set>
#include <string>
#include <vector>

#include "engine/sample/typed_footprint.h"
#include "tests/engine/typed_sampler/sampled_tables.h"
#include "tests/engine/typed_sampler/slow_sampler.h"

namespace sluice::test {
namespace {

std::vector<TimedNode> TimedSeedsOf(const Batch& batch) {
  std::vector<TimedNode> seeds;
  seeds.reserve(batch.seeds.nodes.size());
  for (size_t i = 0; i < batch.seeds.nodes.size(); ++i)
    seeds.push_back({batch.seeds.nodes[i], batch.seeds.times[i]});
  return seeds;
}

void ExpectWithinTypedBounds(const SampledTables& job, const Batch& batch) {
  const TypedBounds bounds = job.Bounds();
  for (size_t hop = 0; hop < job.sampling.hops(); ++hop) {
    for (size_t set = 0; const Frontier& frontier : batch.typed.hops[hop].frontiers)
      EXPECT_LE(frontier.nodes.size(), bounds.rows[hop][set++]);
    for (const TypedBlock& block : batch.typed.hops[hop].blocks) {
      EXPECT_LE(block.destinations.size(), bounds.blocks[hop][block.set].destinations);
      EXPECT_LE(block.indices.size(), bounds.blocks[hop][block.set].edges);
    }
  }
  for (size_t set = 0; const TypedInput& input : batch.typed.inputs)
    EXPECT_LE(input.nodes.size(), bounds.rows.back()[set++]);
  EXPECT_LE(batch.Charge(),
            TypedFootprint(job.graph, job.sampling, bounds, sizeof(int32_t)).complete());
}

// The tables as they were at `time`. numbers[set][node] is the node's number in `tables`.
PlainTables TablesAsOf(PlainTables tables, Time time, std::vector<std::vector<NodeId>>& numbers) {
  const auto renumbered = [&](NodeSetId set, NodeId node) -> NodeId {
    return std::ranges::lower_bound(numbers[set], node) - numbers[set].begin();
  };
  const auto keep_known = [&]<typename Row>(NodeSetId set, std::vector<Row>& rows) {
    std::vector<Row> known;
    for (const NodeId node : numbers[set]) known.push_back(rows[node]);
    rows = std::move(known);
  };
  numbers.assign(tables.nodes.size(), {});
  for (NodeSetId set = 0; set < tables.nodes.size(); ++set) {
    PlainNodes& nodes = tables.nodes[set];
    for (NodeId node = 0; node < nodes.count(); ++node) {
      if (nodes.times[node] <= time) numbers[set].push_back(node);
    }
    keep_known(set, nodes.times);
    keep_known(set, nodes.cells);
    std::erase_if(nodes.changes, [&](const PlainChange& change) { return change.time > time; });
    for (PlainChange& change : nodes.changes) change.node = renumbered(set, change.node);
  }
  for (PlainEdges& edges : tables.edges) {
    keep_known(edges.dst, edges.lists);
    for (std::vector<PlainEdge>& list : edges.lists) {
      std::erase_if(list, [&](const PlainEdge& edge) { return edge.time > time; });
      for (PlainEdge& edge : list) edge.src = renumbered(edges.src, edge.src);
    }
  }
  return tables;
}

// Adds a row to the plain tables, as an append would.
AppendedRow AddPlainRow(PlainTables& tables, uint64_t seed) {
  RandomStream random{RandomKey(seed)};
  const NodeSetId type = tables.labelled;
  PlainNodes& nodes = tables.nodes[type];
  const NodeId node = nodes.count();
  AppendedRow row{
      .time = nodes.timed ? static_cast<Time>(10 + random.Below(45)) * kOneDay : kAlways,
      .cells = nodes.cells[random.Below(node)]};
  nodes.times.push_back(row.time);
  nodes.cells.push_back(row.cells);
  for (PlainEdges& edges : tables.edges) {
    if (edges.dst == type) edges.lists.emplace_back();
  }
  for (PlainEdges& reverse : tables.edges) {
    if (reverse.dst != type || reverse.key_column.empty() || random.Below(5) == 0) continue;
    const NodeId named = row.keys[reverse.key_column] = random.Below(10);
    reverse.lists[node].push_back(
        {.src = named, .time = std::max(row.time, tables.nodes[reverse.src].times[named])});
    std::vector<PlainEdge>& list =
        std::ranges::find(tables.edges, reverse.name.substr(4), &PlainEdges::name)->lists[named];
    list.insert(std::ranges::upper_bound(list, row.time, {}, &PlainEdge::time),
                {.src = node, .time = row.time});
  }
  return row;
}

TEST(TypedSampler, AgreesWithASlowOneOnRandomSchemasInTheLeastMemory) {
  for (uint64_t seed = 0; seed < kRandomSchemas && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    SampledTables job(SampledTables::Tables(seed), seed);
    std::map<TimedNode, int32_t> labels;
    job.Epoch(0, [&](const Batch& batch) {
      const std::vector<TimedNode> seeds = TimedSeedsOf(batch);
      EXPECT_EQ(FirstDifference(NameArrays(batch.typed),
                                SampleSlowly(job.tables, job.spec, batch.index, seeds)),
                "");
      ExpectWithinTypedBounds(job, batch);
      for (size_t i = 0; i < seeds.size(); ++i) {
        const uint32_t row = batch.seeds.rows[i];
        EXPECT_TRUE(batch.typed.hops[0].frontiers[job.tables.labelled].nodes[row] == seeds[i]);
        std::memcpy(&labels[seeds[i]], &batch.seeds.labels[row * sizeof(int32_t)], sizeof(int32_t));
      }
    });
    EXPECT_EQ(labels.size(), job.tables.splits[0].size());
    for (const PlainExample& example : job.tables.splits[0])
      EXPECT_EQ(labels.at(example.seed), example.label);
  }
}

TEST(TypedSampler, FindsThePastOfAHubAtEveryTime) {
  for (uint64_t seed = 0; seed < 8 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    PlainTables tables = RandomTables({.seed = seed, .hub = 7 * kTimesPerFence, .days = 30});
    const PlainEdges& edges = tables.edges.front();
    const NodeId hub = std::ranges::max_element(edges.lists, {}, &std::vector<PlainEdge>::size) -
                       edges.lists.begin();
    tables.labelled = edges.dst;
    SampledTables job(std::move(tables), seed);
    job.sampling = TypedSampling::Of(job.graph, job.tables.labelled, {.fanout = {3}});
    std::vector<TimedNode> seeds;
    for (Time day = -1; day <= 30; ++day) seeds.push_back({hub, day * kOneDay});
    EXPECT_EQ(FirstDifference(NameArrays(job.One(seeds).typed),
                              SampleSlowly(job.tables, job.SpecFor(seeds), 0, seeds)),
              "");
  }
}

// The later graph has the new nodes among the old, as a new import has, and other segments.
TEST(TypedSampler, LaterRowsChangeNoBitOfABatch) {
  constexpr Time kToday = 25 * kOneDay;
  for (uint64_t seed = 0; seed < kRandomSchemas && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    SampledTables later(RandomTables({.seed = seed}), seed);
    std::vector<std::vector<NodeId>> numbers;
    SampledTables today(TablesAsOf(later.tables, kToday, numbers), seed + 1);
    today.sampling = later.sampling;
    today.spec.key = later.spec.key;

    const std::vector<NodeId>& known = numbers[later.tables.labelled];
    std::vector<TimedNode> seeds;
    std::vector<TimedNode> later_seeds;
    for (NodeId node = 0; node < known.size(); node += 3) {
      seeds.push_back({node, kToday - (static_cast<Time>(node % 4) * kOneDay)});
      later_seeds.push_back({known[node], seeds.back().time});
    }
    const Batch batch = today.One(seeds);
    for (NodeSetId set = 0; set < numbers.size(); ++set) {
      for (NodeId& node : batch.typed.inputs[set].nodes) node = numbers[set][node];
      for (const TypedHop& hop : batch.typed.hops) {
        for (TimedNode& node : hop.frontiers[set].nodes) node.node = numbers[set][node.node];
      }
    }
    for (TimedNode& node : batch.typed.unknown_seeds) node.node = known[node.node];
    EXPECT_EQ(FirstDifference(NameArrays(later.One(later_seeds).typed), NameArrays(batch.typed)),
              "");
  }
}

TEST(TypedSampler, MakesTheSameBatchesAtAnyBudgetOnAnyThreads) {
  for (uint64_t seed = 0; seed < 3 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    const PlainTables tables = RandomTables({.seed = seed, .nodes = 600, .examples = 150});
    std::vector<NamedArrays> first;
    std::set<uint64_t> window_counts;
    for (const auto& [spare, threads] : std::vector<std::pair<uint64_t, int>>{
             {0, 1}, {KiB(100), 2}, {KiB(400), 5}, {MiB(1), 1}, {MiB(100), 3}}) {
      SampledTables job(tables, seed, {.threads = threads});
      size_t count = 0;
      const Profile profile = job.Epoch(spare, [&](const Batch& batch) {
        if (spare == 0) first.push_back(NameArrays(batch.typed));
        EXPECT_EQ(FirstDifference(NameArrays(batch.typed), first.at(count++)), "");
      });
      EXPECT_EQ(count, job.spec.batches());
      window_counts.insert(profile.windows);
    }
    EXPECT_GT(window_counts.size(), 1);
  }
}

TEST(TypedSampler, SamplesANewRowAsIfItHadBeenAppended) {
  for (uint64_t seed = 0; seed < kRandomSchemas && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    SampledTables job(SampledTables::Tables(seed), seed);
    const NodeId node = job.tables.nodes[job.tables.labelled].count();
    const AppendedRow row = AddPlainRow(job.tables, seed);
    const std::vector<TimedNode> seeds = {
        {node, std::max(row.time, 35 * kOneDay)}, {node, 25 * kOneDay}, {1, kEndOfTime}};
    EXPECT_EQ(FirstDifference(NameArrays(job.One(seeds, &row).typed),
                              SampleSlowly(job.tables, job.SpecFor(seeds), 0, seeds)),
              "");
  }
}

TEST(TypedSampler, RefusesWhatTheGraphLacks) {
  SampledTables job(SampledTables::Tables(1), 1);
  const PlainNodes& nodes = job.tables.nodes[job.tables.labelled];
  const std::vector<TimedNode> seeds = {{nodes.count(), 0}};
  EXPECT_THAT([&] { job.One(seeds); }, FailsWith(ErrorKind::kUsage, "is not among the"));
  const AppendedRow row{.cells = nodes.cells[0], .keys = {{"shop", 0}}};
  EXPECT_THAT([&] { job.One(seeds, &row); },
              FailsWith(ErrorKind::kUsage, "has no foreign key \"shop\""));
  const ModelOptions model{.fanout = {2}, .edge_fanouts = {{"likes", {1}}}};
  EXPECT_THAT([&] { TypedSampling::Of(job.graph, 0, model); },
              FailsWith(ErrorKind::kUsage, "names the edge type \"likes\""));
}

TEST(TypedSampler, RefusesABudgetBelowTheLeast) {
  SampledTables job(SampledTables::Tables(1), 1);
  const Resources& resources = job.box.resources;
  const Devices devices = OpenCpu(resources);
  const uint64_t least = LeastTypedMemory(resources, job.graph, devices.list, job.Load()).host;
  const Reservation rest =
      resources.memory.Reserve(resources.memory.available() - least + 1, "the rest");
  EXPECT_THAT([&] { PlanTypedLoader(resources, job.graph, devices.list, job.Load()); },
              FailsWith(ErrorKind::kBudget, "lower --batch-size"));
}

}  // namespace
}  // namespace sluice::test

#include "tests/engine/batches.h"

#include <gtest/gtest.h>

#include "engine/pipeline/row_pass.h"

namespace sluice::test {
namespace {

struct Edge {
  NodeId source;
  Target target;
};

// The roots name the destinations. Returns them.
std::vector<NodeId> AddHop(const std::vector<Edge>& edges, size_t destinations, Hop& hop) {
  std::vector<NodeId> nodes(destinations);
  for (const Edge& edge : edges) {
    if (edge.target.root()) nodes.at(edge.target.destination()) = edge.source;
  }
  for (const NodeId node : nodes) hop[node];
  EXPECT_EQ(hop.size(), destinations);
  for (const Edge& edge : edges) {
    if (edge.target.root()) continue;
    std::vector<NodeId>& list = hop[nodes.at(edge.target.destination())];
    EXPECT_EQ(edge.target.first(), list.empty());
    list.push_back(edge.source);
  }
  return nodes;
}

PlainBatch Unpack(const SampledBatch& batch, EdgeKeys keys) {
  PlainBatch plain{.seeds = {batch.seeds.begin(), batch.seeds.end()},
                   .hops = std::vector<Hop>(batch.blocks.size() + 1)};
  std::vector<Edge> edges;
  for (const uint64_t key : batch.keys) edges.push_back({keys.SourceOf(key), keys.TargetOf(key)});
  std::vector<NodeId> sources = AddHop(edges, batch.scales.size(), plain.hops.back());
  for (size_t hop = batch.blocks.size(); hop-- > 0;) {
    const Block& block = batch.blocks[hop];
    EXPECT_EQ(block.sources(), sources.size());
    edges.clear();
    for (size_t source = 0; source < sources.size(); ++source) {
      for (size_t edge = block.offsets[source]; edge < block.offsets[source + 1]; ++edge) {
        edges.push_back({sources[source], block.targets[edge]});
      }
    }
    sources = AddHop(edges, block.destinations(), plain.hops[hop]);
  }
  for (size_t i = 0; i < plain.seeds.size(); ++i) {
    EXPECT_EQ(sources.at(batch.seed_rows[i]), plain.seeds[i]);
  }
  return plain;
}

}  // namespace

OpenGraph::OpenGraph(const Resources& resources, const Path& folder)
    : dataset(resources, folder),
      scanner(resources, ScanShape::Smallest(dataset.largest_file_bytes(), resources.io),
              Caching::kNever) {}

BatchSpec OpenGraph::Spec(uint32_t batch_size, std::vector<int> fanout, uint64_t seed) const {
  return {.seeds = &dataset.file("train"),
          .seed_bytes = dataset.manifest().id_bytes,
          .batch_size = batch_size,
          .shuffle = true,
          .labels = true,
          .fanout = std::move(fanout),
          .key = RandomKey(seed)};
}

std::vector<PlainBatch> OpenGraph::Sample(const BatchSpec& spec, Range indices) {
  Sampler sampler(dataset, scanner, spec);
  std::vector<SampledBatch> batches = sampler.SampleInnerHops(indices);
  sampler.SampleLastHop(batches);
  std::vector<PlainBatch> plain;
  plain.reserve(batches.size());
  for (const SampledBatch& batch : batches) {
    plain.push_back(Unpack(batch, EdgeKeys(dataset.info().nodes)));
  }
  return plain;
}

Profile OpenGraph::Load(const BatchSpec& spec, Precision precision, bool resident,
                        const Loader::Consumer& consume) const {
  const Resources& resources = scanner.resources();
  const SampledJob job{.hops = BoundHops(dataset.manifest(), spec.batch_size, spec.fanout),
                       .precision = precision,
                       .batches = spec.batches(),
                       .epochs = 1000};
  LoaderPlan plan = PlanLoader(resources, dataset, job);
  EXPECT_TRUE(plan.resident || !resident);
  if (plan.resident && !resident) {
    plan.resident = false;
    plan.window_bytes = 2 * plan.summary.batch_bytes;
  }
  if (!resident) plan.caching = Caching::kNever;
  Loader loader(resources, dataset, plan);
  Profile profile;
  loader.Run(spec, 0, profile, consume);
  RecordStorage(loader.scanner(), profile);
  return profile;
}

}  // namespace sluice::test

#include "tests/engine/batches.h"

#include <gtest/gtest.h>

#include "engine/sample/norms.h"
#include "engine/sample/sampler.h"

namespace sluice::test {
namespace {

struct PlainEdge {
  NodeId source;
  Target target;
};

// The roots name the destinations. Returns them.
std::vector<NodeId> AddHop(const std::vector<PlainEdge>& edges, size_t destinations, Hop& hop) {
  std::vector<NodeId> nodes(destinations);
  for (const PlainEdge& edge : edges) {
    if (edge.target.root()) nodes.at(edge.target.destination()) = edge.source;
  }
  for (const NodeId node : nodes) hop[node];
  EXPECT_EQ(hop.size(), destinations);
  for (const PlainEdge& edge : edges) {
    if (edge.target.root()) continue;
    std::vector<NodeId>& list = hop[nodes.at(edge.target.destination())];
    EXPECT_EQ(edge.target.first(), list.empty());
    list.push_back(edge.source);
  }
  return nodes;
}

PlainBatch Unpack(const Batch& batch, EdgeKeys keys) {
  PlainBatch plain{.seeds = {batch.seeds.nodes.begin(), batch.seeds.nodes.end()},
                   .hops = std::vector<Hop>(batch.hops.size() + 1)};
  std::vector<PlainEdge> edges;
  for (const uint64_t key : batch.input().keys)
    edges.push_back({keys.SourceOf(key), keys.TargetOf(key)});
  std::vector<NodeId> sources = AddHop(edges, batch.input().destinations(), plain.hops.back());
  for (size_t hop = batch.hops.size(); hop-- > 0;) {
    const Block& block = batch.block(hop);
    EXPECT_EQ(block.offsets.size(), sources.size() + 1);
    edges.clear();
    for (size_t source = 0; source < sources.size(); ++source) {
      for (size_t edge = block.offsets[source]; edge < block.offsets[source + 1]; ++edge) {
        edges.push_back({sources[source], block.targets[edge]});
      }
    }
    sources = AddHop(edges, block.normalisers.size(), plain.hops[hop]);
  }
  for (size_t i = 0; i < plain.seeds.size(); ++i) {
    EXPECT_EQ(sources.at(batch.seeds.rows[i]), plain.seeds[i]);
  }
  return plain;
}

}  // namespace

OpenGraph::OpenGraph(const Resources& resources, const Path& folder)
    : dataset(resources, folder),
      scanner(resources, ScanShape::Smallest(dataset.largest_column_bytes(), resources.io),
              Caching::kNever) {}

BatchSpec OpenGraph::Spec(uint32_t batch_size, const std::vector<int>& fanout,
                          uint64_t seed) const {
  return {.seeds = &dataset.split(Split::kTrain).file(),
          .seed_bytes = dataset.id_bytes(),
          .chosen = {0, dataset.info().train},
          .batch_size = batch_size,
          .shuffle = true,
          .labels = true,
          .hops = HopsFor({}, fanout),
          .key = RandomKey(seed)};
}

std::vector<PlainBatch> OpenGraph::Sample(const BatchSpec& spec, Range indices,
                                          const Graph* variant) {
  Sampler sampler(variant == nullptr ? dataset : *variant, scanner, spec);
  std::vector<Batch> batches = sampler.SampleInnerHops(indices);
  sampler.SampleLastHop(batches);
  std::vector<PlainBatch> plain;
  plain.reserve(batches.size());
  for (const Batch& batch : batches) {
    plain.push_back(Unpack(batch, EdgeKeys(dataset.info().nodes)));
  }
  return plain;
}

Profile OpenGraph::Load(const BatchSpec& spec, const Accumulators& input, const Devices& devices,
                        double kept, const std::function<void(const Batch&)>& consume) const {
  const Resources& resources = scanner.resources();
  const SampledJob job{.hops = BoundHops(dataset.edges().degrees, spec.batch_size, spec.hops),
                       .input = input,
                       .batches = spec.batches(),
                       .features = SampledJob::Features::kPassed};
  LoaderPlan plan = PlanLoader(resources, dataset, devices.list, job);
  plan.window.first_kept_row =
      static_cast<uint64_t>(static_cast<double>(dataset.info().nodes) * (1 - kept));
  plan.window.passes = kept < 1;
  plan.window.pulls = kept > 0;
  plan.window.batch_bytes *= 2;  // Doing both takes a copy of the keys.
  plan.window.bytes = plan.window.batch_bytes;
  plan.caching = Caching::kNever;
  const Graph graph = WithNorms(resources, dataset, spec.hops.front().aggregation);
  Loader loader(resources, graph, devices.list, plan);
  Profile profile;
  loader.Run(spec, 0, profile, [&](std::span<const Batch> batches) { consume(batches.front()); });
  loader.Record(profile);
  return profile;
}

}  // namespace sluice::test

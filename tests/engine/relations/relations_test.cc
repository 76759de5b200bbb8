// Relations in the encoder: the reverses, the sampled blocks, and the layers beside their
// definitions in doubles.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "engine/batch/bounds.h"
#include "engine/link/link_splits.h"
#include "engine/nn/batch_input.h"
#include "engine/nn/learner.h"
#include "engine/sample/reverses.h"
#include "engine/sample/sampler.h"
#include "storage/import/import.h"
#include "tests/engine/test_devices.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

constexpr uint32_t kTripleRelations = 3;
constexpr uint32_t kBothWayRelations = 2 * kTripleRelations;

using Triple = std::tuple<NodeId, uint32_t, NodeId>;

std::multiset<Triple> TriplesIn(const LinkSource& source) {
  std::multiset<Triple> triples;
  source([&](std::span<const Edge> edges) {
    for (const Edge& edge : edges) triples.emplace(edge.src, edge.value, edge.dst);
  });
  return triples;
}

// Random triples among few nodes, so that some are loops and some pairs have several. A tenth are
// held out.
struct TripleGraph {
  static Graph Make(Sandbox& sandbox) {
    RandomStream random(RandomKey(7));
    std::string text = "src,relation,dst\n";
    for (int i = 0; i < 400; ++i) {
      const uint64_t src = i % 5 == 0 ? 0 : random.Below(60);
      const uint64_t relation = random.Below(kTripleRelations);
      text += fmt::format("n{},r{},n{}\n", src, relation, random.Below(60));
    }
    WriteBytes(sandbox.folder / "triples.csv", text);
    Import(sandbox.resources, sandbox.folder / "data",
           {.triples = {sandbox.folder / "triples.csv"}});
    return {sandbox.resources, sandbox.folder / "data"};
  }

  std::multiset<Triple> EdgesOf(const Graph& graph) const {
    return TriplesIn(LinksOf(sandbox.resources, graph));
  }

  // The first batch of 12 links, without its last hop, which only fetches.
  Batch Sample(std::vector<HopSpec> hops) {
    Scanner scanner(sandbox.resources, ScanShape::Smallest(MiB(1), sandbox.resources.io),
                    Caching::kNever);
    const BatchSpec spec{.seeds = splits.file(Split::kTrain),
                         .seed_bytes = dataset.id_bytes(),
                         .chosen = {0, splits.size(Split::kTrain)},
                         .batch_size = 12,
                         .shuffle = true,
                         .hops = std::move(hops),
                         .negatives = 4};
    return std::move(Sampler(both_ways, scanner, spec).SampleInnerHops({0, 1}).front());
  }

  Sandbox sandbox;
  Graph dataset = Make(sandbox);
  LinkSplits splits{sandbox.resources, dataset, {0.05, 0.05}};
  Graph both_ways = WithReverses(sandbox.resources, splits.graph());
};

TEST(Reverses, AreTheEdgesTurnedRoundUnderRelationsOfTheirOwnAndAreWithinTheirBound) {
  const TripleGraph graph;
  std::multiset<Triple> expected = graph.EdgesOf(graph.dataset);
  for (const auto& [src, relation, dst] : graph.EdgesOf(graph.dataset))
    expected.emplace(dst, kTripleRelations + relation, src);

  const Graph both_ways = WithReverses(graph.sandbox.resources, graph.dataset);
  Scanner scanner(graph.sandbox.resources, ScanShape::Smallest(MiB(1), graph.sandbox.resources.io),
                  Caching::kNever);
  const uint64_t nodes = both_ways.info().nodes;
  const BatchSpec spec{
      .chosen = {0, nodes},
      .batch_size = static_cast<uint32_t>(nodes),
      .hops = HopsFor({.relations = kBothWayRelations}, std::array{kAllNeighbours})};
  const std::vector<Batch> batches = Sampler(both_ways, scanner, spec).SampleInnerHops({0, 1});
  const Block& block = batches.front().block(0);
  std::multiset<Triple> found;
  for (NodeId dst = 0; dst < nodes; ++dst) {
    for (uint32_t place = block.indptr[dst]; place < block.indptr[dst + 1]; ++place)
      found.emplace(block.indices[place], block.edge_relations[place], dst);
  }
  EXPECT_EQ(found, expected);

  const ReversesBound bound(graph.dataset);
  EXPECT_EQ(bound.degrees.edges, expected.size());
  EXPECT_GE(bound.degrees.max, both_ways.edges().degrees.max);
  EXPECT_GT(both_ways.edges().degrees.max, graph.dataset.edges().degrees.max);
  const std::vector<HopBound> hops = BoundHops(bound.degrees, nodes, spec.hops);
  EXPECT_LE(batches.front().Charge(), InnerHopsFootprint(hops, 0).kept);
}

TEST(RelationBlocks, HaveEveryTripleBothWaysButThoseBetweenTheEndsOfOwnOrHeldOutLinks) {
  TripleGraph graph;
  const Batch batch =
      graph.Sample(HopsFor({.relations = kBothWayRelations}, std::array{kAllNeighbours}));
  std::set<std::pair<NodeId, NodeId>> hidden;
  for (size_t i = 0; i < 12; ++i)
    hidden.insert(std::minmax(batch.seeds.nodes[i], batch.seeds.nodes[12 + i]));
  for (const Split split : {Split::kValid, Split::kTest}) {
    const auto links = LinksIn(graph.sandbox.memory, graph.dataset, graph.splits.file(split));
    for (const auto& [src, relation, dst] : TriplesIn(links)) hidden.insert(std::minmax(src, dst));
  }
  const std::set<NodeId> seeds(batch.seeds.nodes.begin(), batch.seeds.nodes.end());
  std::multiset<Triple> expected;
  for (const auto& [src, relation, dst] : graph.EdgesOf(graph.dataset)) {
    if (hidden.contains(std::minmax(src, dst))) continue;
    if (seeds.contains(dst)) expected.emplace(src, relation, dst);
    if (seeds.contains(src)) expected.emplace(dst, kTripleRelations + relation, src);
  }

  const Edges edges = batch.block(0).View();
  const auto triple = [&](uint32_t source, uint32_t relation, uint32_t destination) {
    return Triple(batch.frontier[source], relation, batch.frontier[edges.own_rows[destination]]);
  };
  std::multiset<Triple> by_destination;
  for (uint32_t d = 0; d < edges.destinations; ++d) {
    for (size_t place = edges.Into(d).begin; place < edges.Into(d).end; ++place)
      by_destination.insert(triple(edges.indices[place], edges.relations[place], d));
  }
  std::multiset<Triple> by_relation;
  for (uint32_t r = 0; r < kBothWayRelations; ++r) {
    for (size_t i = edges.OfRelation(r).begin; i < edges.OfRelation(r).end; ++i) {
      const EdgeRows ends = edges.relation_edges[i];
      by_relation.insert(triple(ends.source, r, ends.destination));
    }
  }
  EXPECT_GT(hidden.size(), 20);
  EXPECT_EQ(by_destination, expected);
  EXPECT_EQ(by_relation, expected);
}

// A model's tensors by name, and its input under the name "input".
using NamedDoubles = std::map<std::string, std::vector<double>>;

// One layer from its definition: a message for each edge, and for R-GCN a matrix for each message.
std::vector<double> SlowRelationalLayer(const NamedDoubles& named, size_t layer, const Block& block,
                                        const std::vector<double>& in) {
  const auto tensor = [&](std::string_view name) {
    const auto found = named.find(fmt::format("convs.{}.{}", layer, name));
    return found == named.end() ? std::span<const double>() : std::span(found->second);
  };
  const auto left = tensor("lin_l.weight");
  const auto right = tensor("lin_r.weight");
  const auto bias = tensor("lin_l.bias");
  const auto gates = tensor("gates");
  const auto shifts = tensor("shifts");
  const auto comp = tensor("comp");
  const size_t inputs = right.size() / bias.size();
  const size_t bases = left.size() / right.size();
  const auto message = [&](size_t source, size_t relation, size_t o, size_t c) {
    const double x = in[(source * inputs) + c];
    const size_t at = (relation * inputs) + c;
    if (!gates.empty()) return left[(o * inputs) + c] * ((gates[at] * x) + shifts[at]);
    if (comp.empty()) return left[(o * bases * inputs) + at] * x;
    double weight = 0;
    for (size_t b = 0; b < bases; ++b)
      weight += comp[(relation * bases) + b] * left[(((o * bases) + b) * inputs) + c];
    return weight * x;
  };
  std::vector<double> out;
  for (size_t d = 0; d < block.own_rows.size(); ++d) {
    const double count = block.indptr[d + 1] - block.indptr[d];
    for (size_t o = 0; o < bias.size(); ++o) {
      double sum = bias[o];
      for (size_t c = 0; c < inputs; ++c) {
        sum += right[(o * inputs) + c] * in[(block.own_rows[d] * inputs) + c];
        for (size_t place = block.indptr[d]; place < block.indptr[d + 1]; ++place)
          sum += message(block.indices[place], block.edge_relations[place], o, c) / count;
      }
      out.push_back(sum);
    }
  }
  return out;
}

std::vector<double> SlowRelationalModel(const NamedDoubles& named, const Batch& batch) {
  std::vector<double> hidden = SlowRelationalLayer(named, 0, batch.block(1), named.at("input"));
  for (double& value : hidden) value = std::max(value, 0.0);
  return SlowRelationalLayer(named, 1, batch.block(0), hidden);
}

// The slope of half the sum of the outputs' squares, along `direction` in one tensor.
double SlopeAlong(const NamedDoubles& named, const Batch& batch, const std::string& name,
                  const std::vector<double>& direction) {
  constexpr double kStep = 1e-7;
  double difference = 0;
  for (const double sign : {1.0, -1.0}) {
    NamedDoubles moved = named;
    for (size_t i = 0; i < direction.size(); ++i) moved.at(name)[i] += sign * kStep * direction[i];
    for (const double value : SlowRelationalModel(moved, batch))
      difference += sign * value * value / 2;
  }
  return difference / (2 * kStep);
}

NamedDoubles NamedDoublesOf(const Parameters& parameters, std::span<const float> input) {
  NamedDoubles named = {{"input", {input.begin(), input.end()}}};
  for (const TensorSpec& spec : parameters.tensors()) {
    const auto values = parameters.values().subspan(spec.floats.begin, spec.floats.size());
    named[spec.name].assign(values.begin(), values.end());
  }
  return named;
}

class RelationLayers : public OnHardware {};

TEST_P(RelationLayers, GiveTheOutputsAndGradientsOfTheirDefinitions) {
  constexpr uint32_t kInputs = portable::GatesBackward::kStrip + 3;
  for (const auto& [kind, bases] :
       {std::pair(ModelKind::kSage, 0U), {ModelKind::kGcn, 0U}, {ModelKind::kGcn, 2U}}) {
    SCOPED_TRACE(fmt::format("{} with {} bases", Name(kind), bases));
    TripleGraph graph;
    BufferManager& memory = graph.sandbox.memory;
    const ModelOptions options{.kind = kind, .fanout = {3, 4}, .hidden = 5, .bases = bases};
    const Model model(options, 0, 3, false,
                      {.learned_dim = kInputs, .relations = kBothWayRelations});
    const Batch batch = graph.Sample(model.Hops(options.fanout));
    RandomStream random(RandomKey(1));
    const auto draw = [&] { return static_cast<float>(random.Unit() - 0.5); };
    const Parameters weights(memory, model.tensors());
    std::ranges::generate(weights.values(), draw);
    std::vector<float> rows(batch.frontier.size() * kInputs);
    std::ranges::generate(rows, draw);
    const NamedDoubles named = NamedDoublesOf(weights, rows);

    const Devices devices = Opener({GetParam(), 1, MiB(64)})(graph.sandbox.resources);
    Device& device = devices.first();
    Uploader uploader(memory, device);
    Batch placed = graph.Sample(model.Hops(options.fanout));
    placed.Place(device, uploader);
    ModelInput input = ModelInputOf(placed);
    input.rows = Value::Leaf(batch.frontier.size(), kInputs,
                             device.Allocate(rows.size() * sizeof(float), ""), true);
    device.Write(input.rows.storage.data, std::as_bytes(std::span(rows)));
    Learner learner(device, model, Precision::kFp32);
    learner.SetWeights(weights);
    learner.ComputeGradient(input, {}, [&](const Scope& scope, const Value& out) {
      const Array<float> found = Download(device, memory, out);
      EXPECT_THAT(std::vector<double>(found.begin(), found.end()),
                  testing::Pointwise(testing::DoubleNear(1e-4), SlowRelationalModel(named, batch)));
      scope.tape().Backward(out, out.floats());
    });

    const Parameters gradient(memory, model.tensors());
    device.Read(gradient.bytes(), learner.gradient());
    device.Read(std::as_writable_bytes(std::span(rows)), GradientOf(device, input.rows).data);
    for (const auto& [name, values] : NamedDoublesOf(gradient, rows)) {
      std::vector<double> direction(values.size());
      std::ranges::generate(direction, draw);
      double slope = 0;
      double square = 0;
      for (size_t i = 0; i < values.size(); ++i) {
        slope += values[i] * direction[i];
        square += values[i] * values[i];
      }
      EXPECT_GT(square, 0) << name;
      EXPECT_NEAR(slope, SlopeAlong(named, batch, name, direction), 1e-4 * std::sqrt(square))
          << name;
    }
  }
}

SLUICE_ON_ALL_HARDWARE(RelationLayers);

}  // namespace
}  // namespace sluice::test

// The typed model against its definition, on random schemas and on each kind of device.
#include "engine/typed/typed_model.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>
#include <vector>

#include "engine/nn/batch_input.h"
#include "engine/nn/learner.h"
#include "engine/rows/single_batch.h"
#include "tests/engine/test_devices.h"
#include "tests/engine/typed_model/slow_typed_model.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

constexpr uint32_t kLearnedWidth = 5;
constexpr uint64_t kSchemasForModels = 10;  // The last has no times.

// Every option is on for some schemas and off for others.
ModelOptions VariedOptions(ModelKind kind, uint64_t schema) {
  ModelOptions options{.kind = kind,
                       .fanout = std::vector<int>(schema == 4 ? 3 : 2 - (schema % 5 == 1), 2),
                       .hidden = schema == 6 ? 66U : 6U,
                       .dropout = schema % 2 == 0 ? 0.3 : 0,
                       .heads = schema % 3 == 1 ? 1U : 3U,
                       .layer_norm = schema % 3 != 2,
                       .residual = schema % 4 == 3,
                       .edge_weights = schema % 4 != 1};
  if (kind == ModelKind::kGcn && schema != 0) options.bases = 1 + (schema % 3);
  return options;
}

ModelOptions WithAllUntimedEdges(ModelOptions options, const PlainTables& tables) {
  for (const PlainEdges& edges : tables.edges) {
    if (!edges.timed)
      options.edge_fanouts[edges.name].assign(options.fanout.size(), kAllNeighbours);
  }
  return options;
}

// Random tables, and a model of them in which no weight is as it starts.
struct TypedProblem {
  TypedProblem(ModelKind kind, uint64_t schema, int threads = 3)
      : box({.threads = threads}),
        tables(RandomTables({.seed = schema, .timed = schema + 1 != kSchemasForModels})),
        graph(Store(tables, box.resources)),
        options(WithAllUntimedEdges(VariedOptions(kind, schema), tables)),
        sampling(TypedSampling::Of(graph, tables.labelled, options)),
        encoders(Fitted(schema % 3 == 0)),
        model(options, encoders, graph, tables.classes, kLearnedWidth),
        weights(box.memory, model.tensors()) {
    weights.Initialise(RandomKey(schema));
    RandomStream random(RandomKey(1));
    for (float& weight : weights.values()) weight += static_cast<float>((random.Unit() - 0.5) / 4);
    std::set<TimedNode> some;
    for (const auto& split : tables.splits) {
      for (size_t i = 0; i < split.size(); i += 10) some.insert(split[i].seed);
    }
    seeds.assign(some.begin(), some.end());
  }

  // With learned inputs, a third of the seeds' type is as if it had been appended since.
  Encoders Fitted(bool learned) const {
    std::vector<std::string> types;
    if (learned) types.push_back(tables.nodes[tables.labelled].name);
    Encoders fitted = Encoders::Fit(box.resources, graph, sampling, 40 * kOneDay, types);
    for (NodeEncoder& type : fitted.nodes) type.learned_nodes -= type.learned_nodes / 3;
    return fitted;
  }

  Batch Sample(const Graph& from, const TypedSampling& how, std::span<const TimedNode> some) const {
    Scanner scanner(box.resources,
                    ScanShape::Smallest(from.largest_column_bytes(), IoBackend::kAuto),
                    Caching::kNever);
    return MakeTypedBatch(scanner, from,
                          {.chosen = {0, some.size()},
                           .batch_size = static_cast<uint32_t>(some.size()),
                           .typed = &how,
                           .listed_at = some});
  }

  Sandbox box;
  PlainTables tables;
  Graph graph;
  ModelOptions options;
  TypedSampling sampling;
  Encoders encoders;
  TypedModel model;
  Parameters weights;
  std::vector<TimedNode> seeds;  // Ascending, as the model's output rows are.
};

// A problem's model and batch on a device. The loss is the outputs' dot product with `upstream`.
struct PlacedProblem {
  PlacedProblem(TypedProblem& of, Hardware hardware, Precision precision = Precision::kFp32)
      : problem(of),
        devices(Opener({hardware, 1, MiB(96)})(of.box.resources)),
        learner(devices.first(), of.model, precision),
        batch(of.Sample(of.graph, of.sampling, of.seeds)),
        dropout{of.options.dropout, RandomKey(8)},
        upstream(of.seeds.size() * of.tables.classes),
        placed_upstream(devices.first().Allocate(upstream.size() * sizeof(float), "the loss")) {
    learner.SetWeights(of.weights);
    Uploader uploader(of.box.memory, devices.first());
    batch.Place(devices.first(), uploader);
    RandomStream random(RandomKey(2));
    for (float& value : upstream) value = static_cast<float>(random.Unit() - 0.5);
    devices.first().Write(placed_upstream.data, std::as_bytes(std::span(upstream)));
  }

  std::vector<float> Outputs(const Batch& of, Output output = Output::kLogits) const {
    const Array<float> values = learner.Compute(problem.box.memory, ModelInputOf(of), output);
    return {values.begin(), values.end()};
  }

  std::vector<float> Gradient() {
    learner.ComputeGradient(ModelInputOf(batch), dropout,
                            [&](const Scope& scope, const Value& out) {
                              scope.tape().Backward(out, {placed_upstream.floats(), out.width()});
                            });
    std::vector<float> gradient(problem.model.tensors().floats());
    devices.first().Read(std::as_writable_bytes(std::span(gradient)), learner.gradient());
    return gradient;
  }

  SlowTypedModel Slow(SlowTypedModel::DropoutFactor factor = {}) const {
    return {problem.tables,   problem.sampling, problem.options,
            problem.encoders, problem.weights,  std::move(factor)};
  }

  // Dropout is keyed by a node's row in its frontier.
  double DropoutFactor(size_t layer, size_t type, const TimedNode& node, uint32_t column) const {
    const size_t set = std::ranges::find(problem.tables.nodes, problem.encoders.nodes[type].name,
                                         &PlainNodes::name) -
                       problem.tables.nodes.begin();
    const auto& nodes = batch.typed.hops[batch.typed.hops.size() - 1 - layer].frontiers[set].nodes;
    const Dropout mine{dropout.rate, dropout.key.With(layer).With(type)};
    const uint64_t key = mine.RowKey(std::ranges::find(nodes, node) - nodes.begin());
    return Dropout::Bits(key, column) < mine.threshold() ? 0 : 1 / (1 - dropout.rate);
  }

  TypedProblem& problem;
  Devices devices;
  Learner learner;
  Batch batch;
  Dropout dropout;
  std::vector<float> upstream;
  DeviceBuffer placed_upstream;
};

// The floor is for gradients that are zero but for rounding.
double DistanceFrom(const std::vector<double>& expected, std::span<const float> actual,
                    double floor = 0) {
  EXPECT_EQ(expected.size(), actual.size());
  double apart = 0;
  double size = 0;
  for (size_t i = 0; i < std::min(expected.size(), actual.size()); ++i) {
    apart += std::pow(actual[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return apart == 0 ? 0 : std::sqrt(apart) / (std::sqrt(size) + floor);
}

void AppendTraced(const SlowTypedModel::Row& row, std::vector<double>& values) {
  for (const Traced& value : row) values.push_back(value.value);
}

// The bounds that `batch` just meets.
TypedBounds BoundsMetBy(const TypedBatch& batch, TypedBounds bounds) {
  for (size_t hop = 0; hop < batch.hops.size(); ++hop) {
    for (size_t set = 0; set < batch.inputs.size(); ++set) {
      bounds.rows[hop][set] = batch.hops[hop].frontiers[set].own_rows.size();
      bounds.rows.back()[set] = batch.inputs[set].nodes.size();
    }
    std::ranges::fill(bounds.blocks[hop], TypedBounds::Edges{});
    for (const TypedBlock& block : batch.hops[hop].blocks)
      bounds.blocks[hop][block.set] = {block.destinations.size(), block.indices.size()};
  }
  return bounds;
}

class TypedModelOn : public OnHardware {
 protected:
  static void CheckOutputs(const PlacedProblem& placed) {
    const TypedProblem& p = placed.problem;
    SlowTypedModel slow = placed.Slow();
    std::vector<double> logits;
    std::vector<double> embeddings;
    for (const TimedNode& seed : p.seeds) {
      AppendTraced(slow.Logits(seed), logits);
      AppendTraced(slow.Hidden(p.sampling.hops(), p.tables.labelled, seed), embeddings);
    }
    EXPECT_LT(DistanceFrom(logits, placed.Outputs(placed.batch)), 1e-5);
    EXPECT_LT(DistanceFrom(embeddings, placed.Outputs(placed.batch, Output::kEmbeddings)), 1e-5);
  }

  static void CheckGradients(PlacedProblem& placed) {
    SlowTypedModel slow = placed.Slow(std::bind_front(&PlacedProblem::DropoutFactor, &placed));
    Traced loss;
    auto factor = placed.upstream.begin();
    for (const TimedNode& seed : placed.problem.seeds) {
      for (const Traced& logit : slow.Logits(seed)) loss = loss + (*factor++ * logit);
    }
    const auto expected = slow.Gradients(loss);
    const std::vector<float> actual = placed.Gradient();
    for (const TensorSpec& spec : placed.problem.weights.tensors()) {
      const auto mine = std::span(actual).subspan(spec.floats.begin, spec.floats.size());
      EXPECT_LT(DistanceFrom(expected.at(spec.name), mine, 1e-2), 1e-4) << spec.name;
    }
  }

  // The device is left with just the footprint, and then with too little.
  static void CheckFootprints(PlacedProblem& placed) {
    const TypedProblem& p = placed.problem;
    const Device& device = placed.devices.first();
    const TypedBounds loose(p.graph, p.sampling, p.seeds.size(), p.tables.timed_task);
    const TypedBounds met = BoundsMetBy(placed.batch.typed, loose);
    const auto within = [&](uint64_t bytes, const auto& work) {
      const Reservation rest =
          device.memory().Reserve(device.memory().available() - bytes, "the rest");
      work();
    };
    const uint64_t forward = p.model.Footprint(device, Precision::kFp32, met, Output::kLogits);
    const uint64_t step = p.model.StepFootprint(device, Precision::kFp32, met);
    EXPECT_GE(p.model.Footprint(device, Precision::kFp32, loose, Output::kLogits), forward);
    EXPECT_GE(p.model.StepFootprint(device, Precision::kFp32, loose), step);
    const auto compute = [&] { placed.Outputs(placed.batch); };
    const auto learn = [&] { placed.Gradient(); };
    EXPECT_NO_THROW(within(forward, compute));
    EXPECT_NO_THROW(within(step, learn));
    EXPECT_THAT([&] { within(step / 2, learn); }, FailsWith(ErrorKind::kBudget, ""));
  }

  static void CheckKind(ModelKind kind) {
    for (uint64_t schema = 0; schema < kSchemasForModels; ++schema) {
      SCOPED_TRACE(testing::Message() << "schema " << schema);
      TypedProblem problem(kind, schema);
      PlacedProblem placed(problem, GetParam());
      CheckOutputs(placed);
      CheckGradients(placed);
      CheckFootprints(placed);
    }
  }
};

TEST_P(TypedModelOn, SageMatchesItsDefinitionWithinItsFootprint) { CheckKind(ModelKind::kSage); }
TEST_P(TypedModelOn, RgcnMatchesItsDefinitionWithinItsFootprint) { CheckKind(ModelKind::kGcn); }
TEST_P(TypedModelOn, GatMatchesItsDefinitionWithinItsFootprint) { CheckKind(ModelKind::kGat); }
TEST_P(TypedModelOn, NoneMatchesItsDefinitionWithinItsFootprint) { CheckKind(ModelKind::kNone); }

TEST_P(TypedModelOn, Bf16RoundsAndStaysNear) {
  TypedProblem problem(ModelKind::kSage, 2);
  const PlacedProblem wide(problem, GetParam());
  const PlacedProblem narrow(problem, GetParam(), Precision::kBf16);
  const std::vector<float> exact = wide.Outputs(wide.batch);
  const double distance = DistanceFrom({exact.begin(), exact.end()}, narrow.Outputs(narrow.batch));
  EXPECT_GT(distance, 1e-5);
  EXPECT_LT(distance, 2e-2);
}

SLUICE_ON_ALL_HARDWARE(TypedModelOn);

TEST(TypedModel, GivesASeedTheSameBitsInAnyBatch) {
  for (const ModelKind kind : {ModelKind::kSage, ModelKind::kGcn, ModelKind::kGat}) {
    for (const uint64_t schema : {0, 3, 6, 9}) {
      TypedProblem p(kind, schema);
      const PlacedProblem placed(p, Hardware::kCpu);
      std::vector<float> alone;
      for (const TimedNode& seed : p.seeds) {
        const std::vector<float> row = placed.Outputs(p.Sample(p.graph, p.sampling, {&seed, 1}));
        alone.insert(alone.end(), row.begin(), row.end());
      }
      EXPECT_EQ(alone, placed.Outputs(placed.batch)) << Name(kind) << " " << schema;
    }
  }
}

TEST(TypedModel, GivesTheSameGradientOnAnyNumberOfThreads) {
  const auto gradient = [](ModelKind kind, int threads) {
    TypedProblem p(kind, 0, threads);
    p.seeds.clear();
    for (NodeId node = 0; node < p.tables.nodes[p.tables.labelled].count(); ++node) {
      for (Time day = 30; day < 50; ++day) p.seeds.push_back({node, day * kOneDay});
    }
    return PlacedProblem(p, Hardware::kCpu).Gradient();
  };
  for (const ModelKind kind : {ModelKind::kSage, ModelKind::kGat})
    EXPECT_EQ(gradient(kind, 1), gradient(kind, 5)) << Name(kind);
}

TEST(TypedModel, EmbedsANearbyTypeWithItsFirstLayer) {
  size_t other_types = 0;
  for (uint64_t schema = 0; schema < kSchemasForModels; ++schema) {
    TypedProblem p(ModelKind::kSage, schema);
    if (p.sampling.hops() != 2) continue;
    const PlacedProblem placed(p, Hardware::kCpu);
    SlowTypedModel slow = placed.Slow();
    ModelOptions one_hop = p.options;
    one_hop.fanout.pop_back();
    one_hop = WithAllUntimedEdges(one_hop, p.tables);
    for (NodeSetId set = 0; set < p.tables.nodes.size(); ++set) {
      if (!p.sampling.Reaches(1, set)) continue;
      other_types += set == p.tables.labelled ? 0 : 1;
      const TimedNode seed{3, 49 * kOneDay};
      const Batch batch = p.Sample(p.graph, TypedSampling::Of(p.graph, set, one_hop), {&seed, 1});
      std::vector<double> expected;
      AppendTraced(slow.Hidden(1, set, seed), expected);
      EXPECT_LT(DistanceFrom(expected, placed.Outputs(batch, Output::kEmbeddings), 1e-2), 1e-5);
    }
  }
  EXPECT_GT(other_types, 0);
}

TEST(TypedModel, FindsItsTypesAndColumnsByName) {
  TypedProblem p(ModelKind::kSage, 2);
  const PlacedProblem placed(p, Hardware::kCpu);
  // Every type gains a first column, and the seeds gain a first edge type.
  PlainTables more = p.tables;
  for (PlainNodes& nodes : more.nodes) {
    nodes.fields.insert(nodes.fields.begin(), Field{.name = "new"});
    for (PlainCells& cells : nodes.cells) cells.insert(cells.begin(), 0x41000000);
    for (PlainChange& change : nodes.changes) change.cells.insert(change.cells.begin(), 0);
  }
  PlainEdges extra = *std::ranges::find(more.edges, more.labelled, &PlainEdges::dst);
  extra.name = "an extra";
  more.edges.insert(more.edges.begin(), extra);

  const Graph graph = Store(more, p.box.resources, {.segments = 3});
  const TypedModel model(p.options, p.encoders, graph, more.classes, kLearnedWidth);
  DeviceModel bound(placed.devices.first(), model, Precision::kFp32);
  bound.SetWeights(p.weights);
  const TypedSampling sampling = TypedSampling::Of(graph, p.encoders.SeedsIn(graph),
                                                   p.encoders.SamplingOptions(graph, p.options));
  const Batch batch = p.Sample(graph, sampling, p.seeds);
  const Array<float> found = bound.Compute(p.box.memory, ModelInputOf(batch), Output::kLogits);
  EXPECT_EQ(std::vector<float>(found.begin(), found.end()), placed.Outputs(placed.batch));
}

TEST(TypedModel, NamesWhatADataSetLacks) {
  const TypedProblem p(ModelKind::kSage, 2);
  const size_t type =
      std::ranges::find_if(p.encoders.nodes, [](const auto& n) { return !n.fields.empty(); }) -
      p.encoders.nodes.begin();
  const auto refuses = [&](const std::function<void(Encoders&)>& change, const std::string& text) {
    Encoders encoders = p.encoders;
    change(encoders);
    EXPECT_THAT([&] { Bind(encoders, p.graph); }, FailsWith(ErrorKind::kInput, text));
  };
  refuses([](Encoders& e) { e.nodes[0].name = "shops"; }, "no node type \"shops\"");
  refuses([](Encoders& e) { e.edges[0].name = "visits"; }, "no edge type \"visits\"");
  refuses([&](Encoders& e) { e.nodes.at(type).fields[0].name = "zip"; }, "no column \"zip\"");
  refuses([&](Encoders& e) { e.nodes.at(type).fields[0] = {"field0", ColumnEncoding::kVector, 9}; },
          "the model's is a vector of 9");
  refuses([](Encoders& e) { e.edges[0].timed = !e.edges[0].timed; }, "times, but in the model");
  refuses([](Encoders& e) { e.edges[0].src = "shops"; }, "in the model from shops");
}

TEST(TypedModel, RefusesOptionsByName) {
  const auto refuses = [](const ModelOptions& options, const std::string& text) {
    EXPECT_THAT([&] { TypedModel::Check(options); }, FailsWith(ErrorKind::kUsage, text));
  };
  refuses({.kind = ModelKind::kGin}, "--model gin");
  refuses({.kind = ModelKind::kSgc}, "--model sgc");
  refuses({.kind = ModelKind::kGat, .hidden = 10}, "multiple of --heads");
  refuses({.bases = 2}, "--bases is for --model gcn");
}

TEST(TypedModel, GivesRgcnABasisWhenItHasManyEdgeTypes) {
  const auto bases = [](size_t edge_types) {
    const Encoders encoders{
        .seeds = "a",
        .hops = 1,
        .nodes = {{.name = "a"}},
        .edges = std::vector(edge_types, EdgeEncoder{.src = "a", .dst = "a", .hops = {true}})};
    const TensorList tensors =
        TypedModel::TensorsOf({.kind = ModelKind::kGcn, .fanout = {2}}, encoders, 2);
    const auto basis = std::ranges::find(tensors.specs(), "layers.0.basis", &TensorSpec::name);
    return basis == tensors.specs().end() ? 0 : basis->shape[0];
  };
  EXPECT_EQ(bases(16), 0);
  EXPECT_EQ(bases(40), 16);
}

}  // namespace
}  // namespace sluice::test

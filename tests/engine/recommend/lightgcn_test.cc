// LightGCN and the losses of links, against their definitions in dense doubles.
#include <torch/csrc/autograd/autograd.h>

#include <algorithm>
#include <cmath>

#include "engine/nn/learner.h"
#include "engine/nn/link_loss.h"
#include "engine/sample/norms.h"
#include "engine/sample/reverses.h"
#include "engine/sample/sampler.h"
#include "engine/sample/seeds.h"
#include "engine/sample/whole_graph.h"
#include "engine/train/learned_rows.h"
#include "engine/train/trainer.h"
#include "tests/engine/reference_model.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

constexpr int64_t kLightNodes = 90;
constexpr int64_t kLightDim = 21;

// The adjacency of `graph` with each edge both ways.
at::Tensor BothWays(const PlainGraph& graph) {
  at::Tensor adjacency = at::zeros({kLightNodes, kLightNodes}, at::kDouble);
  auto cells = adjacency.accessor<double, 2>();
  for (int64_t dst = 0; dst < kLightNodes; ++dst) {
    for (const NodeId neighbour : graph.neighbours[dst]) {
      const auto src = static_cast<int64_t>(neighbour);
      if (src != dst) cells[dst][src] = cells[src][dst] = 1;
    }
  }
  return adjacency;
}

at::Tensor MeanOfPowers(const at::Tensor& adjacency, const at::Tensor& x, size_t layers) {
  const at::Tensor norms = adjacency.sum(1).clamp_min(1).rsqrt();
  const at::Tensor step = norms.unsqueeze(1) * adjacency * norms;
  std::vector<at::Tensor> outputs = {x};
  while (outputs.size() <= layers) outputs.push_back(step.mm(outputs.back()));
  return at::stack(outputs).mean(0);
}

template <typename Integers>
at::Tensor IndexOf(const Integers& values) {
  return at::tensor(std::vector<int64_t>(values.begin(), values.end()));
}

// The sum of the loss, one term at a time. `rows` is as in BatchLinks.
at::Tensor LossByDefinition(const at::Tensor& z, const std::vector<uint32_t>& rows, size_t links,
                            const LinkObjective& objective) {
  const size_t each = (rows.size() - (2 * links)) / objective.draws;
  const std::span<const uint64_t> sums = objective.negative_weights;
  at::Tensor total = at::zeros({}, at::kDouble);
  for (size_t draw = 0; draw < objective.draws; ++draw) {
    const Range asked = ShareOf(objective.Terms(links), objective.draws, draw);
    for (size_t query = asked.begin; query < asked.end; ++query) {
      std::vector<uint32_t> rivals = {rows[(query + links) % (2 * links)]};
      for (const uint32_t node : std::span(rows).subspan((2 * links) + (draw * each), each)) {
        if (node != rivals.front()) rivals.push_back(node);
      }
      at::Tensor logits = z.index_select(0, IndexOf(rivals)).mv(z[rows[query]]) /
                          (objective.temperature > 0 ? objective.temperature : 1);
      if (objective.loss == RankingLoss::kBpr) {
        total = total - at::log_sigmoid(logits[0] - logits.slice(0, 1)).mean();
        continue;
      }
      if (!sums.empty())
        logits =
            logits - IndexOf(sums).diff().to(at::kDouble).log().index_select(0, IndexOf(rivals));
      total = total - logits.log_softmax(0)[0];
    }
  }
  return total;
}

class LightGcnOn : public OnHardware {
 protected:
  LightGcnOn() { Store(plain, data.path()); }

  Sandbox sandbox;
  TempFolder data;
  PlainGraph plain = RandomGraph({.nodes = kLightNodes, .degree = 3, .split = 20});
};

TEST_P(LightGcnOn, TheWholeGraphGivesEachLossAndItsGradient) {
  constexpr size_t kLinks = 13;
  const Devices devices = Opener({GetParam(), 1, MiB(64)})(sandbox.resources);
  Device& device = devices.first();
  RandomStream random(RandomKey(5));
  std::vector<uint64_t> sums = {0};
  while (std::ssize(sums) <= kLightNodes) sums.push_back(sums.back() + 1 + random.Below(50));
  const std::vector<LinkObjective> objectives = {
      {.corrupt = Corrupt::kDst, .temperature = 0.2, .draws = 3, .negative_weights = sums},
      {.draws = 2, .l2 = 0.3},
      {.loss = RankingLoss::kBpr, .corrupt = Corrupt::kDst, .l2 = 0.1, .negative_weights = sums},
      // Two of these draws serve no link.
      {.loss = RankingLoss::kBpr, .corrupt = Corrupt::kDst, .temperature = 0.5, .draws = 15}};
  for (size_t layers = 1; layers <= objectives.size(); ++layers) {
    SCOPED_TRACE(layers);
    const LinkObjective& objective = objectives[layers - 1];
    const Model model({.kind = ModelKind::kLightGcn, .fanout = std::vector(layers, kAllNeighbours)},
                      0, kLightDim, false,
                      {.learned_dim = kLightDim,
                       .link = LinkShape{.dim = kLightDim},
                       .unit_outputs = objective.temperature > 0});
    const Graph graph = WithReverses(sandbox.resources, Graph(sandbox.resources, data.path()));
    const Batch batch = BatchOfGraph(
        sandbox.resources, WithNorms(sandbox.resources, graph, model.aggregation(0)), device);
    std::vector<float> vectors(kLightNodes * kLightDim);
    std::vector<uint32_t> rows((2 * kLinks) + (size_t{objective.draws} * 70));
    for (float& value : vectors) value = static_cast<float>(4 * (random.Unit() - 0.5));
    for (uint32_t& row : rows) row = random.Below(kLightNodes);
    const std::vector<NodeId> nodes(rows.begin(), rows.end());
    const std::vector<uint32_t> relations(kLinks);
    const ModelInput input{
        .hops = {batch.block(0).View()},
        .rows = Value::Leaf(kLightNodes, kLightDim,
                            device.Allocate(vectors.size() * sizeof(float), ""), true)};
    device.Write(input.rows.storage.data, std::as_bytes(std::span(vectors)));
    LossLog log(device);
    Learner(device, model, Precision::kFp32)
        .ComputeGradient(input, {}, [&](const Scope& scope, const Value& out) {
          BackpropagateLinks(device, sandbox.memory, model, scope, out,
                             {rows, relations, nullptr, nodes}, objective, 7, log);
        });

    const at::Tensor x =
        AsDoubles(vectors.data(), {kLightNodes, kLightDim}).set_requires_grad(true);
    at::Tensor z = MeanOfPowers(BothWays(plain), x, layers);
    if (objective.temperature > 0) z = z / z.square().sum(1, true).sqrt();
    const at::Tensor loss = LossByDefinition(z, rows, kLinks, objective);
    const at::Tensor penalty = x.index_select(0, IndexOf(rows)).square().sum() * objective.l2 / 2;
    EXPECT_NEAR(log.Take().at(0) / loss.item<double>(), 1, 1e-5);
    device.Read(std::as_writable_bytes(std::span(vectors)), GradientOf(device, input.rows).data);
    EXPECT_TRUE(AsDoubles(vectors.data(), {kLightNodes, kLightDim})
                    .allclose(torch::autograd::grad({(loss + penalty) / 7}, {x})[0], 1e-4, 1e-5));
  }
}

TEST_P(LightGcnOn, HopsThatTakeEveryNeighbourGiveTheOutputsAndGradientOfTheWholeGraph) {
  const at::Tensor adjacency = BothWays(plain);
  for (int64_t node = 0; node < kLightNodes; ++node) {
    const at::Tensor list = adjacency[node].nonzero().flatten().contiguous();
    plain.neighbours[node].assign(list.data_ptr<int64_t>(),
                                  list.data_ptr<int64_t>() + list.numel());
  }
  const TempFolder both;
  Store(plain, both.path(), {.undirected = true});
  const ModelOptions options{.kind = ModelKind::kLightGcn, .fanout = {kLightNodes, kLightNodes}};
  const Model model(options, 0, kLightDim, false, {kLightDim});
  const TableShape shape{kLightNodes, kLightDim, Optimiser::kSgd, kLightNodes, 1};
  const auto table = OpenLocalTable(sandbox.resources, shape, TableHome::kMemory, {}, 0);
  const auto values = [&] {
    return AsDoubles(table->resident(), {kLightNodes, static_cast<int64_t>(shape.stride())})
        .slice(1, 0, kLightDim);
  };
  const at::Tensor x = values().clone().set_requires_grad(true);
  const at::Tensor expected = MeanOfPowers(adjacency, x, 2).index_select(0, IndexOf(plain.train));

  OpenGraph open(sandbox.resources, both.path());
  BatchSpec spec = open.Spec(plain.train.size(), options.fanout);
  spec.hops = model.Hops(options.fanout);
  const Devices devices = Opener({GetParam(), 1, MiB(64)})(sandbox.resources);
  Device& device = devices.first();
  Learner learner(device, model, Precision::kFp32);
  LearnedRows rows(sandbox.resources, *table, 0, /*lr=*/1);
  const Graph graph = WithNorms(sandbox.resources, open.dataset, model.aggregation(0));
  Sampler sampler(graph, open.scanner, spec);
  Batch batch = std::move(sampler.SampleInnerHops({0, 1}).front());
  sampler.SampleLastHop({&batch, 1});
  Uploader uploader(sandbox.memory, device);
  batch.Place(device, uploader);
  const ModelInput input = rows.InputOf(device, batch, /*has_gradient=*/true);
  learner.ComputeGradient(input, {}, [&](const Scope& scope, const Value& out) {
    EXPECT_TRUE(AsDoubles(Download(device, sandbox.memory, out).data(), expected.sizes())
                    .allclose(expected, 1e-4, 1e-6));
    scope.tape().Backward(out, out.floats());
  });
  rows.Update(device, batch, input, 1);
  const at::Tensor gradient = torch::autograd::grad({expected.square().sum() / 2}, {x})[0];
  EXPECT_TRUE((x - values()).allclose(gradient, 1e-4, 1e-6));
}

// Training and ranking among candidates, whether or not the device keeps the table.
TEST_P(LightGcnOn, TrainsAsOnACpuAtAnyBudgetAndAcrossAStop) {
  Store(RandomGraph({.nodes = 4000, .degree = 2}), data / "large");
  std::string listed = "node\n";
  for (int node = 0; node < 4000; node += 3) listed += std::to_string(node) + "\n";
  WriteBytes(data / "candidates.csv", listed);
  TrainOptions options = DefaultsFor({}, {.model = ModelKind::kLightGcn});
  options.epochs = 1;
  options.batch_size = 2500;
  options.link.negatives = 16;
  options.link.eval_links = 40;
  options.link.hits = 200;
  options.link.candidates = data / "candidates.csv";
  const auto train = [&](const DeviceOptions& device, uint64_t stop_after = UINT64_MAX) {
    Sandbox own;
    const auto report = [&](const Progress& now) {
      if (now.stage == "epoch 1/1" && now.done == stop_after) own.stop.request_stop();
    };
    Monitor monitor({.progress = report, .stop = own.stop.get_token()});
    return Train({LocalFileSystem(), own.memory, own.pool, own.scratch, monitor}, data / "large",
                 options, Opener(device));
  };
  const DeviceOptions roomy{GetParam(), 1, MiB(128)};
  const TrainReport expected = train({});
  const TrainReport whole = train(roomy);
  EXPECT_NEAR(whole.epochs.at(0).loss, expected.epochs.at(0).loss, 1e-4);
  for (const auto& [name, score] : expected.test_scores)
    EXPECT_NEAR(whole.test_scores.at(name), score, 1e-3) << name;
  EXPECT_GT(whole.test_scores.at("recall@200"), 0);
  EXPECT_EQ(whole.trivial.test_scores, expected.trivial.test_scores);

  options.out = data / "run";
  options.resume = true;
  EXPECT_THAT([&] { train(roomy, 2); }, FailsWith(ErrorKind::kInterrupted, "--resume"));
  const TrainReport resumed = train({GetParam(), 1, whole.plan.minimum_device_memory});
  EXPECT_EQ(resumed.resumed_at_step, 2);
  EXPECT_EQ(resumed.weights_digest, whole.weights_digest);
  EXPECT_EQ(resumed.test_scores, whole.test_scores);
}

SLUICE_ON_ALL_HARDWARE(LightGcnOn);

TEST(Negatives, AreDrawnInProportionToTheirWeights) {
  Sandbox sandbox;
  Store(RandomGraph({.nodes = 20, .degree = 2, .split = 2}), sandbox.folder.path());
  const Graph graph(sandbox.resources, sandbox.folder.path());
  BlockFileWriter writer(sandbox.resources, kBlockBytes);
  writer.AppendValue(std::array<uint32_t, 3>{1, 0, 2});
  const auto links = writer.FinishAndOpen();
  std::vector<uint64_t> sums = {0};
  for (uint64_t node = 0; node < 20; ++node) sums.push_back(sums.back() + (node % 4));
  Scanner scanner(sandbox.resources, ScanShape::Smallest(0, IoBackend::kAuto), Caching::kNever);
  Batch batch;
  ChooseSeeds(scanner, graph,
              {.seeds = links.get(),
               .seed_bytes = 4,
               .chosen = {0, 1},
               .batch_size = 1,
               .negatives = 30'000,
               .corrupts_dst = true,
               .negative_weights = sums},
              {&batch, 1});
  for (uint64_t node = 0; node < 20; ++node) {
    const auto expected = static_cast<double>(1000 * (node % 4));
    EXPECT_NEAR(static_cast<double>(std::ranges::count(batch.seeds.nodes.span().subspan(2), node)),
                expected, 5 * std::sqrt(expected));
  }
}

}  // namespace
}  // namespace sluice::test

#include <torch/csrc/autograd/autograd.h>

#include <numeric>
#include <set>

#include "engine/link/link_splits.h"
#include "engine/nn/learner.h"
#include "engine/nn/link_loss.h"
#include "engine/sample/norms.h"
#include "engine/train/learned_rows.h"
#include "engine/train/trainer.h"
#include "tests/engine/reference_model.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

using Ends = std::pair<NodeId, NodeId>;

// Of each row of `a` and `r`, with each row of `t`.
at::Tensor Scores(Decoder decoder, const at::Tensor& a, const at::Tensor& r, const at::Tensor& t) {
  const auto complex = [](const at::Tensor& x) {
    return at::complex(x.chunk(2, 1)[0], x.chunk(2, 1)[1]);
  };
  if (decoder == Decoder::kDot) return a.mm(t.t());
  if (decoder == Decoder::kDistMult) return (a * r).mm(t.t());
  if (decoder == Decoder::kComplEx)
    return at::real((complex(a) * complex(r)).mm(complex(t).conj().t()));
  return -((a + r).unsqueeze(1) - t.unsqueeze(0)).square().sum(2);
}

at::Tensor Cubes(Decoder decoder, const at::Tensor& x) {
  if (decoder != Decoder::kComplEx) return x.abs().pow(3).sum();
  return (x.chunk(2, 1)[0].square() + x.chunk(2, 1)[1].square()).pow(1.5).sum();
}

at::Tensor Downloaded(Device& device, const float* values, int64_t rows, int64_t columns) {
  std::vector<float> host(rows * columns);
  device.Read(std::as_writable_bytes(std::span(host)), values);
  return AsDoubles(host.data(), {rows, columns});
}

class Links : public OnHardware {};

TEST_P(Links, EachDecodersLossAndGradientsFollowItsDefinition) {
  constexpr int64_t kRows = 40;
  constexpr int64_t kDim = 22;
  constexpr int64_t kLinks = 33;
  constexpr double kPenalty = 0.07;
  for (const Decoder decoder :
       {Decoder::kDot, Decoder::kDistMult, Decoder::kComplEx, Decoder::kTransE}) {
    SCOPED_TRACE(Name(decoder));
    Sandbox sandbox;
    const Devices devices = Opener({GetParam(), 1, MiB(64)})(sandbox.resources);
    Device& device = devices.first();
    const LinkShape shape{decoder, kDim, /*relations=*/3};
    const Model model({}, 0, kDim, false, {kDim, /*bare=*/true, shape});
    const Parameters weights(sandbox.memory, model.tensors());
    weights.Initialise(RandomKey(1));
    Learner learner(device, model, Precision::kFp32);
    learner.SetWeights(weights);
    learner.ClearGradient();

    RandomStream random(RandomKey(2));
    std::vector<float> vectors(kRows * kDim);
    std::vector<uint32_t> rows((2 * kLinks) + 150);
    std::vector<uint32_t> relations(kLinks);
    for (float& value : vectors) value = static_cast<float>(random.Unit() - 0.5);
    for (uint32_t& row : rows) row = random.Below(kRows - 1);
    for (uint32_t& relation : relations) relation = random.Below(3);
    const Value out =
        Value::Leaf(kRows, kDim, device.Allocate(vectors.size() * sizeof(float), ""), true);
    device.Write(out.storage.data, std::as_bytes(std::span(vectors)));
    Tape tape(device, Precision::kFp32);
    LossLog log(device);
    BackpropagateLinks(device, sandbox.memory, model,
                       {tape, model.tensors(), learner.weights(), learner.gradient()}, out,
                       {rows, relations}, {.n3 = kPenalty}, 5, log);
    const double loss = log.Take().at(0);

    const bool typed = decoder != Decoder::kDot;
    const at::Tensor z = AsDoubles(vectors.data(), {kRows, kDim}).set_requires_grad(true);
    const at::Tensor table =
        (typed ? AsDoubles(weights.values().data(), {6, kDim}) : at::zeros({6, kDim}, at::kDouble))
            .set_requires_grad(true);
    const at::Tensor all = at::tensor(std::vector<int64_t>(rows.begin(), rows.end()));
    const at::Tensor forwards =
        at::tensor(std::vector<int64_t>(relations.begin(), relations.end()));
    const at::Tensor asks = all.slice(0, 0, 2 * kLinks);
    const at::Tensor answers = asks.roll(kLinks);
    const at::Tensor negatives = all.slice(0, 2 * kLinks);
    const at::Tensor a = z.index_select(0, asks);
    const at::Tensor t = z.index_select(0, answers);
    const at::Tensor r = table.index_select(0, at::cat({forwards, forwards + 3}));
    const at::Tensor own = Scores(decoder, a, r, t).diagonal().unsqueeze(1);
    const at::Tensor others =
        Scores(decoder, a, r, z.index_select(0, negatives))
            .masked_fill(answers.unsqueeze(1) == negatives.unsqueeze(0), -INFINITY);
    const at::Tensor expected = -at::cat({own, others}, 1).log_softmax(1).select(1, 0).sum();
    const at::Tensor penalty = Cubes(decoder, a) + Cubes(decoder, t) + Cubes(decoder, r);
    const auto gradients =
        torch::autograd::grad({(expected + (kPenalty * penalty)) / 5}, {z, table});

    EXPECT_NEAR(loss / expected.item<double>(), 1, 1e-5);
    EXPECT_TRUE(Downloaded(device, GradientOf(device, out).data, kRows, kDim)
                    .allclose(gradients[0], 1e-4, 1e-5));
    EXPECT_TRUE(!typed ||
                Downloaded(device, learner.gradient(), 6, kDim).allclose(gradients[1], 1e-4, 1e-5));
  }
}

// The table's rows are the graph's last features, so the reference sees them as features.
TEST_P(Links, LearnedInputsGiveEveryModelsOutputAndItsSlope) {
  constexpr uint32_t kFeatures = 5;
  constexpr uint32_t kLearned = 7;
  for (const ModelKind kind : {ModelKind::kSage, ModelKind::kGcn, ModelKind::kGat, ModelKind::kGin,
                               ModelKind::kSgc, ModelKind::kNone}) {
    SCOPED_TRACE(Name(kind));
    Sandbox sandbox;
    const PlainGraph stored =
        RandomGraph({.nodes = 200, .dim = kFeatures, .split = 30, .weighted = true});
    Store(stored, sandbox.folder.path());
    const TableShape shape{stored.nodes(), kLearned, Optimiser::kSgd, stored.nodes(), 1};
    const auto table = OpenLocalTable(sandbox.resources, shape, TableHome::kMemory, {}, 0);
    const std::vector<float> before(table->resident(),
                                    table->resident() + (shape.rows * shape.stride()));
    const ModelOptions options{.kind = kind,
                               .fanout = {3, 3},
                               .hidden = 8,
                               .heads = 2,
                               .residual = kind == ModelKind::kGcn};
    const Model model(options, kFeatures, stored.classes, true, {kLearned});
    const Parameters weights(sandbox.memory, model.tensors());
    weights.Initialise(RandomKey(1));

    OpenGraph open(sandbox.resources, sandbox.folder.path());
    BatchSpec spec = open.Spec(30, options.fanout);
    const PlainBatch plain = open.Sample(spec, {0, 1}).front();
    spec.hops = model.Hops(options.fanout);
    const Devices devices = Opener({GetParam(), 1, MiB(64)})(sandbox.resources);
    Device& device = devices.first();
    Learner learner(device, model, Precision::kFp32);
    learner.SetWeights(weights);
    LearnedRows rows(sandbox.resources, *table, 0, /*lr=*/1);
    double loss = 0;
    open.Load(spec, model.InputLayout(Precision::kFp32), devices, 0.5, [&](const Batch& batch) {
      const ModelInput input = rows.InputOf(device, batch, /*has_gradient=*/true);
      // Half the sum of the squares of the outputs.
      learner.ComputeGradient(input, {}, [&](const Scope& scope, const Value& out) {
        for (const float value : Download(device, sandbox.memory, out)) loss += value * value / 2;
        scope.tape().Backward(out, out.floats());
      });
      rows.Update(device, batch, input, 1);
    });

    // The step was the negated gradient. Along it, the loss falls by its squared length.
    const auto loss_at = [&](double share) {
      PlainGraph graph = stored;
      graph.dim = kFeatures + kLearned;
      graph.features.clear();
      for (size_t node = 0; node < stored.nodes(); ++node) {
        std::copy_n(&stored.features[node * kFeatures], kFeatures,
                    std::back_inserter(graph.features));
        for (size_t at = node * shape.stride(); at < (node * shape.stride()) + kLearned; ++at)
          graph.features.push_back(std::lerp(before[at], table->resident()[at], share));
      }
      return ReferenceOutput(graph, plain, options, TensorsOf(weights), 2)
                 .square()
                 .sum()
                 .item<double>() /
             2;
    };
    double square = 0;
    for (size_t at = 0; at < before.size(); ++at)
      square += std::pow(table->resident()[at] - before[at], 2);
    ASSERT_GT(square, 0);
    const double share = 1e-3 / std::sqrt(square);
    EXPECT_NEAR(loss / loss_at(0), 1, 1e-5);
    EXPECT_NEAR((loss_at(-share) - loss_at(share)) / (2 * share) / square, 1, 5e-3);
  }
}

TEST_P(Links, ATableOnDiskGivesTheWeightsOfOneInMemoryAtTheLeastBudget) {
  const TempFolder data;
  Store(RandomGraph({.nodes = 1500, .degree = 3}), data.path());
  for (const Task task : {Task::kLink, Task::kNode}) {
    TrainOptions options{.model = {.fanout = {2}, .hidden = 8},
                         .epochs = 2,
                         .batch_size = task == Task::kLink ? 64U : 20U,
                         .lr = 0.02,
                         .task = task,
                         .inputs = Inputs::kBoth,
                         .learned = {.dim = 6}};
    if (task == Task::kLink) options.link = {.decoder = Decoder::kTransE, .negatives = 20};
    const auto train = [&](uint64_t memory) {
      return Train(Sandbox({.memory = memory}).resources, data.path(), options,
                   Opener({.hardware = GetParam()}));
    };
    const TrainReport in_memory = train(MiB(256));
    EXPECT_LT(in_memory.epochs.back().loss, in_memory.epochs.front().loss);
    options.table.memory = KiB(100);
    for (const uint64_t memory : {MiB(256), train(MiB(256)).plan.minimum_memory}) {
      const TrainReport paged = train(memory);
      EXPECT_EQ(paged.table.home, TableHome::kDisk);
      EXPECT_EQ(paged.weights_digest, in_memory.weights_digest);
      EXPECT_EQ(paged.test_scores, in_memory.test_scores);
    }
  }
}

SLUICE_ON_ALL_HARDWARE(Links);

std::set<Ends> EndsOf(BufferManager& memory, const Graph& dataset, const BlockFile& file) {
  std::set<Ends> ends;
  ScanLinks(memory, dataset, file, [&](std::span<const Edge> links) {
    for (const Edge& link : links) ends.emplace(link.src, link.dst);
  });
  return ends;
}

// Node 1 is a hub, and here links back to all that link to it.
PlainGraph WithMutualEdges() {
  PlainGraph graph = RandomGraph({.nodes = 300});
  for (const NodeId node : graph.neighbours[1]) {
    std::vector<NodeId>& list = graph.neighbours[node];
    if (!std::ranges::binary_search(list, 1)) list.insert(std::ranges::lower_bound(list, 1), 1);
  }
  return graph;
}

TEST(LeakGuard, RemovesAHeldOutLinkThatWasPlantedAmongTheEdgesAndItsReverse) {
  Sandbox sandbox;
  const PlainGraph graph = WithMutualEdges();
  Store(graph, sandbox.folder.path());
  const Graph dataset(sandbox.resources, sandbox.folder.path());
  const NodeId other = graph.neighbours[1].back();
  BlockFileWriter test(sandbox.resources, kBlockBytes);
  AppendLink(test, 4, {other, 1});
  const LinkSplits splits(sandbox.resources, dataset, {}, {nullptr, test.FinishAndOpen()});

  std::set<Ends> expected;
  for (NodeId node = 0; node < graph.nodes(); ++node) {
    for (const NodeId source : graph.neighbours[node]) expected.emplace(source, node);
  }
  ASSERT_EQ(expected.erase({other, 1}), 1);
  ASSERT_EQ(expected.erase({1, other}), 1);
  EXPECT_EQ(EndsOf(sandbox.memory, dataset, *splits.file(Split::kTrain)), expected);
  std::set<Ends> carrying;
  ScanEdges(sandbox.resources, splits.graph(), EdgeValue::kNone, [&](std::span<const Edge> edges) {
    for (const Edge& edge : edges) carrying.emplace(edge.src, edge.dst);
  });
  EXPECT_EQ(carrying, expected);
  EXPECT_EQ(splits.counts().hidden_edges, 2);
  EXPECT_EQ(dataset.info().edges, expected.size() + 2);
}

TEST(LeakGuard, ABatchSeesEveryEdgeButThoseBetweenTheEndsOfItsLinksOrOfHeldOutOnes) {
  for (const uint32_t id_bytes : {4, 8}) {
    Sandbox sandbox;
    const PlainGraph graph = WithMutualEdges();
    Store(graph, sandbox.folder.path(), {.id_bytes = id_bytes});
    OpenGraph open(sandbox.resources, sandbox.folder.path());
    const uint64_t edges = open.dataset.info().edges;
    BatchSpec spec = open.Spec(200, {kAllNeighbours, kAllNeighbours});
    const LinkSplits splits(sandbox.resources, open.dataset, {0.1, 0.2, /*seed=*/5});
    EXPECT_EQ(splits.counts().train + splits.counts().valid + splits.counts().test, edges);
    EXPECT_NEAR(splits.counts().test, 0.2 * edges, 0.04 * edges);
    spec.seeds = splits.file(Split::kTrain);
    spec.chosen = {0, splits.size(Split::kTrain)};
    spec.labels = false;
    spec.negatives = 9;

    std::set<Ends> held_out = EndsOf(sandbox.memory, open.dataset, *splits.file(Split::kValid));
    held_out.merge(EndsOf(sandbox.memory, open.dataset, *splits.file(Split::kTest)));
    std::set<Ends> trained;
    for (const PlainBatch& batch : open.Sample(spec, {0, spec.batches()}, &splits.graph())) {
      std::set<Ends> hidden = held_out;
      const size_t links = (batch.seeds.size() - 9) / 2;
      for (size_t i = 0; i < links; ++i) {
        ASSERT_TRUE(trained.emplace(batch.seeds[i], batch.seeds[links + i]).second);
        hidden.emplace(batch.seeds[i], batch.seeds[links + i]);
      }
      for (const Hop& hop : batch.hops) {
        for (const auto& [node, sources] : hop) {
          std::vector<NodeId> expected = graph.neighbours[node];
          std::erase_if(expected, [&](NodeId source) {
            return hidden.contains({source, node}) || hidden.contains({node, source});
          });
          ASSERT_EQ(sources, expected);
        }
      }
    }
    EXPECT_EQ(trained, EndsOf(sandbox.memory, open.dataset, *splits.file(Split::kTrain)));
  }
}

}  // namespace
}  // namespace sluice::test

#include "engine/embed/embed.h"

#include <cmath>
#include <map>
#include <numeric>

#include "engine/embed/alias.h"
#include "engine/embed/embed_run.h"
#include "engine/embed/walker.h"
#include "engine/kernels/targets.h"
#include "tests/support/faulty_file_system.h"
#include "tests/support/plain_graph.h"
#include "tests/support/sandbox.h"

// After targets.h, which it depends on.
#include <hwy/targets.h>

namespace sluice::test {
namespace {

using Nodes = std::vector<NodeId>;

TEST(Alias, GivesEachEntryItsShareOfTheWeight) {
  RandomStream random(RandomKey(3));
  for (const size_t size : {1, 2, 7, 1000}) {
    std::vector<double> weights(size);
    for (double& weight : weights) weight = random.Below(4) == 0 ? 0 : std::pow(random.Unit(), 8);
    weights[size / 2] = 1;
    std::vector<Alias> table;
    table.reserve(size);
    for (const double weight : weights) table.push_back({static_cast<float>(weight), 0});
    ASSERT_TRUE(BuildAliases(table));
    std::vector<double> chances(size);
    for (size_t i = 0; i < size; ++i) {
      const double keep = std::min(table[i].keep, 1.0F);
      chances[i] += keep / size;
      chances[table[i].other] += (1 - keep) / size;
    }
    const double total = std::reduce(weights.begin(), weights.end());
    for (size_t i = 0; i < size; ++i) EXPECT_NEAR(chances[i], weights[i] / total, 1e-6);
  }
}

// One group, from the definition.
double StepGroup(const TableShape& shape, std::vector<float>& rows, std::span<const Pair> pairs,
                 std::span<const Slot> negatives, double lr) {
  const std::vector<float> before = rows;
  const auto row = [&](Slot slot) { return &before[slot * shape.stride()]; };
  std::map<Slot, std::vector<double>> descents;
  for (const Slot negative : negatives) descents[negative].resize(shape.dim);
  double loss = 0;
  for (const auto [centre, context] : pairs) {
    const auto add = [&](Slot other, double sign) {
      const double score =
          sign * std::inner_product(row(centre), row(centre) + shape.dim, row(other), 0.0);
      loss += std::log1p(std::exp(-score));
      for (const auto& [own, by] : {std::pair(centre, other), std::pair(other, centre)}) {
        descents[own].resize(shape.dim);
        for (size_t c = 0; c < shape.dim; ++c)
          descents[own][c] += sign * row(by)[c] / (1 + std::exp(score));
      }
    };
    add(context, 1);
    for (const Slot negative : negatives) add(negative, -1);
  }
  for (auto& [slot, descent] : descents) {
    float* const values = &rows[slot * shape.stride()];
    float* const state = values + shape.width();
    double rate = lr;
    if (shape.optimiser == Optimiser::kAdagrad) {
      *state +=
          std::inner_product(descent.begin(), descent.end(), descent.begin(), 0.0) / shape.dim;
      rate /= std::sqrt(*state);
    }
    for (size_t c = 0; c < shape.dim; ++c) {
      if (shape.optimiser == Optimiser::kMomentum)
        descent[c] = state[c] = (0.9 * state[c]) + (0.1 * descent[c]);
      values[c] += rate * descent[c];
    }
  }
  return loss;
}

TEST(SkipGram, FollowsTheDefinitionOnEveryVectorUnit) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const Optimiser optimiser : {Optimiser::kSgd, Optimiser::kMomentum, Optimiser::kAdagrad}) {
      for (const auto [dim, negatives] : {std::pair(3U, 1U), {128, 5}, {210, 9}}) {
        const TableShape shape{100, dim, optimiser, 100, 0.4F};
        std::vector<float> rows(shape.rows * shape.stride());
        shape.Initial(0, rows);
        std::vector<float> expected = rows;
        // No row is twice in a group, but the groups share rows, and the last is short.
        std::vector<Pair> pairs;
        std::vector<Slot> drawn;
        double loss = 0;
        for (uint64_t group = 0; group < 3; ++group) {
          const RandomPermutation order(shape.rows, RandomKey(group));
          const size_t size = group == 2 ? 5 : kGroupPairs;
          for (size_t i = 0; i < size; ++i)
            pairs.push_back({Slot(order(2 * i)), Slot(order((2 * i) + 1))});
          for (size_t k = 0; k < negatives; ++k) drawn.push_back(order(50 + k));
          loss += StepGroup(shape, expected, std::span(pairs).last(size),
                            std::span(drawn).last(negatives), 0.05);
        }
        std::vector<float> scratch(SkipGramJob::ScratchFloats(shape, negatives));
        EXPECT_NEAR(TrainPairs({shape, {rows.data()}, negatives, 0.05F}, pairs, drawn.data(),
                               scratch.data()) /
                        loss,
                    1, 1e-5);
        EXPECT_THAT(rows, testing::Pointwise(testing::FloatNear(1e-4), expected))
            << hwy::TargetName(target) << " " << Name(optimiser) << " " << dim;
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

std::vector<Nodes> WalksOn(const PlainGraph& graph, const EmbedOptions& options, int threads = 2,
                           uint64_t wave_tiles = 64, uint32_t id_bytes = 4) {
  Sandbox sandbox({.threads = threads});
  Store(graph, sandbox.folder.path(), {.id_bytes = id_bytes});
  Graph dataset(sandbox.resources, sandbox.folder.path());
  const Recipe recipe(options, dataset.info());
  const WalkGraph lists(sandbox.resources, recipe, dataset);
  Scanner scanner(sandbox.resources, ScanShape::Smallest(MiB(64), IoBackend::kAuto), Caching::kAll);
  const Stretch stretch{.walks = {0, recipe.walks}, .tile = recipe.task_walks};
  const Walks walks = Walk(scanner, recipe, lists, stretch, wave_tiles * stretch.tile);
  WalkTile tile(sandbox.memory, recipe, stretch.tile);
  std::vector<Nodes> all;
  for (uint64_t turn = 0; turn < stretch.turns(); ++turn) {
    tile.Read(scanner, walks, turn);
    for (uint64_t walk = stretch.TileOf(turn).begin; walk < stretch.TileOf(turn).end; ++walk) {
      Nodes nodes(recipe.length);
      nodes.resize(tile.Get(walk, nodes).size());
      all.push_back(nodes);
    }
  }
  return all;
}

// 0 if there is no such edge.
double WeightOf(const PlainGraph& graph, NodeId src, NodeId dst) {
  const Nodes& list = graph.neighbours[dst];
  const auto found = std::ranges::find(list, src);
  if (found == list.end()) return 0;
  return graph.weights.empty() ? 1 : graph.weights[dst][found - list.begin()];
}

// That `counts` are draws in proportion to weight(key), for the keys below `limit`.
template <typename Weight>
void ExpectDrawnBy(std::map<uint64_t, double> counts, uint64_t limit, const Weight& weight) {
  double draws = 0;
  double total = 0;
  for (uint64_t key = 0; key < limit; ++key) {
    draws += counts[key];
    total += weight(key);
  }
  for (uint64_t key = 0; key < limit; ++key) {
    const double expected = draws * weight(key) / total;
    EXPECT_NEAR(counts[key], expected, weight(key) == 0 ? 0 : 3 + (5 * std::sqrt(expected))) << key;
  }
}

TEST(Walks, StartFromEveryNodeFollowEdgesAndEndOnlyWhereNoneLeadsOn) {
  const PlainGraph graph = RandomGraph({.nodes = 300, .degree = 2});
  std::vector<bool> leads_on(graph.nodes());
  for (const Nodes& list : graph.neighbours) {
    for (const NodeId node : list) leads_on[node] = true;
  }
  std::vector<int> indptr(graph.nodes());
  size_t short_walks = 0;
  for (const Nodes& walk : WalksOn(graph, {.walks = 3, .walk_length = 9})) {
    ++indptr[walk.front()];
    for (size_t i = 1; i < walk.size(); ++i) ASSERT_GT(WeightOf(graph, walk[i - 1], walk[i]), 0);
    ASSERT_TRUE(walk.size() == 9 || !leads_on[walk.back()]);
    short_walks += walk.size() < 9 ? 1 : 0;
  }
  EXPECT_THAT(indptr, testing::Each(3));
  EXPECT_GT(short_walks, 0);
}

TEST(Walks, AreTheSameForAnyWaveThreadsAndWidthOfIds) {
  const PlainGraph graph = RandomGraph({.nodes = 3000, .weighted = true});
  for (const EmbedOptions& options :
       {EmbedOptions{
            .method = EmbedMethod::kNode2Vec, .walks = 1, .walk_length = 6, .p = 2, .q = 0.5},
        EmbedOptions{.method = EmbedMethod::kLine, .samples = 1}}) {
    EXPECT_EQ(WalksOn(graph, options), WalksOn(graph, options, 3, 2, 8));
  }
}

TEST(Walks, StepByWeightTimesTheBiasOfNode2Vec) {
  for (const bool weighted : {false, true}) {
    const PlainGraph graph =
        RandomGraph({.nodes = 12, .degree = 5, .split = 2, .weighted = weighted});
    for (const auto [p, q] : {std::pair(1.0, 1.0), {0.25, 3.0}, {4.0, 0.3}}) {
      std::map<std::pair<NodeId, NodeId>, std::map<uint64_t, double>> steps;
      for (const Nodes& walk : WalksOn(graph, {.method = EmbedMethod::kNode2Vec,
                                               .walks = 2000,
                                               .walk_length = 8,
                                               .p = p,
                                               .q = q})) {
        for (size_t i = 2; i < walk.size(); ++i) ++steps[{walk[i - 2], walk[i - 1]}][walk[i]];
      }
      ASSERT_GT(steps.size(), 12);
      for (const auto& [from, counts] : steps) {
        ExpectDrawnBy(counts, graph.nodes(), [&](NodeId next) {
          const double bias = WeightOf(graph, from.first, next) > 0 ? 1 : 1 / q;
          return WeightOf(graph, from.second, next) * (next == from.first ? 1 / p : bias);
        });
      }
    }
  }
}

TEST(Walks, OfLineAreEdgesDrawnByWeight) {
  const PlainGraph graph = RandomGraph({.nodes = 30, .degree = 3, .split = 2, .weighted = true});
  std::map<uint64_t, double> counts;
  for (const Nodes& edge : WalksOn(graph, {.method = EmbedMethod::kLine, .samples = 2000}))
    ++counts[(edge.at(0) * 30) + edge.at(1)];
  ExpectDrawnBy(counts, 30 * 30, [&](uint64_t key) { return WeightOf(graph, key / 30, key % 30); });
}

class Embedding : public testing::Test {
 protected:
  Embedding() { Store(graph_, data_.path()); }

  // With `stop_at`, it is stopped at that report of its progress.
  EmbedReport Run(const EmbedOptions& options, const SandboxOptions& setting = {.threads = 1},
                  int stop_at = -1) const {
    Sandbox sandbox(setting);
    Monitor monitor({.progress =
                         [&](const Progress& progress) {
                           if (progress.stage.starts_with("epoch") && stop_at-- == 0)
                             sandbox.stop.request_stop();
                         },
                     .stop = sandbox.stop.get_token()});
    const Resources& own = sandbox.resources;
    return Embed({own.fs, own.memory, own.pool, own.scratch, monitor, own.io}, data_.path(),
                 options);
  }

  uint64_t PairsOf(const EmbedOptions& options) const {
    const Recipe recipe(options, {.nodes = graph_.nodes()});
    uint64_t pairs = 0;
    uint64_t number = 0;
    for (const Nodes& walk : WalksOn(graph_, options)) {
      std::vector<uint32_t> reaches(recipe.length);
      recipe.DrawReaches(recipe.WindowKey(0), number++, reaches);
      for (size_t i = 0; i < walk.size(); ++i) {
        for (size_t j = 0; j < walk.size(); ++j)
          pairs += i != j && std::max(i, j) - std::min(i, j) <= reaches[i]
                       ? recipe.matrix_pairs.size()
                       : 0;
      }
    }
    return pairs;
  }

  PlainGraph graph_ = RandomGraph({.nodes = 900});
  TempFolder data_;
  TempFolder runs_;
};

TEST_F(Embedding, TrainsEveryPairOnceWhereverTheTableIs) {
  for (EmbedOptions options :
       {EmbedOptions{.dim = 20, .walks = 2, .window = 4},
        EmbedOptions{.method = EmbedMethod::kLine, .dim = 20, .samples = 5}}) {
    options.out = runs_ / "run";
    options.force = true;
    options.sweeps = 2;
    const uint64_t pairs = PairsOf(options);
    EXPECT_EQ(Run(options, {}).epochs.at(0).pairs, pairs);
    options.table.memory = KiB(40);
    const EmbedReport paged = Run(options, {});
    EXPECT_EQ(paged.epochs.at(0).pairs, pairs);
    EXPECT_GT(paged.plan.blocks, 1);
    EXPECT_LE(paged.table.buffer_bytes, KiB(40));
  }
}

TEST_F(Embedding, ASweepReadsTheCentresOnceAndTheContextsOnceForEachBlock) {
  const EmbedReport report = Run({.dim = 1024,
                                  .walks = 1,
                                  .window = 2,
                                  .out = runs_ / "run",
                                  .table = {.memory = MiB(1)},
                                  .sweeps = 1});
  const uint64_t matrix = graph_.nodes() * KiB(4);
  EXPECT_EQ(report.plan.blocks, 5);
  // Stripes that fall close together move with what lies between them.
  const uint64_t gaps = matrix / 4;
  EXPECT_LE(report.table.bytes_written, ((1 + report.plan.blocks) * matrix) + gaps);
  // The embeddings are read again at the end.
  EXPECT_LE(report.table.bytes_read, ((2 + report.plan.blocks) * matrix) + gaps);
}

TEST_F(Embedding, OneThreadGivesTheSameVectorsAtAnyBudgetThatHoldsTheTable) {
  EmbedOptions options{
      .dim = 16, .walks = 20, .window = 2, .out = runs_ / "run", .force = true, .dry_run = true};
  const uint64_t least = Run(options).plan.minimum_memory;
  options.dry_run = false;
  const EmbedReport tight = Run(options, {.memory = least, .threads = 1, .io = IoBackend::kAuto});
  EXPECT_EQ(tight.table.home, TableHome::kMemory);
  EXPECT_EQ(tight.weights_digest, Run(options).weights_digest);
  EXPECT_THAT([&] { Run(options, {.memory = least - MiB(1), .threads = 1}); },
              FailsWith(ErrorKind::kBudget, "raise it to"));
}

TEST_F(Embedding, ResumesFromAnyStopWithItsOptimiserAndEvenInAnotherHome) {
  const TableOptions paged{.memory = KiB(100)};
  for (const TableOptions& table : {TableOptions(), paged}) {
    EmbedOptions options{.dim = 16,
                         .walks = 2,
                         .window = 2,
                         .optimiser = Optimiser::kAdagrad,
                         .epochs = 2,
                         .out = runs_ / "whole",
                         .force = true,
                         .table = table,
                         .sweeps = 2};
    const EmbedReport whole = Run(options);
    for (const int stop_at : {0, 1, 2, 30, 70}) {
      if (!table.memory && stop_at > 2) continue;
      options.out = runs_ / "stopped";
      EXPECT_THAT([&] { Run(options, {.threads = 1}, stop_at); },
                  FailsWith(ErrorKind::kInterrupted, "--resume"));
      for (const TableOptions& then : {table, TableOptions(), TableOptions{.memory = KiB(60)}}) {
        EmbedOptions resumed = options;
        resumed.out = runs_ / "resumed";
        LocalFileSystem().Remove(resumed.out);
        std::filesystem::copy(options.out, resumed.out, std::filesystem::copy_options::recursive);
        resumed.resume = true;
        resumed.force = false;
        resumed.table = then;
        resumed.sweeps = then.memory == table.memory ? 2 : 5;
        const EmbedReport report = Run(resumed);
        for (size_t epoch = 0; epoch < 2; ++epoch)
          EXPECT_EQ(report.epochs.at(epoch).pairs, whole.epochs.at(epoch).pairs);
        EXPECT_EQ(report.weights_digest == whole.weights_digest, then.memory == table.memory)
            << stop_at;
      }
    }
  }
}

TEST_F(Embedding, ResumesToTheSameVectorsAfterAnyCallFailsAndThePowerGoes) {
  graph_ = RandomGraph({.nodes = 40, .split = 2});
  Store(graph_, data_.path());
  EmbedOptions options{.dim = 16,
                       .walks = 1,
                       .walk_length = 3,
                       .optimiser = Optimiser::kMomentum,
                       .out = runs_ / "whole",
                       .checkpoint_seconds = 0,
                       .resume = true,
                       .table = {.memory = KiB(4)},
                       .sweeps = 1};
  const std::string digest = Run(options).weights_digest;
  for (int call = 0;; call += 3) {
    const TempFolder root;
    FaultyFileSystem disk(root.path());
    options.out = root / "run";
    disk.DieAtCall(call);
    try {
      Run(options, {.threads = 1, .io = IoBackend::kPread, .fs = &disk});
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), ErrorKind::kSystem) << error.what();
    }
    disk.LosePower();
    ASSERT_EQ(Run(options).weights_digest, digest) << call;
    VerifyEmbedRun(Sandbox().resources, options.out);
    if (!disk.fault_fired()) break;
  }
}

}  // namespace
}  // namespace sluice::test

// Ranking on a device: exact ties, the same answers at any budget, and one wait for a group.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "engine/infer/predict.h"
#include "engine/link/link_scorer.h"
#include "engine/table/vectors.h"
#include "engine/train/trainer.h"
#include "storage/import/import.h"
#include "tests/engine/test_devices.h"
#include "tests/support/plain_graph.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

constexpr uint64_t kScoredNodes = 2600;
constexpr uint32_t kScoredDim = 38;
constexpr uint32_t kScoredRelations = 2;
constexpr size_t kTop = 7;

// All that a scorer says of some queries.
struct Verdicts {
  bool operator==(const Verdicts&) const = default;

  std::vector<float> answers;
  std::vector<std::pair<uint64_t, uint64_t>> rivals;
  std::vector<std::vector<std::pair<NodeId, float>>> best;
};

class Scoring : public OnHardware {
 protected:
  // One node in five repeats an earlier one, so that ties abound, and one in fifty is zero. With
  // `whole` values every sum is exact, so the order of adding decides nothing.
  void Draw(bool whole, uint32_t dim = kScoredDim) {
    RandomStream random(RandomKey(3));
    const auto value = [&] {
      return whole ? static_cast<float>(random.Below(5)) - 2
                   : static_cast<float>(random.Unit() - 0.5);
    };
    values.clear();
    for (NodeId node = 0; node < kScoredNodes; ++node) {
      const NodeId copied = node % 5 == 4 ? random.Below(10) % node : node;
      for (size_t c = 0; c < dim; ++c) {
        const float drawn = node % 50 == 0 ? 0 : value();
        values.push_back(copied == node ? drawn : values[(copied * dim) + c]);
      }
    }
    vectors = ScratchVectors(sandbox.resources, [&](BlockFileWriter& writer) {
      writer.AppendValues(std::span(values));
    });
    relations.resize(size_t{2} * kScoredRelations * dim);
    std::ranges::generate(relations, value);
    queries.clear();
    answers.clear();
    known.clear();
    for (uint32_t i = 0; i < 12; ++i) {
      queries.push_back({i == 0 ? 50 : random.Below(kScoredNodes), i % (2 * kScoredRelations),
                         static_cast<Side>(i % 2)});
      answers.push_back(i % 2 == 0 ? i : random.Below(kScoredNodes));
      // Together they hide more pairs in one tile than are sent at once, and some twice.
      for (int link = 0; link < 900; ++link) {
        const NodeId other = random.Below(kScoredNodes);
        const auto [anchor, row, side] = queries.back();
        known.push_back(row < kScoredRelations ? Edge{anchor, other, row}
                                               : Edge{other, anchor, row - kScoredRelations});
      }
    }
  }

  LinkModel ModelOf(Decoder decoder, uint32_t dim = kScoredDim) const {
    return {*vectors, {decoder, dim, kScoredRelations}, relations};
  }

  LinkSource Known() const {
    return [this](const TopologyJob::Sink& sink) { sink(known); };
  }

  std::unique_ptr<LinkScorer> Open(const Devices& devices, const LinkModel& model,
                                   QueryGroup group) const {
    auto scorer = LinkScorer::Open(sandbox.resources, devices.first(), model, group);
    scorer->Ask(queries);
    return scorer;
  }

  Verdicts Ask(const DeviceOptions& device, const LinkModel& model) const {
    const Devices devices = Opener(device)(sandbox.resources);
    Verdicts verdicts;
    auto scorer = Open(devices, model, {LinkScorer::MostQueries(model.shape)});
    std::ranges::copy(scorer->Score(answers), std::back_inserter(verdicts.answers));
    for (const auto& [above, level] : scorer->CountRivals(Known(), answers))
      verdicts.rivals.emplace_back(above, level);
    if (model.popularity) return verdicts;
    scorer.reset();
    scorer = Open(devices, model, LinkScorer::GroupForBest(devices.first(), model.shape, kTop));
    scorer->FindBest(Known(), [&](size_t, std::span<const portable::Candidate> best) {
      verdicts.best.emplace_back();
      for (const auto& [node, score] : best) verdicts.best.back().emplace_back(node, score);
    });
    return verdicts;
  }

  // The least, at which the vectors are paged, and two at which they stay.
  std::vector<uint64_t> Budgets(const LinkShape& shape) const {
    const uint64_t least = LinkScorer::DeviceFootprint(
        Opener({GetParam(), 1, MiB(1)})(sandbox.resources).first(), shape, kTop);
    return {least, least + MiB(3), MiB(128)};
  }

  // Scores every pair by itself, and goes through the scores in the obvious way.
  Verdicts PairByPair(const LinkModel& model) const {
    const Devices devices = Opener({GetParam(), 1, MiB(64)})(sandbox.resources);
    const auto scorer = LinkScorer::Open(sandbox.resources, devices.first(), model, {kScoredNodes});
    const auto zero = [&](NodeId node) {
      return IsZero(std::span(values).subspan(node * kScoredDim, kScoredDim));
    };
    std::vector<NodeId> all(kScoredNodes);
    std::iota(all.begin(), all.end(), 0);
    Verdicts verdicts;
    for (size_t i = 0; i < queries.size(); ++i) {
      const std::vector<Query> repeated(kScoredNodes, queries[i]);
      scorer->Ask(repeated);
      const std::span<const float> scores = scorer->Score(all);
      const std::set<NodeId> hidden = HiddenFrom(queries[i]);
      const float own = verdicts.answers.emplace_back(scores[answers[i]]);
      auto& [above, level] = verdicts.rivals.emplace_back();
      auto& best = verdicts.best.emplace_back();
      for (const NodeId node : all) {
        if (hidden.contains(node)) continue;
        above += scores[node] > own ? 1 : 0;
        level += scores[node] == own ? 1 : 0;
        if (!zero(node) && !zero(queries[i].anchor)) best.emplace_back(node, scores[node]);
      }
      std::ranges::stable_sort(best, std::greater(), &std::pair<NodeId, float>::second);
      best.resize(std::min(best.size(), kTop));
    }
    return verdicts;
  }

  std::set<NodeId> HiddenFrom(const Query& query) const {
    std::set<NodeId> hidden;
    for (const auto& [src, dst, relation] : known) {
      if (src == query.anchor && relation == query.relation_row) hidden.insert(dst);
      if (dst == query.anchor && relation + kScoredRelations == query.relation_row)
        hidden.insert(src);
    }
    return hidden;
  }

  Sandbox sandbox;
  std::vector<float> values;
  std::unique_ptr<BlockFile> vectors;
  std::vector<float> relations;
  std::vector<Query> queries;
  std::vector<NodeId> answers;
  std::vector<Edge> known;
};

TEST_P(Scoring, CountsAndBestNodesAreThoseOfSinglePairsAtEveryBudget) {
  Draw(/*whole=*/false);
  for (const auto& [decoder, cosine] :
       {std::pair(Decoder::kDot, true), {Decoder::kComplEx, false}, {Decoder::kTransE, false}}) {
    LinkModel model = ModelOf(decoder);
    model.cosine = cosine;
    const Verdicts expected = PairByPair(model);
    EXPECT_GT(expected.rivals[2].second, 20);
    for (const uint64_t budget : Budgets(model.shape))
      EXPECT_TRUE(Ask({GetParam(), 1, budget}, model) == expected) << Name(decoder) << budget;
    EXPECT_THAT(Ask({}, model).answers,
                testing::Pointwise(testing::FloatNear(1e-4), expected.answers));
  }
}

TEST_P(Scoring, GivesWhatTheCpuDoesWhereSumsAreExactOnBothSidesOfABipartiteGraph) {
  std::string edges;
  for (uint64_t i = 0; i < kScoredNodes / 2; ++i) edges += fmt::format("{},{}\n", i, i);
  WriteBytes(sandbox.folder / "edges.csv", edges);
  Import(sandbox.resources, sandbox.folder / "data",
         {.edges = {sandbox.folder / "edges.csv"}, .bipartite = true});
  const auto sides =
      Sides::Of(sandbox.resources, Graph(sandbox.resources, sandbox.folder / "data"));
  ASSERT_NE(sides, nullptr);
  for (const Decoder decoder : {Decoder::kDistMult, Decoder::kTransE, Decoder::kDot}) {
    const bool popularity = decoder == Decoder::kDot;
    Draw(/*whole=*/true, popularity ? 2 : kScoredDim);
    LinkModel model = ModelOf(decoder, popularity ? 2 : kScoredDim);
    model.sides = sides.get();
    model.popularity = popularity;
    const Verdicts expected = Ask({}, model);
    for (const uint64_t budget : Budgets(model.shape))
      EXPECT_TRUE(Ask({GetParam(), 1, budget}, model) == expected) << Name(decoder) << budget;
  }
}

TEST_P(Scoring, PredictGivesTheBestTargetsTheirScoresAsPairsAtTheLeastBudgetToo) {
  const TempFolder folder;
  Store(RandomGraph({.nodes = 300, .degree = 3}), folder / "data");
  Train(sandbox.resources, folder / "data",
        {.model = {.fanout = {2}, .hidden = 8},
         .epochs = 1,
         .out = folder / "run",
         .task = Task::kLink,
         .link = {.negatives = 8}});
  const auto predict = [&](const PredictOptions& options, uint64_t budget) {
    return Predict(sandbox.resources, folder / "run", options, Opener({GetParam(), 1, budget}));
  };
  const Plan plan = predict({.out = folder / "roomy.csv", .top = 5}, MiB(64)).plan;
  predict({.out = folder / "least.csv", .top = 5}, plan.minimum_device_memory);
  predict({.out = folder / "pairs.csv", .pairs = folder / "roomy.csv"}, plan.minimum_device_memory);
  const std::string best = ReadBytes(folder / "roomy.csv");
  EXPECT_EQ(std::ranges::count(best, '\n'), 1 + (300 * 5));
  EXPECT_TRUE(ReadBytes(folder / "least.csv") == best);
  EXPECT_TRUE(ReadBytes(folder / "pairs.csv") == best);
}

SLUICE_ON_ALL_HARDWARE(Scoring);

using CountedScoring = Scoring;

TEST_P(CountedScoring, WaitsOnceForAGroupAndSendsVectorsThatFitOnlyOnce) {
  Draw(/*whole=*/false);
  known.resize(100);
  const LinkModel model = ModelOf(Decoder::kDistMult);
  const std::vector<uint64_t> budgets = Budgets(model.shape);
  for (const auto& [budget, passes] : {std::pair(budgets.front(), 3), {budgets.back(), 1}}) {
    const DeviceOptions device{GetParam(), 1, budget};
    const Devices devices = Opener(device)(sandbox.resources);
    const auto scorer = Open(devices, model, {LinkScorer::MostQueries(model.shape)});
    for (int group = 0; group < 3; ++group) {
      scorer->Ask(queries);
      scorer->CountRivals(Known(), answers);
    }
    EXPECT_EQ(device.counts->waits, 3);
    EXPECT_EQ(device.counts->bytes_read, 3 * queries.size() * sizeof(portable::Rivals));
    EXPECT_EQ(device.counts->bytes_sent / vectors->bytes(), passes);
  }
}

INSTANTIATE_TEST_SUITE_P(, CountedScoring, testing::Values(Hardware::kEmulated), NameOf);

}  // namespace
}  // namespace sluice::test

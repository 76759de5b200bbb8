// A Predictor on a typed data set answers as the batch job does, to the bit.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstring>
#include <future>
#include <random>
#include <set>

#include "sluice/engine.h"
#include "sluice/predictor.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

using OrderCells = std::map<std::string, std::string>;

// Orders are labelled as they arrive. Each names a user, and a card, whose type has no table.
constexpr std::string_view kOrdersYaml = R"(
  orders:
    file: orders.csv
    id: order
    time: placed
    references: {user: users, card: cards}
    encode: {amount: number, channel: category, note: text}
)";
constexpr std::string_view kRestOfYaml = R"(
  cards: {}
  users: {file: users.csv, id: user}
tasks:
  fraud: {file: fraud.csv, node: {order: orders}, time: at, label: fraud, split: [0.6, 0.2, 0.2]}
  churn: {file: churn.csv, node: {user: users}, time: at, label: gone, split: [0.6, 0.2, 0.2]}
)";
constexpr std::string_view kOrdersHeader = "order,placed,user,card,amount,channel,note";

std::string DayOfMay(int day) { return fmt::format("2026-05-{:02}", day); }

class TypedPredictor : public testing::Test {
 protected:
  TypedPredictor() {
    std::mt19937 random(7);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    std::string users = "user,age\n";
    std::string churn = "user,at,gone\n";
    for (int user = 0; user < 20; ++user) {
      users += fmt::format("{},{}\n", user, 20 + (random() % 40));
      for (const int day : {10, 15, 20})
        churn += fmt::format("{},{},{}\n", user, DayOfMay(day), random() % 2);
    }
    std::string orders = fmt::format("{}\n", kOrdersHeader);
    std::string fraud = "order,at,fraud\n";
    for (int order = 0; order < 200; ++order) {
      const std::string day = DayOfMay(1 + (order / 10));
      orders += fmt::format("o{},{},{},c{},{}.5,{},{}\n", order, day, random() % 20, random() % 9,
                            random() % 100, order % 3 == 0 ? "web" : "shop",
                            order % 2 == 0 ? "a red hat" : "two blue socks");
      fraud += fmt::format("o{},{},{}\n", order, day, random() % 2);
    }
    WriteBytes(folder / "users.csv", users);
    WriteBytes(folder / "churn.csv", churn);
    WriteBytes(folder / "orders.csv", orders);
    WriteBytes(folder / "fraud.csv", fraud);
    WriteBytes(folder / "graph.yaml", fmt::format("nodes:{}{}", kOrdersYaml, kRestOfYaml));
    engine.Import(data, {.schema = folder / "graph.yaml"});
  }

  void Train(const std::string& target, ModelKind kind = ModelKind::kSage,
             Temporal temporal = Temporal::kLatest, std::vector<std::string> learned = {}) {
    engine.Train(engine.Open(data),
                 {.model = {.kind = kind, .fanout = {4, 3}, .hidden = 16, .temporal = temporal},
                  .epochs = 1,
                  .batch_size = 32,
                  .out = run,
                  .force = true,
                  .target = target,
                  .learned_types = std::move(learned)});
  }

  // The probabilities of both classes that `predict` writes for each of `ids`.
  std::vector<float> BatchScores(const Path& dataset, const std::vector<std::string>& ids,
                                 const std::string& at) {
    WriteBytes(folder / "ids.csv", fmt::format("node\n{}\n", fmt::join(ids, "\n")));
    engine.Predict(run, {.out = folder / "scores.npy",
                         .nodes = folder / "ids.csv",
                         .dataset = dataset,
                         .scores = true,
                         .force = true,
                         .at = at});
    const std::string bytes = ReadBytes(folder / "scores.npy");
    std::vector<float> scores(2 * ids.size());
    const size_t size = scores.size() * sizeof(float);
    std::memcpy(scores.data(), &bytes[bytes.size() - size], size);
    return scores;
  }

  // What `predict` gives the order once it has been appended.
  std::vector<float> ScoresAfterAppend(OrderCells cells, const std::string& at) {
    const Path child = folder / "child";
    std::filesystem::create_directory(folder / "later");
    WriteBytes(
        folder / "later/orders.csv",
        fmt::format("{}\nnew,{},{},{},{},{},{}\n", kOrdersHeader, cells["placed"], cells["user"],
                    cells["card"], cells["amount"], cells["channel"], cells["note"]));
    WriteBytes(folder / "later/graph.yaml", fmt::format("nodes:{}", kOrdersYaml));
    ImportOptions options{.schema = folder / "later/graph.yaml"};
    options.force = true;
    engine.Append(engine.Open(data), child, options);
    return BatchScores(child, {"new"}, at);
  }

  static std::vector<float> ValuesOf(const std::vector<Prediction>& predictions) {
    std::vector<float> values;
    for (const Prediction& one : predictions)
      values.insert(values.end(), one.values.begin(), one.values.end());
    return values;
  }

  TempFolder folder;
  Path data = folder / "data";
  Path run = folder / "run";
  EngineOptions resources{.memory = MiB(256), .threads = 2, .devices = {{DeviceKind::kCpu}}};
  Engine engine{resources};
};

TEST_F(TypedPredictor, AnswersAsPredictDoesAtAnyTime) {
  std::vector<std::string> ids;
  ids.reserve(50);
  for (int i = 0; i < 50; ++i) ids.push_back(std::to_string(i * 7 % 20));
  Train("churn", ModelKind::kGat, Temporal::kUniform);
  const Predictor predictor(run, {}, resources);
  for (const std::string at : {"", "2026-05-08", "2026-05-12T09:30:00+02:00"})
    EXPECT_EQ(ValuesOf(predictor.PredictAt(ids, at)), BatchScores(data, ids, at)) << at;
  EXPECT_NE(ValuesOf(predictor.PredictAt(ids, "2026-05-08")), ValuesOf(predictor.Predict(ids)));
  EXPECT_EQ(ValuesOf(predictor.PredictAt(ids, DayOfMay(20))), ValuesOf(predictor.Predict(ids)));
}

TEST_F(TypedPredictor, RowsThatWereLabelledAsTheyArrivedAreAnsweredAtTheirOwnTimes) {
  Train("fraud");
  const Predictor predictor(run, {}, resources);
  const std::vector<std::string> ids = {"o55", "o199", "o3"};
  EXPECT_EQ(ValuesOf(predictor.Predict(ids)), BatchScores(data, ids, ""));
  const std::vector<std::string> one = {"o55"};
  EXPECT_EQ(ValuesOf(predictor.Predict(one)), ValuesOf(predictor.PredictAt(one, DayOfMay(6))));
  EXPECT_NE(ValuesOf(predictor.Predict(one)), ValuesOf(predictor.PredictAt(one, DayOfMay(20))));
}

TEST_F(TypedPredictor, ANewRowIsAnsweredAsIfItHadBeenAppended) {
  const OrderCells whole = {{"placed", DayOfMay(22)}, {"user", "3"},      {"card", "c1"},
                            {"amount", "41.5"},       {"channel", "web"}, {"note", "A red sock"}};
  const auto with = [&](OrderCells changes) {
    changes.insert(whole.begin(), whole.end());
    return changes;
  };
  const std::vector<NewRow> rows = {
      {whole},
      {whole, DayOfMay(28)},
      {with({{"amount", "NA"}, {"channel", "pigeon"}, {"card", ""}, {"user", "4.0"}})},
      {with({{"card", "never seen"}})},
      {with({{"placed", DayOfMay(9)}})},
      {{{"placed", DayOfMay(20)}}}};
  for (const ModelKind kind : {ModelKind::kSage, ModelKind::kGcn, ModelKind::kGat}) {
    const bool sage = kind == ModelKind::kSage;
    Train("fraud", kind, kind == ModelKind::kGcn ? Temporal::kUniform : Temporal::kLatest,
          sage ? std::vector<std::string>{"cards"} : std::vector<std::string>{});
    const Predictor predictor(run, {}, resources);
    std::set<std::vector<float>> answers;
    for (const NewRow& row : rows) {
      const std::vector<float> answer = predictor.PredictRow(row).values;
      EXPECT_EQ(answer, ScoresAfterAppend(row.cells, row.at))
          << Name(kind) << fmt::format(" {} at {}", row.cells, row.at);
      answers.insert(answer);
    }
    EXPECT_EQ(answers.size(), rows.size());
  }
}

TEST_F(TypedPredictor, ARowWithNoTimeArrivesWhenItIsAskedAbout) {
  Train("fraud");
  const Predictor predictor(run, {}, resources);
  const auto at_own_time = [&](int day) {
    return predictor.PredictRow({{{"user", "3"}, {"placed", DayOfMay(day)}}}).values;
  };
  EXPECT_EQ(predictor.PredictRow({{{"user", "3"}}, DayOfMay(25)}).values, at_own_time(25));
  EXPECT_EQ(predictor.PredictRow({{{"user", "3"}}}).values, at_own_time(20));
}

TEST_F(TypedPredictor, ABadRowNamesItsColumnAndLeavesThePredictorAsItWas) {
  Train("fraud");
  const Predictor predictor(run, {}, resources);
  EXPECT_THAT(predictor.columns(),
              testing::ElementsAre("order", "placed", "card", "user", "amount", "channel", "note"));
  const NewRow good{{{"order", "new"}, {"user", "3"}}};
  const std::vector<float> before = predictor.PredictRow(good).values;
  const auto refuses = [&](const NewRow& row, const std::string& words) {
    EXPECT_THAT([&] { predictor.PredictRow(row); }, FailsWith(ErrorKind::kInput, words));
  };
  refuses({{{"amont", "3"}}}, "did you mean \"amount\"");
  refuses({{{"amount", "a lot"}}}, "column \"amount\" is \"a lot\"");
  refuses({{{"placed", "03/04/2026"}}}, "column \"placed\"");
  refuses({{{"user", "99"}}}, "not among the \"users\"");
  refuses({{{"order", "o5"}}}, "already");
  refuses({{}, "2026"}, "is \"2026\"");
  const std::vector<std::string> unknown = {"o5", "nobody"};
  EXPECT_THAT([&] { predictor.Predict(unknown); }, FailsWith(ErrorKind::kInput, "\"nobody\""));
  EXPECT_THAT([&] { predictor.PredictNew({}); }, FailsWith(ErrorKind::kUsage, "a new row"));
  EXPECT_EQ(predictor.PredictRow(good).values, before);
}

TEST_F(TypedPredictor, ManyThreadsGetTheSameAnswersInTheLeastBudget) {
  Train("fraud");
  std::vector<std::string> ids;
  for (int order = 0; order < 200; order += 3) ids.push_back(fmt::format("o{}", order));
  const std::vector<float> expected = BatchScores(data, ids, "");
  const NewRow row{{{"user", "3"}, {"card", "c2"}}};
  const std::vector<float> of_row = Predictor(run, {}, resources).PredictRow(row).values;
  std::optional<Predictor> least;
  for (EngineOptions small = {.memory = MiB(1), .threads = 4}; !least; small.memory += MiB(1)) {
    try {
      least.emplace(run, PredictorOptions(), small);
    } catch (const Error& error) {
      ASSERT_EQ(error.kind(), ErrorKind::kBudget) << error.what();
    }
  }
  const Predictor roomy(run, {}, {.memory = MiB(256), .threads = 4});
  std::vector<std::future<void>> calls;
  calls.reserve(8);
  for (int call = 0; call < 8; ++call) {
    calls.push_back(std::async(std::launch::async, [&, &predictor = call < 4 ? *least : roomy] {
      EXPECT_EQ(ValuesOf(predictor.Predict(ids)), expected);
      EXPECT_EQ(predictor.PredictRow(row).values, of_row);
    }));
  }
  for (std::future<void>& call : calls) call.get();
}

}  // namespace
}  // namespace sluice::test

// Typed jobs on a device that samples: the same weights and scores, with few waits and few bytes.
#include <fmt/format.h>

#include <string>

#include "engine/infer/predict.h"
#include "engine/train/trainer.h"
#include "sluice/engine.h"
#include "storage/base/keyed_random.h"
#include "tests/engine/test_devices.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

constexpr int kShopUsers = 2000;
constexpr std::string_view kShopOrders = R"(nodes:
  orders:
    file: orders.csv
    id: order
    time: placed
    references: {user: users}
    encode: {amount: number, channel: category, note: text}
)";
constexpr std::string_view kShopRest = R"(
  users: {file: users.csv, id: user}
tasks:
  churn: {file: churn.csv, node: {user: users}, time: at, label: gone, split: [0.8, 0.1, 0.1]}
)";

// Orders that are numbered from `first`, on those days of May.
std::string OrdersCsv(int first, int count, Range days) {
  RandomStream random{RandomKey(first)};
  std::string text = "order,placed,user,amount,channel,note\n";
  for (int order = first; order < first + count; ++order) {
    const uint64_t day = days.begin + random.Below(days.size());
    text += fmt::format("{},2026-05-{:02},{},{}.5,{},{}\n", order, day, random.Below(kShopUsers),
                        order % 97, order % 3 == 0 ? "web" : "shop",
                        order % 2 == 0 ? "a red hat" : "two blue socks");
  }
  return text;
}

// Users and their orders, of which an append has brought the latest.
struct AppendedShop {
  explicit AppendedShop(int examples) {
    std::string users = "user,age\n";
    for (int user = 0; user < kShopUsers; ++user) users += fmt::format("{},{}\n", user, user % 61);
    std::string churn = "user,at,gone\n";
    for (int user = 0; user < examples; ++user)
      churn += fmt::format("{},2026-05-{},{}\n", user, 10 + (user % 20), user % 7 < 3 ? 1 : 0);
    WriteBytes(folder / "users.csv", users);
    WriteBytes(folder / "churn.csv", churn);
    WriteBytes(folder / "orders.csv", OrdersCsv(0, 20'000, {1, 16}));
    WriteBytes(folder / "graph.yaml", fmt::format("{}{}", kShopOrders, kShopRest));
    Engine engine({.memory = MiB(512), .threads = 2, .devices = {{DeviceKind::kCpu}}});
    engine.Import(folder / "first", {.schema = folder / "graph.yaml"});
    WriteBytes(folder / "orders.csv", OrdersCsv(20'000, 1500, {16, 28}));
    WriteBytes(folder / "graph.yaml", kShopOrders);
    engine.Append(engine.Open(folder / "first"), data, {.schema = folder / "graph.yaml"});
  }

  TempFolder folder;
  Path data = folder / "shop";
};

TrainOptions ShopOptions(uint32_t epochs, uint32_t batch_size) {
  return {.model = {.fanout = {3, 2}, .hidden = 8}, .epochs = epochs, .batch_size = batch_size};
}

using TypedDeviceTraining = OnHardware;

// The learned inputs take over a MiB, so the least budget has no room for the mean of the weights.
TEST_P(TypedDeviceTraining, GivesTheSameWeightsAndScoresWithAllOrNoneOfTheGraphOnTheDevice) {
  const AppendedShop shop(100);
  TrainOptions options = ShopOptions(2, 16);
  options.learned_types = {"orders"};
  options.learned.dim = 16;
  options.out = shop.folder / "run";
  options.force = true;
  const auto train = [&](uint64_t budget) {
    return Train(Sandbox().resources, shop.data, options, Opener({GetParam(), 1, budget}));
  };
  for (const auto& [kind, temporal] :
       {std::pair(ModelKind::kSage, Temporal::kLatest), {ModelKind::kGat, Temporal::kUniform}}) {
    options.model.kind = kind;
    options.model.temporal = temporal;
    const TrainReport all = train(MiB(64));
    const TrainReport none = train(all.plan.minimum_device_memory);
    EXPECT_TRUE(all.plan.device_lists);
    EXPECT_EQ(all.plan.device_rows, kShopUsers + 21'500);
    EXPECT_FALSE(none.plan.device_samples);
    EXPECT_EQ(all.weights_digest, none.weights_digest);
    EXPECT_EQ(all.test, none.test);
    EXPECT_EQ(all.profile.rows_per_batch, none.profile.rows_per_batch);
  }

  const Path scores = shop.folder / "scores.npy";
  const auto predict = [&](uint64_t budget) {
    return Predict(Sandbox().resources, options.out,
                   {.out = scores, .scores = true, .force = true, .at = "2026-05-20"},
                   Opener({GetParam(), 1, budget}))
        .plan;
  };
  const Plan plan = predict(MiB(64));
  const std::string expected = ReadBytes(scores);
  EXPECT_TRUE(plan.device_lists);
  EXPECT_FALSE(predict(plan.minimum_device_memory).device_samples);
  EXPECT_TRUE(ReadBytes(scores) == expected);
}

TEST_P(TypedDeviceTraining, SavesTheMeanOfTheWeightsWhenItIsStopped) {
  const AppendedShop shop(100);
  const DeviceOpener device = Opener({GetParam(), 1, MiB(64)});
  TrainOptions options = ShopOptions(1, 8);
  const std::string whole = Train(Sandbox().resources, shop.data, options, device).weights_digest;

  options.out = shop.folder / "run";
  Sandbox sandbox;
  const auto stop_midway = [&](const Progress& progress) {
    if (progress.stage == "epoch 1/1" && progress.done == 7) sandbox.stop.request_stop();
  };
  Monitor monitor({.progress = stop_midway, .stop = sandbox.stop.get_token()});
  const Resources stopping{LocalFileSystem(), sandbox.memory, sandbox.pool, sandbox.scratch,
                           monitor};
  EXPECT_THAT([&] { Train(stopping, shop.data, options, device); },
              FailsWith(ErrorKind::kInterrupted, "after step 7"));
  options.resume = true;
  EXPECT_EQ(Train(Sandbox().resources, shop.data, options, device).weights_digest, whole);
}

INSTANTIATE_TEST_SUITE_P(, TypedDeviceTraining,
                         testing::Values(Hardware::kEmulated, Hardware::kGpu), NameOf);

TEST(ResidentTypedGraph, IsWaitedForOnceInALookaheadAndIsSentLittleButSeeds) {
  const AppendedShop shop(1000);
  const DeviceOptions device{Hardware::kEmulated, 1, MiB(64)};
  std::vector<uint64_t> waits;
  std::vector<uint64_t> sent;
  const auto count = [&](const Progress& progress) {
    if (progress.stage != "epoch 1/1" || progress.done == 0) return;
    waits.push_back(device.counts->waits);
    sent.push_back(device.counts->bytes_sent);
  };
  Sandbox sandbox;
  Monitor monitor({.progress = count});
  Train({LocalFileSystem(), sandbox.memory, sandbox.pool, sandbox.scratch, monitor}, shop.data,
        ShopOptions(1, 4), Opener(device));
  ASSERT_EQ(waits.size(), 200);
  for (size_t step = 63; step < waits.size(); ++step)
    ASSERT_LE(waits[step] - waits[step - 63], 1) << step;
  EXPECT_LT((sent.back() - sent.front()) / sent.size(), 256);
}

}  // namespace
}  // namespace sluice::test

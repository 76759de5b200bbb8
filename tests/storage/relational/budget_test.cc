#include <fmt/format.h>

#include "tests/storage/relational/facts.h"

namespace sluice::test {
namespace {

constexpr const char* kLargeShop = R"(
nodes:
  users: {file: users.csv, id: id, time: at, encode: {x: number}}
  orders: {file: orders.csv, time: at, references: {user: users}}
edges:
  follows: {file: follows.csv, src: {a: users}, dst: {b: users}, weight: w, undirected: true}
tasks:
  spend: {node: {id: users}, label: y, kind: real}
  will_follow: {edges: follows}
)";

// The users come in no order, a few of them twice. Their times do not fit the least budget.
void WriteLargeShop(const Tables& tables, uint64_t users, uint64_t version) {
  const auto user = [&](uint64_t i) { return 3 * (i * 7919 % users); };
  std::string text = "id,at,x,y\n";
  for (uint64_t i = 0; i < users + 100; ++i) {
    text += fmt::format("{},{},{},{}\n", user(i), i % 5000, (i + version) % 97,
                        i % 5 == 0 ? "2.5" : "");
  }
  tables.Write("users.csv", text);
  text = "user,at\n";
  for (uint64_t i = 0; i < users / 2; ++i) text += fmt::format("{},{}\n", user(i * i), version + i);
  tables.Write("orders.csv", text);
  text = "a,b,w\n";
  for (uint64_t i = 0; i < users / 6; ++i) text += fmt::format("{},{},2\n", user(i), user(i * i));
  tables.Write("follows.csv", text);
}

TEST(TablesBudget, AnImportAndAnAppendHaveTheSameBytesAtAnyBudgetAndOnAnyThreads) {
  Tables tables;
  tables.options.remedies.duplicate_nodes = Remedy::kLast;
  const auto expect_same = [&](const auto& job) {
    tables.machine = {.memory = MiB(256), .threads = 3};
    const ImportReport roomy = job();
    EXPECT_LT(roomy.minimum_memory, MiB(12));
    tables.machine = {.memory = roomy.minimum_memory, .threads = 1};
    const ImportReport tight = job();
    EXPECT_EQ(tight.info.digest, roomy.info.digest);
    EXPECT_GT(tight.scratch_bytes, roomy.scratch_bytes);
  };
  WriteLargeShop(tables, 320'000, 0);
  expect_same([&] { return tables.Import(kLargeShop); });
  WriteLargeShop(tables, 90'000, 10'000);
  expect_same([&] { return tables.Append(kLargeShop); });
}

TEST(TablesBudget, ADryRunWritesNothingAndNamesABudgetThatIsJustEnough) {
  Tables tables;
  tables.options.remedies.duplicate_nodes = Remedy::kFirst;
  WriteLargeShop(tables, 600, 0);
  tables.options.dry_run = true;
  const ImportReport estimate = tables.Import(kLargeShop);
  EXPECT_FALSE(std::filesystem::exists(tables.folder / "set"));
  EXPECT_EQ(estimate.info.edge_types.at("rev_orders.user"), 300);
  tables.options.dry_run = false;
  tables.machine.memory = estimate.minimum_memory;
  EXPECT_EQ(tables.Import(kLargeShop).info.node_types.at("users"), 600);
  tables.machine.memory -= MiB(2);
  EXPECT_THAT([&] { tables.Import(kLargeShop); }, FailsWith(ErrorKind::kBudget, "raise it to"));
}

}  // namespace
}  // namespace sluice::test

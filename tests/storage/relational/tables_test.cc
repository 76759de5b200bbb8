// Imports and appends of small tables, good and bad.
#include <fmt/format.h>

#include "tests/storage/relational/facts.h"

namespace sluice::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

constexpr const char* kShopNodes = R"(
nodes:
  users: {file: users.csv, id: id, time: at, encode: {x: number}}
  orders: {file: orders.csv, id: id, time: at, references: {user: users}}
)";
constexpr const char* kNewUsers = "nodes: {users: {file: users.csv}}\n";

class SmallShop : public testing::Test, public Tables {
 protected:
  SmallShop() {
    Write("users.csv", "id,at,x\nbob,20,2\nann,10,1\ncy,30,3\n");
    Write("orders.csv", "id,at,user\n1,15,ann\n2,25,cy\n3,40,\n");
  }

  static std::string WithFollows(const std::string& more, const std::string& task = "") {
    return fmt::format(
        "nodes: {{people: {{}}}}\n"
        "edges: {{follows: {{file: follows.csv, src: {{a: people}}, dst: {{b: people}}, {}}}}}\n{}",
        more, task.empty() ? "" : "tasks: {links: {edges: follows, " + task + "}}");
  }
  static std::string Task(const std::string& more) {
    return "tasks: {churn: {file: churn.csv, node: {id: users}, label: y, " + more + "}}\n";
  }

  void ExpectRefused(const std::string& yaml, const std::vector<std::string>& texts) {
    try {
      Import(yaml);
      ADD_FAILURE() << "was imported";
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kInput);
      for (const std::string& text : texts) EXPECT_THAT(error.what(), HasSubstr(text));
    }
    for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
      EXPECT_FALSE(entry.is_directory()) << entry;
    }
  }
};

TEST_F(SmallShop, AnEdgeHasTheTimeOfItsSourceAndAnEmptyKeyIsNoEdge) {
  Import(kShopNodes);
  EXPECT_THAT(Only(FactsOf(), "edge "),
              ElementsAre("orders.user 1 ann 15", "orders.user 2 cy 25", "rev_orders.user ann 1 10",
                          "rev_orders.user cy 2 30"));
}

TEST_F(SmallShop, OneRunReportsEveryFaultWithItsFileAndLine) {
  Write("users.csv", "id,at,x\nbob,20,2\nann,10,1\nbob,30,3\ndee,31,old\n");
  Write("orders.csv", "id,at,user\n1,15,\n2,soon,ann\n\n3,40,zed\n4,,ann\n");
  Write("churn.csv", "id,y,part\nann,a,train\nbob,b,later\n");
  ExpectRefused(
      kShopNodes + Task("split: part"),
      {"orders.csv:5: node \"zed\" of column \"user\" is not in", "--unknown-nodes drop",
       "orders.csv:3: column \"at\"", "(2 such rows)", "users.csv:4: node \"bob\" has a row at",
       "users.csv:5: column \"x\"", "churn.csv:3: the split \"later\""});
}

TEST_F(SmallShop, MissingColumnsAreReportedTogetherWithTheLinesOfTheSchema) {
  Write("users.csv", "id,x\nann,1\n");
  Write("orders.csv", "id,at,usr\n1,15,ann\n");
  ExpectRefused(kShopNodes,
                {"graph.yaml:3:", "no column \"at\"", "graph.yaml:4:", "no column \"user\""});
}

TEST_F(SmallShop, AKeyWithNoRowLosesItsEdgeOrGetsANodeOnRequest) {
  Write("orders.csv", "id,at,user\n1,15,zed\n2,25,cy\n");
  options.remedies.unknown_nodes = Remedy::kDrop;
  EXPECT_THAT(Import(kShopNodes).findings, SizeIs(1));
  EXPECT_THAT(Only(FactsOf(), "edge orders.user "), ElementsAre("2 cy 25"));
  EXPECT_THAT(Only(FactsOf(), "node orders "), SizeIs(2));
  options.remedies.unknown_nodes = Remedy::kKeep;
  EXPECT_THAT(Import(kShopNodes).findings, SizeIs(1));
  EXPECT_THAT(FactsOf(),
              testing::IsSupersetOf({"node users zed - x=-", "edge orders.user 1 zed 15"}));
}

TEST_F(SmallShop, AKeyJustOutsideIdsThatCountUpIsUnknown) {
  Write("users.csv", "id,at,x\n5,1,1\n6,1,2\n");
  for (const std::string key : {"4", "7", "-1", "05"}) {
    Write("orders.csv", "id,at,user\n1,15,5\n2,15," + key + "\n");
    ExpectRefused(kShopNodes, {"orders.csv:3: node \"" + key + "\""});
  }
}

TEST_F(SmallShop, KeysThatADataFrameWroteAsFloatsNameTheSameRows) {
  Write("users.csv", "id,at,x\n5,1,1\n6,1,2\n");
  Write("orders.csv", "id,at,user\n1,15,5.0\n2,15,NaN\n3,15,6.0\n4,15,NULL\n");
  Import(kShopNodes);
  EXPECT_THAT(Only(FactsOf(), "edge orders.user "), ElementsAre("1 5 15", "3 6 15"));
}

TEST_F(SmallShop, ASpreadsheetsTotalIsNoNode) {
  Write("users.csv", "id,x\nann,1\ncy,3\nTotal,4\n");
  ExpectRefused(
      "nodes: {users: {file: users.csv, id: id}, o: {file: orders.csv, references: {user: users}}}",
      {"users.csv:4: \"Total\" looks like"});
}

TEST_F(SmallShop, OfRowsWithOneIdTheChosenOneGivesItsCellsKeysAndLabels) {
  Write("orders.csv", "id,at,user,y\n2,25,cy,a\n1,15,ann,a\n2,26,bob,b\n2,27,ann,c\n");
  const std::string yaml =
      kShopNodes + std::string("tasks: {t: {node: {id: orders}, label: y, split: [1]}}");
  options.remedies.duplicate_nodes = Remedy::kFirst;
  EXPECT_EQ(Import(yaml).findings.at(0).count, 2);
  EXPECT_THAT(Only(FactsOf(), "edge orders.user "), ElementsAre("1 ann 15", "2 cy 25"));
  EXPECT_THAT(Only(FactsOf(), "example t train "), ElementsAre("1 15 a", "2 25 a"));
  options.remedies.duplicate_nodes = Remedy::kLast;
  Import(yaml);
  EXPECT_THAT(Only(FactsOf(), "edge orders.user "), ElementsAre("1 ann 15", "2 ann 27"));
  EXPECT_THAT(Only(FactsOf(), "example t train "), ElementsAre("1 15 a", "2 27 c"));
}

TEST_F(SmallShop, TwoLabelsForANodeAtOneTimeNeedARemedy) {
  Write("churn.csv", "id,at,y\nann,50,a\nann,50,a\nbob,50,a\nbob,50,b\n");
  const std::string yaml = kShopNodes + Task("time: at, split: [1]");
  ExpectRefused(yaml, {"churn.csv:5: node \"bob\" has another label", "(1 such row)"});
  options.remedies.duplicate_nodes = Remedy::kLast;
  Import(yaml);
  EXPECT_THAT(Only(FactsOf(), "example churn train "), ElementsAre("ann 50 a", "bob 50 b"));
}

TEST_F(SmallShop, ACopyOfTheLabelsIsNoFeatureUnlessItIsNamed) {
  std::string users = "id,a,coded,status,y,z\n";
  std::string orders = "user\n";
  for (int i = 0; i < 60; ++i) {
    users += fmt::format("{},{}.5,{}.5,s{},y{},{}.25\n", 59 - i, i % 7, i % 3, i % 3, i % 3, i);
    orders += fmt::format("{}\n", i);
  }
  Write("users.csv", users);
  Write("orders.csv", orders);
  const auto yaml = [](const std::string& more) {
    return "nodes: {users: {file: users.csv, id: id" + more +
           "}, orders: {file: orders.csv, references: {user: users}}}\n"
           "tasks: {t: {node: {id: users}, label: y}}";
  };
  Import(yaml(""));
  EXPECT_THAT(FactsOf(), Contains("node users 58 - a=1.5 z=1.25"));
  EXPECT_THAT(notices, Contains(HasSubstr("column \"status\" follows from the labels of t")));
  Import(yaml(", features: [coded]"));
  EXPECT_THAT(FactsOf(), Contains("node users 58 - coded=1.5"));
}

TEST_F(SmallShop, SharesOfTimedExamplesGoByTimeAndKeepEqualTimesTogether) {
  const auto splits = [&](const std::vector<int>& times, const std::string& shares) {
    std::string users = "id,at,x\nann,1,1\ncy,1,1\n";
    std::string churn = "id,at,y\n";
    for (size_t i = 0; i < times.size(); ++i) {
      users += fmt::format("u{},1,1\n", i);
      churn += fmt::format("u{},{},{}\n", i, times[i], i % 2);
    }
    Write("users.csv", users);
    Write("churn.csv", churn);
    const TaskInfo task = Import(kShopNodes + Task("time: at, split: " + shares)).info.tasks.at(0);
    return std::vector{task.train, task.valid, task.test};
  };
  EXPECT_THAT(splits({10, 9, 8, 7, 6, 5, 4, 3, 2, 1}, "[0.6, 0.2, 0.1]"), ElementsAre(6, 2, 1));
  EXPECT_THAT(Only(FactsOf(), "example churn test "), ElementsAre("u1 9 1"));
  EXPECT_THAT(splits({1, 1, 1, 2, 2, 2, 3, 3, 3}, "[0.8, 0.1, 0.1]"), ElementsAre(3, 3, 3));
  EXPECT_THAT(splits({1, 1, 1, 1, 1, 1, 1, 2, 3, 4}, "[0.5, 0, 0.5]"), ElementsAre(7, 0, 3));
  EXPECT_THAT(notices, testing::Not(Contains(HasSubstr("too few"))));
  EXPECT_THAT(splits(std::vector(300, 5), "[0.4, 0.3, 0.3]"), testing::Each(testing::Gt(60)));
  EXPECT_THAT(notices, Contains(HasSubstr("too few distinct times")));
}

TEST_F(SmallShop, SplitsByTimeMustBeTimesInOrder) {
  Write("churn.csv", "id,at,y\nann,50,a\n");
  ExpectRefused(kShopNodes + Task("time: at, split: {valid_from: May}"), {"graph.yaml:5", "May"});
  ExpectRefused(kShopNodes + Task("time: at, split: {valid_from: 9, test_from: 8}"),
                {"graph.yaml:5", "valid_from"});
}

TEST_F(SmallShop, ExamplesThatWouldSeeTheFutureGetANotice) {
  Write("churn.csv", "id,at,y\nann,15,a\nbob,15,b\n");
  Import(kShopNodes + Task("time: at, split: [1]"));
  EXPECT_THAT(notices, Contains(HasSubstr("churn.csv:3: this example is earlier")));
  Import(kShopNodes + Task("split: [1]"));
  EXPECT_THAT(notices, Contains(HasSubstr("see every row")));
}

TEST_F(SmallShop, ARepeatedEdgeWithAnotherWeightNeedsARemedy) {
  Write("follows.csv", "a,b,w\nann,bob,1\nbob,cy,5\nann,bob,2\n");
  ExpectRefused(WithFollows("weight: w"),
                {"follows.csv:4: the edge from \"ann\" to \"bob\" is repeated", "(1 such edge)"});
  options.remedies.duplicate_weights = Remedy::kSum;
  EXPECT_EQ(Import(WithFollows("weight: w")).duplicate_edges, 2);
  EXPECT_THAT(FactsOf(), testing::IsSupersetOf({"edge follows ann bob - weight=3",
                                                "edge rev_follows bob ann - weight=3"}));
  Write("follows.csv", "a,b,w\nbob,cy,1\n");
  EXPECT_THAT(
      [&] { Append(WithFollows("weight: w")); },
      FailsWith(ErrorKind::kInput, "follows.csv:2: the edge from \"bob\" to \"cy\" has the"));
}

TEST_F(SmallShop, ALinkOfASplitFileIsNoTrainingExample) {
  Write("follows.csv", "a,b\nann,bob\nbob,cy\nann,bob\ncy,ann\n");
  Write("valid.csv", "a,b\ncy,bob\n");
  Write("test.csv", "a,b\ncy,dee\n");
  const std::string yaml =
      WithFollows("undirected: true", "split: {valid: valid.csv, test: test.csv}");
  Import(yaml);
  EXPECT_THAT(Only(FactsOf(), "example links "),
              ElementsAre("test cy - dee", "train ann - bob", "train cy - ann", "valid cy - bob"));
  Write("test.csv", "a,b\nann,cy\n");
  Append(yaml);
  EXPECT_THAT(Only(FactsOf("child"), "example links "),
              ElementsAre("test cy - ann", "test cy - dee", "train ann - bob", "valid cy - bob"));
  Write("test.csv", "a,b\nann,cy\nbob,cy\n");
  EXPECT_THAT([&] { Import(yaml); }, FailsWith(ErrorKind::kInput, "is in both valid and test"));
}

TEST_F(SmallShop, AChangedRowIsANewVersionFromItsOwnTimeOrFromTheAppends) {
  Import(kShopNodes);
  const Facts before = FactsOf();
  Write("users.csv", "id,at,x\nann,10,7\nbob,35,8\ncy,30,3\ndee,60,4\n");
  Append(kNewUsers);
  EXPECT_THAT(Only(FactsOf("child"), "change users "), ElementsAre("ann 60 x=7", "bob 35 x=8"));
  EXPECT_THAT(FactsOf("child"), testing::IsSupersetOf(before));
  EXPECT_EQ(FactsOf(), before);
  Write("users.csv", "id,at,x\nann,10,1\nbob,35,8\n");
  Append(kNewUsers, "child", "grandchild");
  EXPECT_THAT(Only(FactsOf("grandchild"), "change users "),
              ElementsAre("ann 60 x=7", "ann 60.000001 x=1", "bob 35 x=8"));
}

TEST_F(SmallShop, NoExampleSeesAChangeThatHasNoTimeOfItsOwn) {
  Write("churn.csv", "id,at,y\nann,500,a\n");
  Import(kShopNodes + Task("time: at, split: [1]"));
  Write("users.csv", "id,at,x\nann,10,7\n");
  Append(kNewUsers);
  EXPECT_THAT(Only(FactsOf("child"), "change users "), ElementsAre("ann 500.000001 x=7"));
}

TEST_F(SmallShop, AChangedForeignKeyIsRefusedWithOrWithoutItsReverse) {
  for (const std::string reverse : {"true", "false"}) {
    Write("orders.csv", "id,at,user\n1,15,ann\n2,25,cy\n3,40,\n");
    Import(
        "nodes: {users: {file: users.csv, id: id}, orders: {file: orders.csv, id: id, time: at, "
        "references: {user: {type: users, reverse: " +
        reverse + "}}}}");
    const std::string yaml = "nodes: {orders: {file: orders.csv}}";
    Append(yaml);
    EXPECT_EQ(FactsOf("child"), FactsOf());
    Write("orders.csv", "id,at,user\n1,15,bob\n2,25,\n3,40,ann\n");
    EXPECT_THAT([&] { Append(yaml); }, FailsWith(ErrorKind::kInput, "(3 such rows)"));
    EXPECT_THAT(
        [&] { Append(yaml); },
        FailsWith(ErrorKind::kInput, "orders.csv:2: the parent has node \"1\" with another"));
  }
}

TEST_F(SmallShop, NewLabelsKeepTheClassesNumbersAndReplaceOldOnes) {
  Write("churn.csv", "id,y,part\nann,m,train\nbob,z,test\n");
  Import(kShopNodes + Task("split: part"));
  Write("churn.csv", "id,y,part\nbob,m,valid\ncy,a,test\n");
  Append(Task("split: part"));
  EXPECT_THAT(Only(FactsOf("child"), "example churn "),
              ElementsAre("test cy - a", "train ann - m", "valid bob - m"));
  const Sandbox box;
  EXPECT_THAT(Graph(box.resources, folder / "child").tasks()[0].labels, ElementsAre("m", "z", "a"));
}

TEST_F(SmallShop, ASplitByTimeInAnAppendMovesTheParentsExamplesToo) {
  Write("churn.csv", "id,at,y\nann,100,a|b\nann,200,b\nann,300,a\n");
  Import(kShopNodes +
         Task("time: at, kind: multi-label, split: {valid_from: 200, test_from: 300}"));
  Write("churn.csv", "id,at,y\nann,400,c\nbob,250,a\n");
  Append(Task("time: at"));
  EXPECT_THAT(Only(FactsOf("child"), "example churn "),
              ElementsAre("test ann 300 a", "test ann 400 c", "train ann 100 a|b",
                          "valid ann 200 b", "valid bob 250 a"));
  Append(Task("time: at, split: {valid_from: 300, test_from: 400}"));
  EXPECT_THAT(Only(FactsOf("child"), "example churn "),
              ElementsAre("test ann 400 c", "train ann 100 a|b", "train ann 200 b",
                          "train bob 250 a", "valid ann 300 a"));
}

TEST_F(SmallShop, ADayWithNoRowsChangesNothing) {
  Write("churn.csv", "id,at,y\nann,100,a\nbob,100,b\n");
  const std::string yaml = kShopNodes + Task("time: at, split: [1]");
  const std::string digest = Import(yaml).info.digest;
  Write("users.csv", "");
  Write("orders.csv", "id,at,user\n");
  Write("churn.csv", "id,at,y\n");
  EXPECT_EQ(Append(yaml).info.digest, digest);
}

TEST_F(SmallShop, AnAppendThatDisagreesWithItsParentIsRefused) {
  Import(kShopNodes);
  const Facts before = FactsOf();
  const auto expect_refused = [&](const std::string& yaml, const std::string& text) {
    EXPECT_THAT([&] { Append(yaml); }, FailsWith(ErrorKind::kInput, text));
  };
  expect_refused("nodes: {shops: {file: users.csv}}", "more.yaml:1");
  expect_refused("nodes: {users: {file: users.csv, encode: {x: category}}}", "encoded as number");
  expect_refused("nodes: {orders: {file: orders.csv, references: {user: orders}}}",
                 "refers to users");
  expect_refused("tasks: {t: {file: users.csv, node: {id: users}, label: x}}",
                 "give the labels away");
  Write("orders.csv", "id,at,user\n4,50,zed\n");
  expect_refused("nodes: {orders: {file: orders.csv}}", "orders.csv:2: node \"zed\"");
  Write("users.csv", "id,at\ndee,1\n");
  expect_refused(kNewUsers, "no column \"x\"");
  EXPECT_THAT([&] { Append(kNewUsers, "set", "set"); },
              FailsWith(ErrorKind::kUsage, "never changes"));
  EXPECT_FALSE(std::filesystem::exists(folder / "child"));
  EXPECT_EQ(FactsOf(), before);
  EXPECT_THAT(Only(before, "change"), IsEmpty());
}

}  // namespace
}  // namespace sluice::test

// Random warehouses, whose facts are written down as their rows are made.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "tests/storage/relational/facts.h"

namespace sluice::test {
namespace {

constexpr int kDay = 100;  // Seconds.
constexpr int kNoTime = -1;

class RandomWarehouse {
 public:
  RandomWarehouse(uint64_t seed, int days) : random_(seed), days_(days) {
    for (int i = 0, count = 2 + Below(3); i < count; ++i) AddType(i);
    for (size_t i = 0; i < types_.size(); ++i) AddRows(i);
    yaml_ += "edges:\n";
    for (size_t i = 0; i < types_.size(); ++i) {
      if (types_[i].has_ids) AddEdgeTable(i);
    }
    AddTask();
    std::ranges::sort(facts_);
  }

  const std::string& yaml() const { return yaml_; }
  const Facts& facts() const { return facts_; }

  // Writes the rows that came on the days from `first` up to `end`.
  void WriteDays(const Tables& tables, int first, int end) const {
    for (const auto& [name, file] : files_) {
      std::string text = file.header + "\n";
      for (const auto& [day, line] : file.lines)
        text += day >= first && day < end ? line + "\n" : "";
      tables.Write(name + ".csv", text);
    }
  }

 private:
  struct Node {
    std::string id;
    int day = 0;
    int time = kNoTime;
  };
  struct Type {
    std::string name;
    bool has_file = true;
    bool has_ids = true;
    bool timed = false;
    std::vector<Node> nodes;  // By day. Some come on day 0.
  };
  struct File {
    std::string header;
    std::multimap<int, std::string> lines;  // By day.
  };

  int Below(size_t count) { return static_cast<int>(random_() % count); }
  bool OneIn(size_t count) { return Below(count) == 0; }
  // Some rows are a day or two late.
  int TimeOn(int day) {
    return (2 * kDay) + (day * kDay) + Below(kDay) - (OneIn(6) ? 2 * kDay : 0);
  }
  static std::string Text(int time) { return time == kNoTime ? "-" : std::to_string(time); }

  void AddType(int index) {
    Type& type = types_.emplace_back(fmt::format("t{}", index), !OneIn(4));
    type.has_ids = index == 0 || !type.has_file || !OneIn(3);
    type.timed = type.has_file && !OneIn(3);
    const int style = type.has_ids ? Below(5) : 0;
    const int count = 20 + Below(40);
    for (int i = 0; i < count; ++i) {
      const std::array ids = {std::to_string(i), std::to_string(i + 7), std::to_string(i + 7),
                              std::to_string(uint64_t{1} * i * i * 1'000'000'007),
                              i % 3 == 0 ? std::to_string(i) : fmt::format("n{}", i)};
      type.nodes.push_back({ids.at(style)});
    }
    if (style >= 2) std::ranges::shuffle(type.nodes, random_);
    for (int i = 0; Node& node : type.nodes) {
      node.day = std::max(0, (i++ * (days_ + 3) / count) - 3);
      if (type.timed) node.time = TimeOn(node.day);
    }
  }

  // A node that has come by `day`.
  const Node& Pick(const Type& type, int day) {
    const Node& node = type.nodes[Below(std::ranges::upper_bound(type.nodes, day, {}, &Node::day) -
                                        type.nodes.begin())];
    if (!type.has_file) AddOnce(fmt::format("node {} {} -", type.name, node.id));
    return node;
  }

  void AddOnce(const std::string& fact) {
    if (seen_.insert(fact).second) facts_.push_back(fact);
  }

  const Type& TypeWithIds() {
    const Type& type = types_[Below(types_.size())];
    return type.has_ids ? type : types_[0];
  }

  void AddRows(size_t index) {
    const Type& type = types_[index];
    if (!type.has_file) {
      yaml_ += fmt::format("  {}: {{}}\n", type.name);
      return;
    }
    const bool has_fields = !OneIn(4);
    File& file = files_[type.name] = {"id,at,c,x"};
    std::string references;
    std::vector<std::pair<const Type*, bool>> keys(Below(3) + (type.has_ids ? 0 : 1));
    for (int i = 0; auto& [named, reverse] : keys) {
      named = &TypeWithIds();
      reverse = !OneIn(4);
      references += fmt::format("k{}: {{type: {}, reverse: {}}}, ", i, named->name, reverse);
      file.header += fmt::format(",k{}", i++);
    }
    yaml_ += fmt::format(
        "  {0}: {{file: {0}.csv, {1}{2}references: {{{3}}}, {4}}}\n", type.name,
        type.has_ids ? "id: id, " : "", type.timed ? "time: at, " : "", references,
        has_fields ? "features: [c, x], encode: {c: category, x: number}" : "features: []");
    for (const Node& node : type.nodes) {
      const std::string category = OneIn(8) ? "" : fmt::format("c{}", Below(3 + node.day));
      const std::string number = OneIn(8) ? "" : fmt::format("{}.5", Below(50));
      std::string line = fmt::format("{},{},{},{}", node.id, node.time, category, number);
      facts_.push_back(fmt::format("node {} {} {}", type.name, node.id, Text(node.time)));
      if (has_fields) {
        facts_.back() += fmt::format(" c={} x={}", category.empty() ? "-" : category,
                                     number.empty() ? "-" : number);
      }
      for (size_t i = 0; i < keys.size(); ++i) {
        line += ",";
        if (OneIn(5)) continue;
        const Node& named = Pick(*keys[i].first, node.day);
        line += named.id;
        const std::string name = fmt::format("{}.k{}", type.name, i);
        facts_.push_back(fmt::format("edge {} {} {} {}", name, node.id, named.id, Text(node.time)));
        if (!keys[i].second) continue;
        facts_.push_back(
            fmt::format("edge rev_{} {} {} {}", name, named.id, node.id, Text(named.time)));
      }
      file.lines.emplace(node.day, line);
    }
  }

  std::string SplitAt(int time) const {
    if (time < ValidFrom()) return "train";
    return time < ValidFrom() + kDay ? "valid" : "test";
  }
  int ValidFrom() const { return kDay * (2 + (days_ / 2)); }
  std::string ByTime() const {
    return fmt::format("split: {{valid_from: {}, test_from: {}}}", ValidFrom(), ValidFrom() + kDay);
  }

  void AddEdgeTable(size_t index) {
    const std::string name = fmt::format("e{}", index);
    const Type& from = types_[index];
    const Type& to = TypeWithIds();
    const bool timed = OneIn(2);
    const bool weighted = OneIn(2);
    const bool has_fields = OneIn(2);
    const bool undirected = &from == &to && OneIn(2);
    const bool reverse = !undirected && !OneIn(4);
    yaml_ += fmt::format(
        "  {0}: {{file: {0}.csv, src: {{a: {1}}}, dst: {{b: {2}}}, {3}{4}undirected: {5}, reverse: "
        "{6}, features: [{7}]}}\n",
        name, from.name, to.name, timed ? "time: at, " : "", weighted ? "weight: w, " : "",
        undirected, reverse, has_fields ? "x" : "");
    if (timed) tasks_ += fmt::format("  links{}: {{edges: {}, {}}}\n", index, name, ByTime());
    File& file = files_[name] = {"a,b,at,w,x"};
    for (int i = 0; i < 150; ++i) {
      const int day = i * days_ / 150;
      const Node& src = Pick(from, day);
      const Node& dst = Pick(to, day);
      const int time = timed ? TimeOn(day) / 20 * 20 : kNoTime;
      // Without times a repeated edge is one edge, so its values follow from its ends.
      const size_t value = timed ? Below(4) : src.id.size() + dst.id.size();
      file.lines.emplace(day, fmt::format("{0},{1},{2},{3},{3}.5", src.id, dst.id, time, value));
      const auto add = [&](const std::string& set, const Node& a, const Node& b) {
        const std::string fact =
            fmt::format("edge {} {} {} {}{}{}", set, a.id, b.id, Text(std::max(time, a.time)),
                        weighted ? fmt::format(" weight={}", value) : "",
                        has_fields ? fmt::format(" x={}.5", value) : "");
        timed ? facts_.push_back(fact) : AddOnce(fact);
      };
      add(name, src, dst);
      if (reverse) add("rev_" + name, dst, src);
      if (undirected && &src != &dst) add(name, dst, src);
      if (!timed) continue;
      facts_.push_back(
          fmt::format("example links{} {} {} {} {}", index, SplitAt(time), src.id, time, dst.id));
    }
  }

  void AddTask() {
    const Type& type = TypeWithIds();
    const bool by_time = OneIn(2);
    const bool real = OneIn(2);
    yaml_ += fmt::format(
        "tasks:\n{}  task: {{file: task.csv, node: {{id: {}}}, time: at, label: y, kind: {}, "
        "{}}}\n",
        tasks_, type.name, real ? "real" : "class", by_time ? ByTime() : "split: part");
    File& file = files_["task"] = {"id,at,y,part"};
    for (int i = 0; i < 80; ++i) {
      const int day = i * days_ / 80;
      const Node& node = Pick(type, day);
      const int time = (2 * kDay) + (i * kDay * days_ / 80);
      const std::string label =
          i > 0 && OneIn(8) ? "" : fmt::format("{}{}", real ? "" : "y", Below(2 + day));
      const std::string part = std::array{"train", "valid", "test", ""}.at(i == 0 ? 0 : Below(4));
      file.lines.emplace(day, fmt::format("{},{},{},{}", node.id, time, label, part));
      const std::string split = by_time ? SplitAt(time) : part;
      if (label.empty() || split.empty()) continue;
      facts_.push_back(fmt::format("example task {} {} {} {}", split, node.id, time, label));
    }
  }

  std::mt19937_64 random_;
  int days_;
  std::vector<Type> types_;
  std::map<std::string, File> files_;
  std::string yaml_ = "nodes:\n";
  std::string tasks_;
  Facts facts_;
  std::set<std::string> seen_;
};

// A failure shows only the lines that differ.
void ExpectFacts(const Facts& found, const Facts& expected) {
  Facts extra;
  Facts missing;
  std::ranges::set_difference(found, expected, std::back_inserter(extra));
  std::ranges::set_difference(expected, found, std::back_inserter(missing));
  EXPECT_THAT(extra, testing::IsEmpty());
  EXPECT_THAT(missing, testing::IsEmpty());
}

TEST(RandomSchemas, AnImportHoldsExactlyWhatTheTablesSay) {
  for (uint64_t seed = 0; seed < 24; ++seed) {
    const RandomWarehouse warehouse(seed, 4);
    SCOPED_TRACE(warehouse.yaml());
    Tables tables;
    tables.options.text_ids = true;
    warehouse.WriteDays(tables, 0, 4);
    tables.Import(warehouse.yaml());
    ExpectFacts(tables.FactsOf(), warehouse.facts());
  }
}

// Nine days are enough to make every kind of set merge its segments.
TEST(RandomSchemas, AnImportAndDailyAppendsHoldWhatOneImportDoes) {
  for (uint64_t seed = 100; seed < 110; ++seed) {
    const int days = seed % 2 == 0 ? 3 : 9;
    const RandomWarehouse warehouse(seed, days);
    SCOPED_TRACE(warehouse.yaml());
    Tables tables;
    tables.options.text_ids = true;
    warehouse.WriteDays(tables, 0, 1);
    tables.Import(warehouse.yaml(), "day0");
    for (int day = 1; day < days; ++day) {
      const std::string parent = fmt::format("day{}", day - 1);
      warehouse.WriteDays(tables, day, day + 1);
      EXPECT_EQ(tables.Append(warehouse.yaml(), parent, fmt::format("day{}", day)).info.appends,
                day);
      std::filesystem::remove_all(tables.folder / parent);
    }
    ExpectFacts(tables.FactsOf(fmt::format("day{}", days - 1)), warehouse.facts());
  }
}

}  // namespace
}  // namespace sluice::test

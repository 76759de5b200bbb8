// Imports of tables that are long enough for every step to be shared among threads.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "storage/base/keyed_random.h"
#include "storage/dataset/graph.h"
#include "storage/format/block_stream.h"
#include "storage/import/import.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// At 8 MiB the features are joined through scratch files, and the edges are sorted in runs.
std::array<SandboxOptions, 4> Machines() {
  return {{{.memory = MiB(8), .threads = 1},
           {.memory = MiB(12), .threads = 3},
           {.memory = MiB(256), .threads = 2},
           {.memory = GiB(1), .threads = 13}}};
}

template <typename T>
std::vector<T> ElementsOf(const Sandbox& box, const Column& column) {
  std::vector<T> values(column.file().bytes() / sizeof(T));
  StreamOf(box.resources.memory, column.file(), kLeastStreamBuffer)
      ->Read(std::as_writable_bytes(std::span(values)));
  return values;
}

// Two tables of features and one of weighted edges, with every kind of flaw that has a remedy, and
// what a row-by-row reading makes of them. The parameter says whether ids are text.
class FlawedTables : public testing::TestWithParam<bool> {
 protected:
  static constexpr uint64_t kNodes = 50'000;
  static constexpr size_t kWide = 20;  // The first table's numbers. Its category follows them.
  static constexpr size_t kColours = 3;
  static constexpr size_t kNarrow = 17;  // The second table's numbers.
  static constexpr size_t kDim = kWide + kColours + kNarrow;

  FlawedTables() {
    WriteNodeTable("wide.csv", 0, kWide);
    WriteNodeTable("narrow.csv", kWide + kColours, kNarrow);
    WriteEdgeTable();
  }

  static std::string IdOf(NodeId node) {
    return GetParam() ? fmt::format("node-{:06}", node) : std::to_string(3 * node);
  }

  // Every node has a row, in a scrambled order, and one in twenty has a second.
  void WriteNodeTable(const std::string& name, size_t first, size_t numbers) {
    const bool coloured = first == 0;
    std::string text = "id";
    for (size_t i = 0; i < numbers; ++i) text += fmt::format(",x{}", first + i);
    text += coloured ? ",colour\n" : "\n";
    for (uint64_t row = 0; row < kNodes; ++row) {
      const NodeId node = row * 7919 % kNodes;
      const int copies = random.Below(20) == 0 ? 2 : 1;
      counts["duplicate-nodes"] += copies - 1;
      for (int copy = 0; copy < copies; ++copy) {
        text += IdOf(node);
        float* const out = &features[(node * kDim) + first];
        for (size_t i = 0; i < numbers; ++i) {
          const bool missing = random.Below(5000) == 0;
          counts["missing-values"] += missing ? 1 : 0;
          const uint64_t value = missing ? 0 : random.Below(1000);
          out[i] = static_cast<float>(value);
          text += missing ? ",NA" : "," + std::to_string(value);
        }
        if (coloured) {
          const size_t colour = random.Below(row < kNodes / 2 ? kColours - 1 : kColours);
          for (size_t i = 0; i < kColours; ++i) out[numbers + i] = i == colour ? 1 : 0;
          text += fmt::format(",c{}", colour);
        }
        text += '\n';
      }
    }
    WriteBytes(input / name, text);
  }

  void WriteEdgeTable() {
    std::string text = "src,dst,weight\n";
    for (uint64_t line = 2; line < 250'000; ++line) {
      const uint64_t among = random.Below(10) == 0 ? 50 : kNodes;
      const NodeId src = random.Below(among);
      const NodeId dst = random.Below(among);
      const uint64_t weight = random.Below(9) + 1;
      const uint64_t flaw = line < 100'000 ? UINT64_MAX : random.Below(20'000);
      if (flaw == 0) {
        text += '\n';
      } else if (flaw < 10) {
        ++counts["unknown-nodes"];
        if (flaw < 5 && first_null_line == 0) first_null_line = line;
        text += fmt::format("{},{},1\n", IdOf(src), flaw < 5 ? "NULL" : IdOf(kNodes + dst));
      } else {
        text += fmt::format("{},{},{}\n", IdOf(src), IdOf(dst), weight);
        if (src == dst) continue;
        counts["duplicate-weights"] += weights.contains({dst, src}) ? 1 : 0;
        weights[{dst, src}] += static_cast<float>(weight);
        weights[{src, dst}] += static_cast<float>(weight);
      }
    }
    WriteBytes(input / "edges.csv", text);
  }

  TempFolder input;
  RandomStream random{RandomKey(5)};
  std::vector<float> features = std::vector<float>(kNodes * kDim);
  std::map<std::pair<NodeId, NodeId>, float> weights;  // By destination and source.
  std::map<std::string, uint64_t> counts;              // The flaws, by the flag of their remedy.
  uint64_t first_null_line = 0;
  ImportOptions options{.edges = {input / "edges.csv"},
                        .undirected = true,
                        .features = {input / "wide.csv", input / "narrow.csv"},
                        .scaling = FeatureScaling::kNone,
                        .columns = {.categorical = {"colour"}},
                        .remedies = {.unknown_nodes = Remedy::kDrop,
                                     .duplicate_nodes = Remedy::kLast,
                                     .missing_values = Remedy::kFill,
                                     .duplicate_weights = Remedy::kSum}};
};

TEST_P(FlawedTables, AreStoredAsARowByRowReadingHasThemOnAnyMachine) {
  std::vector<uint64_t> offsets(kNodes + 1);
  std::vector<uint32_t> sources;
  std::vector<float> sums;
  for (const auto& [ends, sum] : weights) {
    ++offsets[ends.first + 1];
    sources.push_back(ends.second);
    sums.push_back(sum);
  }
  for (NodeId node = 0; node < kNodes; ++node) offsets[node + 1] += offsets[node];

  for (const SandboxOptions& machine : Machines()) {
    SCOPED_TRACE(machine.threads);
    const Sandbox box(machine);
    const ImportReport report = Import(box.resources, box.folder / "set", options);
    const Graph graph(box.resources, box.folder / "set");
    EXPECT_TRUE(ElementsOf<float>(box, graph.features()) == features);
    EXPECT_TRUE(ElementsOf<uint64_t>(box, graph.adjacency().offsets) == offsets);
    EXPECT_TRUE(ElementsOf<uint32_t>(box, graph.adjacency().neighbours) == sources);
    EXPECT_TRUE(ElementsOf<float>(box, graph.weights()) == sums);
    std::map<std::string, uint64_t> found;
    for (const Finding& finding : report.findings) {
      found[finding.problem] = finding.count;
      if (finding.problem != "unknown-nodes") continue;
      EXPECT_THAT(finding.example, testing::HasSubstr(fmt::format("csv:{}: ", first_null_line)));
    }
    EXPECT_EQ(found, counts);
  }
}

TEST_P(FlawedTables, AreStandardisedToTheSameBitsOnAnyMachine) {
  options.scaling = FeatureScaling::kStandard;
  std::string digest;
  for (const SandboxOptions& machine : {Machines().front(), Machines().back()}) {
    const Sandbox box(machine);
    const ImportReport report = Import(box.resources, box.folder / "set", options);
    if (digest.empty()) digest = report.info.digest;
    EXPECT_EQ(report.info.digest, digest);
    const auto stored = ElementsOf<float>(box, Graph(box.resources, box.folder / "set").features());
    for (size_t column = 0; column < kDim; ++column) {
      if (column >= kWide && column < kWide + kColours) continue;
      double squares = 0;
      for (size_t at = column; at < stored.size(); at += kDim) squares += std::pow(stored[at], 2);
      EXPECT_NEAR(squares / kNodes, 1, 1e-3) << column;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(IdsAreText, FlawedTables, testing::Bool());

// A chain of weighted edges among nodes that are named after `prefix`, but for some `odd` lines.
std::string ChainWith(const std::string& prefix, const std::map<uint64_t, std::string>& odd) {
  std::string text = "src,dst,weight\n";
  for (uint64_t line = 2; line <= 200'000; ++line) {
    text +=
        odd.contains(line) ? odd.at(line) : fmt::format("{0}{1},{0}{2},1", prefix, line - 1, line);
    text += '\n';
  }
  return text;
}

TEST(ParallelImport, RefusesTheFirstBadLineOnAnyMachine) {
  struct Case {
    std::string text;
    std::string error;
    std::optional<uint64_t> node_count;
  };
  const TempFolder input;
  for (const Case& bad : std::vector<Case>{
           {ChainWith("", {{150'000, "1,2,heavy"}, {150'001, "1.0,2,1"}, {170'000, "1,\"2\"x,1"}}),
            "edges.csv:150000: \"heavy\""},
           {ChainWith("", {{150'000, "1.0,2,1"}, {160'000, "1,2,heavy"}}),
            "edges.csv:150000: the id \"1.0\" was written as a float"},
           {ChainWith("", {{120'000, ""}, {150'000, "1,300000,1"}, {190'000, "1,400000,1"}}),
            "edges.csv:150000: node \"300000\" is not", 200'001},
           {ChainWith("n", {{200'000, "Total,n7,199998"}}), "edges.csv:200000: \"Total\" looks"},
           {ChainWith("", {}), "the ids start at 1", 200'000}}) {
    WriteBytes(input / "edges.csv", bad.text);
    for (const SandboxOptions& machine : Machines()) {
      const Sandbox box(machine);
      const ImportOptions options{.edges = {input / "edges.csv"}, .node_count = bad.node_count};
      EXPECT_THAT([&] { Import(box.resources, box.folder / "set", options); },
                  FailsWith(ErrorKind::kInput, bad.error));
    }
  }
}

}  // namespace
}  // namespace sluice::test

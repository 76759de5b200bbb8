#include "storage/import/graphbolt_layout.h"

#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

#include "storage/base/fail.h"
#include "storage/input/column_names.h"
#include "storage/input/npy_array.h"

namespace sluice {
namespace {

class Metadata {
 public:
  Metadata(const Resources& resources, Path file, ImportPlan& plan)
      : resources_(resources), file_(std::move(file)), plan_(plan) {}

  void Read() {
    const YAML::Node root = YAML::Load(ReadFile(resources_.fs, file_, kMaxGraphBoltMetadataBytes));
    ReadGraph(Member(root, "graph"));
    if (const YAML::Node tasks = root["tasks"]; tasks && tasks.size() > 0) ReadTask(tasks[0]);
    if (const YAML::Node features = root["feature_data"]) ReadFeatures(features);
  }

 private:
  void ReadGraph(const YAML::Node& graph) {
    const YAML::Node nodes = Member(graph, "nodes");
    const YAML::Node edges = Member(graph, "edges");
    if (nodes.size() != 1 || edges.size() != 1) {
      Refuse(nodes, "should list a node type and an edge type");
    }
    const auto count = Member(nodes[0], "num").as<uint64_t>();
    CheckGraphSize(file_, count, 0);
    ImportOptions& options = plan_.options;
    options.node_count = options.node_count.value_or(count);
    options.read_edges.header = options.read_edges.header.value_or(false);
    plan_.edges = {SourceOf(edges[0])};
  }

  void ReadTask(const YAML::Node& task) {
    const std::array sets = {"train_set", "validation_set", "test_set"};
    for (size_t split = 0; split < sets.size(); ++split) {
      if (!task[sets[split]]) continue;
      for (const YAML::Node& entry : task[sets[split]]) {
        const YAML::Node data = Member(entry, "data");
        std::optional<Source> seeds = FindData(data, "seeds");
        if (!seeds) seeds = FindData(data, "seed_nodes");
        if (!seeds || HoldsPairs(*seeds)) {
          Say(fmt::format("{} is not a list of nodes, so it is left out", sets[split]));
          continue;
        }
        plan_.lists[split].push_back(*seeds);
        if (const auto labels = FindData(data, "labels")) plan_.labels.push_back({*labels, seeds});
      }
    }
  }

  void ReadFeatures(const YAML::Node& entries) {
    std::vector<YAML::Node> tables;
    std::vector<std::string> names;
    for (const YAML::Node& entry : entries) {
      const auto name = Member(entry, "name").as<std::string>();
      if (Member(entry, "domain").as<std::string>() != "node") {
        Say(fmt::format("the edge feature {} is left out", Quote(name)));
      } else if (Means(name, Meaning::kLabel)) {
        plan_.labels = {{SourceOf(entry)}};
        if (plan_.options.labels.empty()) plan_.options.columns.label_id = "none";
      } else {
        tables.push_back(entry);
        names.push_back(name);
      }
    }
    if (tables.empty() || !plan_.options.features.empty()) return;
    const size_t chosen = tables.size() == 1 ? 0 : std::ranges::find(names, "feat") - names.begin();
    if (chosen == tables.size()) {
      Refuse(entries, fmt::format("has the node features {}; name one's file with --features",
                                  fmt::join(names, ", ")));
    }
    if (tables.size() > 1) Say("node features other than \"feat\" are left out");
    plan_.features = {SourceOf(tables[chosen])};
  }

  std::optional<Source> FindData(const YAML::Node& data, const std::string& name) const {
    for (const YAML::Node& entry : data) {
      if (entry["name"] && entry["name"].as<std::string>() == name) return SourceOf(entry);
    }
    return std::nullopt;
  }

  bool HoldsPairs(const Source& seeds) const {
    return NpyArray(resources_, std::make_unique<Input>(resources_, seeds)).columns() != 1;
  }

  Source SourceOf(const YAML::Node& entry) const {
    const auto format = Member(entry, "format").as<std::string>();
    if (format != "numpy" && format != "csv") {
      Refuse(entry, fmt::format("has the format {}; save the file as numpy", Quote(format)));
    }
    const Path path = FolderOf(file_) / Member(entry, "path").as<std::string>();
    return SourcesAt(resources_.fs, path).at(0);
  }

  YAML::Node Member(const YAML::Node& parent, const char* key) const {
    if (!parent.IsMap() || !parent[key]) Refuse(parent, fmt::format("needs \"{}\"", key));
    return parent[key];
  }

  [[noreturn]] void Refuse(const YAML::Node& node, std::string_view why) const {
    Fail(ErrorKind::kInput, "{}:{}: {}", file_.string(), std::max(node.Mark().line, 0) + 1, why);
  }

  void Say(std::string_view text) const {
    resources_.monitor.Notice(fmt::format("{}: {}", file_.string(), text));
  }

  const Resources& resources_;
  Path file_;
  ImportPlan& plan_;
};

}  // namespace

Path FindGraphBoltMetadata(FileSystem& fs, const Path& given) {
  return fs.KindOf(given) == PathKind::kFile ? given : given / "metadata.yaml";
}

void PlanGraphBolt(const Resources& resources, ImportPlan& plan) {
  const Path file = FindGraphBoltMetadata(resources.fs, plan.options.graphbolt);
  try {
    Metadata(resources, file, plan).Read();
  } catch (const YAML::Exception& error) {
    Fail(ErrorKind::kInput, "{}:{}: {}", file.string(), std::max(error.mark.line, 0) + 1,
         error.msg);
  }
}

}  // namespace sluice

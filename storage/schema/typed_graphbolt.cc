// GraphBolt's layout for several types, from its metadata.yaml.
#include <algorithm>

#include "storage/base/fail.h"
#include "storage/import/graphbolt_layout.h"
#include "storage/input/column_names.h"
#include "storage/schema/array_layout.h"
#include "storage/schema/yaml.h"

namespace sluice {
namespace {

class TypedMetadata {
 public:
  TypedMetadata(const Resources& resources, const Path& file)
      : resources_(resources), layout_{.index = file} {}

  std::optional<ArrayLayout> Read(const Yaml& root) {
    const Yaml& graph = Member(root, "graph");
    const std::vector<Yaml>& nodes = Member(graph, "nodes").items;
    const std::vector<Yaml>& edges = Member(graph, "edges").items;
    if (nodes.size() <= 1 && edges.size() <= 1) return std::nullopt;
    for (const Yaml& entry : nodes) {
      const std::optional<uint64_t> count = ParseCanonical(Member(entry, "num").text);
      if (!count) Refuse(entry, "`num` should be a number of nodes");
      CheckGraphSize(layout_.index, *count, 0);
      layout_.nodes[Member(entry, "type").text].count = *count;
    }
    for (const Yaml& entry : edges) ReadEdges(entry);
    for (const Yaml& entry : ItemsOf(root, "feature_data")) ReadFeature(entry);
    for (const Yaml& entry : ItemsOf(root, "tasks")) ReadTask(entry);
    return std::move(layout_);
  }

 private:
  void ReadEdges(const Yaml& entry) {
    const std::string& type = Member(entry, "type").text;
    const size_t first = type.find(':');
    const size_t last = type.rfind(':');
    if (first == last) Refuse(entry, "an edge's `type` should be source:relation:destination");
    layout_.edges.push_back({type.substr(0, first), type.substr(first + 1, last - first - 1),
                             type.substr(last + 1), PathOf(entry)});
  }

  void ReadFeature(const Yaml& entry) {
    const std::string& type = Member(entry, "type").text;
    const std::string& name = Member(entry, "name").text;
    if (Means(name, Meaning::kLabel) || NamesSplitMask(name))
      return Say(
          fmt::format("{} of {} is no feature, so it is left out", Quote(name), Quote(type)));
    const auto edges = std::ranges::find(layout_.edges, type, [](const ArrayLayout::Edges& set) {
      return fmt::format("{}:{}:{}", set.src, set.relation, set.dst);
    });
    if (edges == layout_.edges.end() && !layout_.nodes.contains(type))
      Refuse(entry, fmt::format("the graph has no type {}", Quote(type)));
    (edges != layout_.edges.end() ? edges->features : layout_.nodes[type].features)[name] =
        PathOf(entry);
  }

  // A task of GraphBolt's gives one of ours for each node type that it labels.
  void ReadTask(const Yaml& entry) {
    using enum ArrayColumns::Kind;
    const std::string name = entry.Find("name") != nullptr ? entry.Find("name")->text : "task";
    std::map<std::string, ArrayLayout::Task> by_type;
    const std::array sets = {"train_set", "validation_set", "test_set"};
    for (size_t split = 0; split < sets.size(); ++split) {
      for (const Yaml& set : ItemsOf(entry, sets[split])) {
        const std::string& type = Member(set, "type").text;
        const Path seeds = DataNamed(set, " seeds seed_nodes ");
        const Path labels = DataNamed(set, " labels ");
        if (!layout_.nodes.contains(type) || seeds.empty() || labels.empty()) {
          Say(fmt::format("{} of {} has no labelled nodes, so it is left out", sets[split],
                          Quote(name)));
          continue;
        }
        ArrayLayout::Task& task = by_type[type];
        task.labels = WidthOfArray(resources_, labels);
        task.blocks.push_back(
            {{.paths = {seeds}},
             {.kind = kWord, .word = std::string(Name(static_cast<Split>(split)))},
             {.kind = kSpread, .paths = {labels}}});
      }
    }
    for (auto& [type, task] : by_type) {
      task.name = by_type.size() == 1 ? name : fmt::format("{}_{}", name, type);
      task.type = type;
      layout_.tasks.push_back(std::move(task));
    }
  }

  Path DataNamed(const Yaml& set, std::string_view names) const {
    for (const Yaml& data : ItemsOf(set, "data")) {
      if (data.Find("name") != nullptr && IsAmong(data.Find("name")->text, names))
        return PathOf(data);
    }
    return {};
  }

  Path PathOf(const Yaml& entry) const {
    const std::string& format = Member(entry, "format").text;
    if (format != "numpy" && format != "csv")
      Refuse(entry, fmt::format("has the format {}; save the file as numpy", Quote(format)));
    return FolderOf(layout_.index) / Member(entry, "path").text;
  }

  static std::span<const Yaml> ItemsOf(const Yaml& parent, std::string_view key) {
    const Yaml* const member = parent.Find(key);
    return member != nullptr ? std::span(member->items) : std::span<const Yaml>();
  }

  const Yaml& Member(const Yaml& parent, std::string_view key) const {
    const Yaml* const member = parent.Find(key);
    if (member == nullptr) Refuse(parent, fmt::format("needs \"{}\"", key));
    return *member;
  }

  [[noreturn]] void Refuse(const Yaml& node, std::string_view why) const {
    Fail(ErrorKind::kInput, "{}:{}: {}", layout_.index.string(), node.line, why);
  }

  void Say(std::string_view text) const {
    resources_.monitor.NoticeOnce(fmt::format("{}: {}", layout_.index.string(), text));
  }

  const Resources& resources_;
  ArrayLayout layout_;
};

}  // namespace

std::optional<ArrayLayout> TypedGraphBoltLayout(const Resources& resources, const Path& given) {
  const Path file = FindGraphBoltMetadata(resources.fs, given);
  return TypedMetadata(resources, file)
      .Read(ParseYaml(ReadFile(resources.fs, file, kMaxGraphBoltMetadataBytes), file));
}

}  // namespace sluice

// From YAML to a SchemaFile. check_schema.cc has the rules that span its entries.
#include "storage/schema/schema_file.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "storage/base/fail.h"
#include "storage/input/read_options.h"
#include "storage/schema/check_schema.h"
#include "storage/schema/suggest.h"
#include "storage/schema/times.h"
#include "storage/schema/yaml.h"

namespace sluice {
namespace {

// The keys that entries may have, as IsAmong takes them.
constexpr std::string_view kReadKeys =
    " format separator header skip_lines comments decimal encoding ";
constexpr std::string_view kTimeKeys = " time_unit time_format ";
constexpr std::string_view kFeatureKeys = " features exclude encode ";
constexpr size_t kLongestTypeName = 128;

std::string JoinKeys(std::initializer_list<std::string_view> groups) {
  std::string keys;
  for (const std::string_view group : groups) keys += group;
  return keys;
}

class SchemaParser {
 public:
  explicit SchemaParser(const Path& path) : name_(path), folder_(path.parent_path()) {}

  void Parse(const Yaml& root, SchemaFile& schema) const {
    if (root.kind != Yaml::Kind::kMap)
      Refuse(root, "is no schema, which has nodes, edges or tasks");
    CheckKeys(root, " nodes edges tasks ");
    for (const Yaml& entry : EntriesOf(root, "nodes")) schema.nodes.push_back(NodesOf(entry));
    for (const Yaml& entry : EntriesOf(root, "edges")) schema.edges.push_back(EdgesOf(entry));
    for (const Yaml& entry : EntriesOf(root, "tasks"))
      schema.tasks.push_back(TaskOf(entry, schema));
    std::ranges::sort(schema.nodes, {}, &NodeSchema::name);
    std::ranges::sort(schema.edges, {}, &EdgeSchema::name);
    std::ranges::sort(schema.tasks, {}, &TaskSchema::name);
  }

 private:
  std::string Where(const Yaml& node) const { return fmt::format("{}:{}", name_, node.line); }

  [[noreturn]] void Refuse(const Yaml& node, std::string_view why) const {
    Fail(ErrorKind::kInput, "{}: {}", Where(node), why);
  }

  // The members of a map. A key with nothing after it is an empty map.
  std::span<const Yaml> MembersOf(const Yaml& map) const {
    if (map.kind != Yaml::Kind::kMap && map.kind != Yaml::Kind::kNull)
      Refuse(map, fmt::format("{} should hold lines of the form `key: value`", Quote(map.key)));
    return map.items;
  }

  std::span<const Yaml> EntriesOf(const Yaml& map, std::string_view key) const {
    const Yaml* const section = map.Find(key);
    return section != nullptr ? MembersOf(*section) : std::span<const Yaml>();
  }

  void CheckKeys(const Yaml& map, std::string_view keys) const {
    for (const Yaml& member : MembersOf(map)) {
      if (IsAmong(member.key, keys)) continue;
      std::vector<std::string> known;
      for (std::string_view rest = keys; !rest.empty();) known.emplace_back(TakeWord(rest));
      const bool glued = member.key.find(':') != std::string::npos;
      Refuse(member, fmt::format("unknown key {}{}; {}", Quote(member.key),
                                 map.key.empty() ? "" : " in " + Quote(map.key),
                                 glued ? "put a space after its colon"
                                       : Suggest(member.key, known, "keys")));
    }
  }

  // Throws if `map` has one of `keys`.
  void RefuseKeys(const Yaml& map, std::string_view keys, std::string_view why) const {
    for (const Yaml& member : map.items) {
      if (IsAmong(member.key, keys)) Refuse(member, fmt::format("`{}` {}", member.key, why));
    }
  }

  const Yaml& Needed(const Yaml& map, std::string_view key) const {
    const Yaml* const member = map.Find(key);
    if (member == nullptr) Refuse(map, fmt::format("{} needs `{}`", Quote(map.key), key));
    return *member;
  }

  const std::string& TextIn(const Yaml& node) const {
    if (node.kind != Yaml::Kind::kScalar || node.text.empty()) {
      Refuse(node, fmt::format("{} should have one value",
                               node.key.empty() ? "each item" : Quote(node.key)));
    }
    if (node.text.find('\0') != std::string::npos) Refuse(node, "holds a zero byte");
    return node.text;
  }

  Mention MentionOf(const Yaml& node) const { return {TextIn(node), Where(node)}; }

  Mention MentionIn(const Yaml& map, std::string_view key) const {
    const Yaml* const member = map.Find(key);
    return member != nullptr ? MentionOf(*member) : Mention{.where = Where(map)};
  }

  // A list, or one value that stands for a list of one.
  std::vector<Mention> MentionsOf(const Yaml& node) const {
    if (node.kind != Yaml::Kind::kList) return {MentionOf(node)};
    std::vector<Mention> mentions;
    mentions.reserve(node.items.size());
    for (const Yaml& item : node.items) mentions.push_back(MentionOf(item));
    return mentions;
  }

  bool FlagIn(const Yaml& map, std::string_view key, bool otherwise) const {
    const Yaml* const member = map.Find(key);
    if (member == nullptr) return otherwise;
    const std::string word = Lower(TextIn(*member));
    if (!IsAmong(word, " true false yes no on off "))
      Refuse(*member, fmt::format("`{}` is {}, but should be true or false", key, Quote(word)));
    return IsAmong(word, " true yes on ");
  }

  template <typename Enum>
  Enum ChoiceOf(const Yaml& node, std::string_view what, size_t first = 0) const {
    const auto all = NamesOf(Enum{});
    const std::vector<std::string> names(all.begin() + first, all.end());
    const auto found = std::ranges::find(names, TextIn(node));
    if (found != names.end()) return static_cast<Enum>(first + (found - names.begin()));
    Refuse(node, fmt::format("{} is not among the {}; {}", Quote(node.text), what,
                             Suggest(node.text, names, what)));
  }

  std::string NameOf(const Yaml& entry) const {
    const auto odd = [](uint8_t c) { return c < 0x20 || c == 0x7F; };
    if (entry.key.empty() || entry.key.size() > kLongestTypeName ||
        std::ranges::any_of(entry.key, odd)) {
      Refuse(entry, fmt::format("{} should be a name of 1 to {} bytes, with no control characters",
                                Quote(entry.key), kLongestTypeName));
    }
    return entry.key;
  }

  std::vector<Path> PathsIn(const Yaml& node) const {
    std::vector<Path> paths;
    for (const Mention& path : MentionsOf(node)) paths.push_back(folder_ / path.name);
    if (paths.empty()) Refuse(node, fmt::format("`{}` names no file", node.key));
    return paths;
  }

  // The keys that say how to read a table are the flags that say so for a single one.
  void SetReadOptions(const Yaml& entry, ReadOptions& read) const {
    OptionTable table;
    AddReadRows(table, {{"table", &read}}, Effect::kAnswer);
    const std::vector<Flag> flags = table.flags();
    for (const Yaml& member : entry.items) {
      if (member.key == "header" || !IsAmong(member.key, kReadKeys)) continue;
      std::string flag = "--" + member.key;
      std::ranges::replace(flag, '_', '-');
      const std::string& value = TextIn(member);
      try {
        std::ranges::find(flags, flag, &Flag::name)->set(value);
        CheckOptions(read);
      } catch (const Error& error) {
        Refuse(member, fmt::format("`{}: {}` {}", member.key, Quote(value), error.what()));
      }
    }
    if (entry.Find("header") != nullptr) read.header = FlagIn(entry, "header", true);
  }

  TimeStyle TimeStyleOf(const Yaml& entry) const {
    TimeStyle style;
    if (const Yaml* const name = entry.Find("time_unit")) {
      const std::optional<Time> unit = TimeUnitNamed(TextIn(*name));
      if (!unit) Refuse(*name, "`time_unit` should be ns, us, ms, seconds, minutes, hours or days");
      style.unit = *unit;
      RefuseKeys(entry, " time_format ", "does not go with `time_unit`");
    }
    if (const Yaml* const format = entry.Find("time_format")) {
      style.format = TextIn(*format);
      if (const std::string fault = FaultOfTimeFormat(style.format); !fault.empty())
        Refuse(*format, "`time_format` " + fault);
    }
    return style;
  }

  TableFile FileOf(const Yaml& entry) const {
    const Yaml& paths = Needed(entry, "file");
    TableFile file{.paths = PathsIn(paths), .where = Where(paths)};
    SetReadOptions(entry, file.read);
    file.time_style = TimeStyleOf(entry);
    file.has_time_style =
        entry.Find("time_unit") != nullptr || entry.Find("time_format") != nullptr;
    if (const Yaml* const vectors = entry.Find("vectors"))
      file.vectors = folder_ / TextIn(*vectors);
    return file;
  }

  FeatureChoice FeaturesOf(const Yaml& entry) const {
    FeatureChoice choice;
    if (const Yaml* const only = entry.Find("features")) {
      choice.only = MentionsOf(*only);
      RefuseKeys(entry, " exclude ", "does not go with `features`");
    }
    if (const Yaml* const exclude = entry.Find("exclude")) choice.exclude = MentionsOf(*exclude);
    for (const Yaml& member : EntriesOf(entry, "encode")) {
      choice.encode.push_back(
          {{member.key, Where(member)}, ChoiceOf<ColumnEncoding>(member, "encodings")});
    }
    return choice;
  }

  // `user_id: users`, or `user_id: {type: users, reverse: false}`.
  KeyColumn ReferenceOf(const Yaml& member) const {
    KeyColumn key{.column = {NameOf(member), Where(member)}};
    const bool long_form = member.kind == Yaml::Kind::kMap;
    if (long_form) CheckKeys(member, " type reverse ");
    key.type = TextIn(long_form ? Needed(member, "type") : member);
    key.reverse = FlagIn(member, "reverse", true);
    return key;
  }

  KeyColumn KeyOf(const Yaml& node) const {
    if (node.kind != Yaml::Kind::kMap || node.items.size() != 1) {
      Refuse(node,
             fmt::format("`{0}` should name a column and a node type: `{0}: {{user_id: users}}`",
                         node.key));
    }
    const Yaml& member = node.items[0];
    return {.column = {NameOf(member), Where(member)}, .type = TextIn(member)};
  }

  NodeSchema NodesOf(const Yaml& entry) const {
    const std::string keys =
        JoinKeys({" file id time references vectors ", kFeatureKeys, kTimeKeys, kReadKeys});
    CheckKeys(entry, keys);
    NodeSchema nodes{.name = NameOf(entry), .where = Where(entry)};
    if (entry.Find("file") == nullptr) {
      RefuseKeys(entry, keys, "needs a `file`");
      return nodes;
    }
    nodes.file = FileOf(entry);
    nodes.id = MentionIn(entry, "id");
    nodes.time = MentionIn(entry, "time");
    nodes.features = FeaturesOf(entry);
    for (const Yaml& member : EntriesOf(entry, "references"))
      nodes.references.push_back(ReferenceOf(member));
    std::ranges::sort(nodes.references, {}, [](const KeyColumn& key) { return key.column.name; });
    return nodes;
  }

  EdgeSchema EdgesOf(const Yaml& entry) const {
    CheckKeys(entry, JoinKeys({" file src dst time weight vectors reverse undirected ",
                               kFeatureKeys, kTimeKeys, kReadKeys}));
    EdgeSchema edges{.name = NameOf(entry),
                     .where = Where(entry),
                     .file = FileOf(entry),
                     .src = KeyOf(Needed(entry, "src")),
                     .dst = KeyOf(Needed(entry, "dst")),
                     .time = MentionIn(entry, "time"),
                     .weight = MentionIn(entry, "weight"),
                     .features = FeaturesOf(entry),
                     .undirected = FlagIn(entry, "undirected", false)};
    edges.reverse = FlagIn(entry, "reverse", !edges.undirected);
    if (edges.undirected && edges.reverse)
      RefuseKeys(entry, " reverse ", "does not go with `undirected`, which stores both ways");
    if (edges.undirected && edges.src.type != edges.dst.type)
      RefuseKeys(entry, " undirected ", "needs one node type at both ends");
    if (edges.src.column.name == edges.dst.column.name)
      RefuseKeys(entry, " dst ", "names the column that `src` does");
    return edges;
  }

  void SetShares(const Yaml& list, SplitSchema& split) const {
    split.shares = {};
    bool valid = !list.items.empty() && list.items.size() <= split.shares.size();
    for (size_t i = 0; valid && i < list.items.size(); ++i) {
      split.shares[i] = ParseNumber(TextIn(list.items[i]), '.').value_or(-1);
      valid = split.shares[i] >= 0;
    }
    if (!valid || std::reduce(split.shares.begin(), split.shares.end()) > 1 + 1e-9)
      Refuse(list, "`split` takes up to three shares that add up to 1 or less: [0.8, 0.1, 0.1]");
  }

  SplitSchema SplitOf(const Yaml& entry, bool links) const {
    const Yaml* const node = entry.Find("split");
    if (node == nullptr) return {.where = Where(entry)};
    SplitSchema split{.where = Where(*node), .given = true};
    if (node->kind == Yaml::Kind::kList) {
      SetShares(*node, split);
      return split;
    }
    if (node->kind != Yaml::Kind::kMap || node->items.empty()) {
      split.kind = SplitSchema::Kind::kColumn;
      split.column = MentionOf(*node);
      return split;
    }
    CheckKeys(*node, links ? " valid_from test_from train valid test " : " valid_from test_from ");
    split.valid_from = MentionIn(*node, "valid_from");
    split.test_from = MentionIn(*node, "test_from");
    if (!split.valid_from.empty() || !split.test_from.empty()) {
      RefuseKeys(*node, " train valid test ", "does not go with a split by time");
      split.kind = SplitSchema::Kind::kTimes;
      return split;
    }
    split.kind = SplitSchema::Kind::kFiles;
    for (size_t i = 0; i < split.files.size(); ++i) {
      if (const Yaml* const paths = node->Find(Name(static_cast<Split>(i))))
        split.files[i] = {.paths = PathsIn(*paths), .where = Where(*paths)};
    }
    return split;
  }

  TaskSchema TaskOf(const Yaml& entry, const SchemaFile& schema) const {
    const std::string of_nodes = JoinKeys({" file node time label kind ", kTimeKeys, kReadKeys});
    CheckKeys(entry, of_nodes + "split edges ");
    TaskSchema task{
        .name = NameOf(entry), .where = Where(entry), .edges = MentionIn(entry, "edges")};
    if (entry.Find("label") != nullptr) task.labelled_edges = std::exchange(task.edges, {});
    task.split = SplitOf(entry, task.links());
    if (task.links()) {
      RefuseKeys(entry, of_nodes, "does not go with `edges`: a link task has only a `split`");
      return task;
    }
    if (task.labelled_edges.empty()) {
      ReadLabelledNodes(entry, schema, task);
    } else {
      RefuseKeys(entry, JoinKeys({" file node time ", kTimeKeys, kReadKeys}),
                 "does not go with `edges`, whose own rows are labelled");
      task.own_table = true;
      task.node = {.column = {.where = task.where}, .type = task.name};
    }
    task.labels = MentionsOf(Needed(entry, "label"));
    if (task.labels.empty()) RefuseKeys(entry, " label ", "names no column");
    if (const Yaml* const kind = entry.Find("kind"))
      task.kind = ChoiceOf<LabelKind>(*kind, "kinds", /*first=*/1);
    if (task.kind == LabelKind::kClass && task.labels.size() > 1)
      RefuseKeys(entry, " label ", "names several columns, but a class is in one");
    return task;
  }

  void ReadLabelledNodes(const Yaml& entry, const SchemaFile& schema, TaskSchema& task) const {
    const Yaml& node = Needed(entry, "node");
    task.own_table = entry.Find("file") == nullptr;
    if (task.own_table) {
      RefuseKeys(entry, JoinKeys({kTimeKeys, kReadKeys}), "needs a `file`");
    } else {
      task.file = FileOf(entry);
    }
    if (task.own_table && node.kind == Yaml::Kind::kScalar) {
      task.node = {.column = {.where = Where(node)}, .type = TextIn(node)};
      if (const NodeSchema* const table = schema.FindNodes(task.node.type))
        task.node.column.name = table->id.name;
    } else {
      task.node = KeyOf(node);
    }
    task.time = MentionIn(entry, "time");
  }

  std::string name_;
  Path folder_;
};

template <typename Entry>
const Entry* FindEntry(const std::vector<Entry>& entries, std::string_view name) {
  const auto found = std::ranges::find(entries, name, &Entry::name);
  return found == entries.end() ? nullptr : &*found;
}

}  // namespace

const NodeSchema* SchemaFile::FindNodes(std::string_view type) const {
  return FindEntry(nodes, type);
}

const EdgeSchema* SchemaFile::FindEdges(std::string_view type) const {
  return FindEntry(edges, type);
}

SchemaFile ReadSchemaFile(FileSystem& fs, const Path& path, const ParentTypes* parent) {
  if (fs.KindOf(path) == PathKind::kFolder) {
    Fail(ErrorKind::kInput, "{0}: is a folder; `sluice schema {0}` drafts a schema of its tables",
         path.string());
  }
  if (fs.KindOf(path) == PathKind::kFile && fs.StampOf(path).bytes > kMaxSchemaFileBytes) {
    Fail(ErrorKind::kInput, "{}: is larger than a schema may be, which is {}", path.string(),
         FormatBytes(kMaxSchemaFileBytes));
  }
  return ParseSchema(ReadFile(fs, path, kMaxSchemaFileBytes), path, parent);
}

SchemaFile ParseSchema(std::string text, const Path& path, const ParentTypes* parent) {
  SchemaFile schema{.name = path, .text = std::move(text)};
  SchemaParser(path).Parse(ParseYaml(schema.text, schema.name), schema);
  CompleteSchema(schema, parent);
  return schema;
}

}  // namespace sluice

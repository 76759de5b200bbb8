#include "storage/schema/check_schema.h"

#include <algorithm>
#include <map>

#include "storage/base/fail.h"
#include "storage/schema/suggest.h"
#include "storage/schema/times.h"

namespace sluice {
namespace {

// Notes that the schema names `column` in `file`.
void NoteColumn(TableFile& file, const Mention& column) {
  if (!column.empty()) file.named_columns.push_back(column.name);
}

template <typename Entry>
void TakeColumn(Entry& table, const Mention& column) {
  NoteColumn(table.file, column);
  if (!column.empty()) table.features.taken.push_back(column.name);
}

// As TakeColumn, for a column that may not be a feature even on request.
template <typename Entry>
void WithholdColumn(Entry& table, const Mention& column, std::string_view why) {
  TakeColumn(table, column);
  if (!table.features.only || column.empty()) return;
  for (const Mention& feature : *table.features.only) {
    if (Lower(feature.name) != Lower(column.name)) continue;
    Fail(ErrorKind::kInput, "{}: column {} cannot be a feature, since it {}", feature.where,
         Quote(feature.name), why);
  }
}

template <typename Entry>
void NoteTimeAndFeatures(Entry& table) {
  WithholdColumn(table, table.time, "is the table's time; the model gets each row's age");
  const FeatureChoice& choice = table.features;
  if (choice.only) {
    for (const Mention& column : *choice.only) NoteColumn(table.file, column);
  }
  for (const Mention& column : choice.exclude) NoteColumn(table.file, column);
  for (const FeatureChoice::Encoded& encoded : choice.encode)
    NoteColumn(table.file, encoded.column);
}

class SchemaCompleter {
 public:
  SchemaCompleter(SchemaFile& schema, const ParentTypes* parent)
      : schema_(schema), parent_(parent) {}

  void Complete() {
    if (schema_.nodes.empty() &&
        (parent_ == nullptr || (schema_.edges.empty() && schema_.tasks.empty())))
      Fail(ErrorKind::kInput, "{}:1: names no tables; list them under `nodes`", schema_.name);
    for (const TaskSchema& task : schema_.tasks) {
      if (!task.labelled_edges.empty()) AddPairs(task);
    }
    if (parent_ != nullptr) InheritLinkTasks(*parent_);
    for (NodeSchema& table : schema_.nodes) CompleteNodes(table);
    for (EdgeSchema& table : schema_.edges) CompleteEdges(table);
    for (TaskSchema& task : schema_.tasks)
      task.links() ? CompleteLinks(task) : CompleteLabels(task);
    if (schema_.nodes.size() > kMaxNodeTypes || edge_types_.size() > kMaxEdgeTypes) {
      Fail(ErrorKind::kInput,
           "{}: has {} node types and {} edge types, and the limits are {} and {}", schema_.name,
           schema_.nodes.size(), edge_types_.size(), kMaxNodeTypes, kMaxEdgeTypes);
    }
    for (const NodeSchema& table : schema_.nodes) {
      if (parent_ != nullptr || reached_.contains(table.name)) continue;
      Fail(ErrorKind::kInput,
           "{}: nothing reaches {}; name it in `references`, an edge or a task, or take it out",
           table.where, Quote(table.name));
    }
  }

 private:
  template <typename Entry>
  [[noreturn]] static void FailUnknownType(const std::string& type, const std::string& where,
                                           std::string_view what, const std::vector<Entry>& listed,
                                           const std::set<std::string, std::less<>>& stored) {
    std::set<std::string> names(stored.begin(), stored.end());
    for (const Entry& entry : listed) names.insert(entry.name);
    Fail(ErrorKind::kInput, "{}: {} is not among the {}; {}", where, Quote(type), what,
         Suggest(type, std::vector(names.begin(), names.end()), what));
  }

  // Returns the type's entry, or null if only the parent has the type.
  NodeSchema* Reach(const KeyColumn& key) {
    reached_.insert(key.type);
    const auto table = std::ranges::find(schema_.nodes, key.type, &NodeSchema::name);
    if (table == schema_.nodes.end()) {
      if (parent_ != nullptr && parent_->nodes.contains(key.type)) return nullptr;
      FailUnknownType(key.type, key.column.where, "node types", schema_.nodes,
                      (parent_ != nullptr ? *parent_ : no_types_).nodes);
    }
    if (parent_ == nullptr && !key.column.empty() && !table->file.empty() && table->id.empty()) {
      Fail(ErrorKind::kInput, "{}: column {} refers to {}, which has no `id`; give it one at {}",
           key.column.where, Quote(key.column.name), Quote(key.type), table->where);
    }
    return &*table;
  }

  // The name of a reverse is kept even where there is none, so that "rev_" has one meaning.
  void AddEdgeType(const std::string& name, const std::string& where) {
    for (const std::string& type : {name, ReverseOf(name)}) {
      const auto [first, fresh] = edge_types_.emplace(type, where);
      if (fresh) continue;
      Fail(ErrorKind::kInput, "{}: the edge type {} has the name of one from {}; rename one", where,
           Quote(type), first->second);
    }
  }

  EdgeSchema& EdgesNamed(const Mention& type) const {
    const auto edges = std::ranges::find(schema_.edges, type.name, &EdgeSchema::name);
    if (edges == schema_.edges.end())
      FailUnknownType(type.name, type.where, "tables of edges", schema_.edges, {});
    return *edges;
  }

  // New edges are links of the parent's tasks on their type, listed or not. With no `split` they
  // train, unless their times put them in a held-out period.
  void InheritLinkTasks(const ParentTypes& parent) {
    for (const auto& [name, type] : parent.link_tasks) {
      const EdgeSchema* const edges = schema_.FindEdges(type);
      if (edges == nullptr) continue;
      auto task = std::ranges::lower_bound(schema_.tasks, name, {}, &TaskSchema::name);
      if (task == schema_.tasks.end() || task->name != name) {
        task = schema_.tasks.insert(task, {.name = name,
                                           .where = edges->where,
                                           .edges = {type, edges->where},
                                           .split = {.where = edges->where}});
      }
      if (task->links() && !task->split.given) task->split.shares = {1, 0, 0};
    }
  }

  // A task that labels edges becomes one on nodes: each of their rows is also a node of a new type,
  // which has the row's time and features and gets a message from each end.
  void AddPairs(const TaskSchema& task) {
    if (schema_.FindNodes(task.name) != nullptr) {
      Fail(ErrorKind::kInput,
           "{}: {} labels edges, so it cannot be named as a node type; rename it", task.where,
           Quote(task.name));
    }
    const EdgeSchema& edges = EdgesNamed(task.labelled_edges);
    schema_.nodes.insert(std::ranges::lower_bound(schema_.nodes, task.name, {}, &NodeSchema::name),
                         {.name = task.name,
                          .where = task.where,
                          .file = edges.file,
                          .time = edges.time,
                          .features = edges.features,
                          .references = {edges.src, edges.dst},
                          .pairs_of = edges.name});
  }

  void CompleteNodes(NodeSchema& table) {
    TakeColumn(table, table.id);
    NoteTimeAndFeatures(table);
    for (size_t end = 0; const KeyColumn& key : table.references) {
      Reach(key);
      reached_.insert(table.name);
      TakeColumn(table, key.column);
      AddEdgeType(
          table.pairs_of.empty() ? EdgeTypeOf(table, key) : EdgeTypeOfEnd(table.name, end++),
          key.column.where);
    }
  }

  void CompleteEdges(EdgeSchema& table) {
    if (table.name.starts_with(table.src.type + ".")) {
      Fail(ErrorKind::kInput, "{}: {} is named as a foreign key of {} would be; rename it",
           table.where, Quote(table.name), table.src.type);
    }
    AddEdgeType(table.name, table.where);
    for (const KeyColumn* key : {&table.src, &table.dst}) {
      Reach(*key);
      TakeColumn(table, key->column);
    }
    TakeColumn(table, table.weight);
    NoteTimeAndFeatures(table);
  }

  void CheckSplitTimes(const TaskSchema& task, bool timed, const TimeStyle& style) const {
    const SplitSchema& split = task.split;
    // An append's table may take its time and its style from the parent.
    if (split.kind != SplitSchema::Kind::kTimes || (parent_ != nullptr && task.own_table)) return;
    if (!timed) {
      Fail(ErrorKind::kInput, "{}: the split is by time, but {} has no `time`", split.where,
           Quote(task.links() ? task.edges.name : task.name));
    }
    if (parent_ != nullptr) return;
    const auto parse = [&](const Mention& time, std::string_view key, Time otherwise) {
      if (time.empty()) return otherwise;
      return ParseGivenTime(time.name, style, fmt::format("{}: {}", time.where, key));
    };
    const Time valid_from = parse(split.valid_from, "valid_from", kAlways);
    if (valid_from > parse(split.test_from, "test_from", kEndOfTime))
      Fail(ErrorKind::kInput, "{}: valid_from is later than test_from", split.where);
  }

  void CompleteLinks(TaskSchema& task) {
    EdgeSchema* const edges = &EdgesNamed(task.edges);
    WithholdColumn(*edges, task.split.column, "holds the splits of " + task.name);
    for (NodeSchema& pairs : schema_.nodes) {
      if (pairs.pairs_of == edges->name) TakeColumn(pairs, task.split.column);
    }
    CheckSplitTimes(task, !edges->time.empty(), edges->file.time_style);
    for (TableFile& file : task.split.files) {
      if (file.empty()) continue;
      file.read = edges->file.read;
      file.named_columns = edges->file.named_columns;
      file.time_style = edges->file.time_style;
      file.has_time_style = edges->file.has_time_style;
    }
  }

  template <typename Entry>
  static void WithholdAnswers(Entry& table, const TaskSchema& task) {
    for (const Mention& label : task.labels)
      WithholdColumn(table, label, "holds the labels of " + task.name);
    WithholdColumn(table, task.split.column, "holds the splits of " + task.name);
    TakeColumn(table, task.time);
  }

  void CompleteLabels(TaskSchema& task) {
    const NodeSchema* const nodes = Reach(task.node);
    if (task.own_table) {
      if (nodes == nullptr || nodes->file.empty()) {
        Fail(ErrorKind::kInput, "{}: {} needs a `file`, since {} has none here", task.where,
             Quote(task.name), Quote(task.node.type));
      }
      task.file = nodes->file;
      task.file.vectors.clear();
      if (task.time.empty()) task.time = nodes->time;
    }
    for (const Mention& column : task.labels) NoteColumn(task.file, column);
    for (const Mention* column : {&task.node.column, &task.time, &task.split.column})
      NoteColumn(task.file, *column);
    for (NodeSchema& table : schema_.nodes) {
      if (table.file.paths == task.file.paths) WithholdAnswers(table, task);
    }
    for (EdgeSchema& table : schema_.edges) {
      if (table.file.paths != task.file.paths) continue;
      WithholdAnswers(table, task);
      for (const Mention& label : task.labels) {
        if (Lower(label.name) != Lower(table.weight.name)) continue;
        Fail(ErrorKind::kInput,
             "{}: column {} cannot be the weight, since it holds the labels of {}",
             table.weight.where, Quote(label.name), task.name);
      }
    }
    CheckSplitTimes(task, !task.time.empty(), task.file.time_style);
  }

  SchemaFile& schema_;
  const ParentTypes* parent_;
  const ParentTypes no_types_;
  std::set<std::string> reached_;                  // The node types that an edge or a task touches.
  std::map<std::string, std::string> edge_types_;  // Where each edge type is declared.
};

}  // namespace

void CompleteSchema(SchemaFile& schema, const ParentTypes* parent) {
  SchemaCompleter(schema, parent).Complete();
}

}  // namespace sluice

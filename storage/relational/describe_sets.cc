#include "storage/relational/describe_sets.h"

#include <algorithm>

#include "storage/base/fail.h"

namespace sluice {
namespace {

template <typename Set>
std::optional<uint32_t> FindSet(const std::vector<Set>& sets, std::string_view name) {
  const auto found = std::ranges::find(sets, name, &Set::name);
  return found == sets.end() ? std::nullopt : std::optional<uint32_t>(found - sets.begin());
}

[[noreturn]] void FailUnlikeParent(const std::string& where, const std::string& what) {
  Fail(ErrorKind::kInput,
       "{}: {}; an append adds rows to the parent as it is, so describe the table as its import "
       "did, or import all the tables again",
       where, what);
}

// The column that plays a part in an append: the one that the schema names, or else the parent's.
template <typename Entry>
Mention ColumnAsInParent(const Mention& given, const std::string& stored, const Entry& table,
                         std::string_view part) {
  if (given.empty()) return {stored, table.where};
  if (stored.empty()) {
    FailUnlikeParent(given.where, fmt::format("{} has no {} in the parent", table.name, part));
  }
  return given;
}

// A table's style of times in an append, which is the parent's unless the schema gives one.
void InheritStyle(TableFile& file, const TimeStyle& stored) {
  if (file.has_time_style || stored == TimeStyle{}) return;
  file.time_style = {stored.unit, stored.format};
  file.has_time_style = true;
}

void CheckEncodings(const FeatureChoice& choice, const std::vector<Field>& stored) {
  for (const auto& [column, encoding] : choice.encode) {
    const auto field = std::ranges::find(stored, column.name, &Field::name);
    if (field == stored.end() || field->encoding == encoding) continue;
    FailUnlikeParent(column.where, fmt::format("column {} is encoded as {} in the parent",
                                               Quote(column.name), Name(field->encoding)));
  }
}

class SetDescriber {
 public:
  explicit SetDescriber(TablesPlan& plan)
      : plan_(plan), sets_(plan.sets), appending_(plan.parent != nullptr) {}

  void Describe() {
    const SchemaFile& schema = plan_.schema;
    if (appending_) {
      const Graph& parent = *plan_.parent;
      sets_ = {{parent.node_sets().begin(), parent.node_sets().end()},
               {parent.edge_sets().begin(), parent.edge_sets().end()},
               {parent.tasks().begin(), parent.tasks().end()},
               parent.latest_time()};
      plan_.task_schemas.resize(sets_.tasks.size());
    } else {
      for (const NodeSchema& table : schema.nodes) AddNodeSet(table);
      for (const NodeSchema& table : schema.nodes) AddForeignKeys(table);
      for (const EdgeSchema& table : schema.edges) AddEdgeSets(table);
    }
    for (const NodeSchema& table : schema.nodes) PlanNodeTable(table);
    for (const EdgeSchema& table : schema.edges) PlanEdgeTable(table);
    for (const TaskSchema& task : schema.tasks) task.links() ? PlanLinks(task) : PlanLabels(task);
  }

 private:
  NodeSetId NodesNamed(const std::string& type, const std::string& where) const {
    if (const auto set = FindSet(sets_.nodes, type)) return *set;
    FailUnlikeParent(where, "the parent has no node type " + Quote(type));
  }

  EdgeSetId EdgesNamed(const std::string& type, const std::string& where) const {
    if (const auto set = FindSet(sets_.edges, type)) return *set;
    FailUnlikeParent(where, "the parent has no edge type " + Quote(type));
  }

  bool IsTimed(NodeSetId set) const { return !sets_.nodes[set].time_column.empty(); }

  PlannedKey KeyOf(const KeyColumn& key) const {
    const NodeSetId id = NodesNamed(key.type, key.column.where);
    if (const NodeSet& set = sets_.nodes[id]; set.has_table && set.id_column.empty()) {
      FailUnlikeParent(key.column.where, set.name + " has no ids that a key could name");
    }
    return {.column = key.column, .set = id};
  }

  void AddNodeSet(const NodeSchema& table) {
    sets_.nodes.push_back({.name = table.name,
                           .has_table = !table.file.empty(),
                           .id_column = table.id.name,
                           .time_column = table.time.name,
                           .time_style = table.file.time_style,
                           .pairs_of = table.pairs_of});
  }

  void AddForeignKeys(const NodeSchema& table) {
    const NodeSetId rows = NodesNamed(table.name, table.where);
    const bool pairs = !table.pairs_of.empty();
    for (size_t end = 0; const KeyColumn& key : table.references) {
      const NodeSetId named = NodesNamed(key.type, key.column.where);
      const std::string name = EdgeTypeOf(table, key);
      if (!pairs)
        sets_.edges.push_back({.name = name, .src = rows, .dst = named, .timed = IsTimed(rows)});
      if (!key.reverse) continue;
      sets_.edges.push_back({.name = pairs ? EdgeTypeOfEnd(table.name, end++) : ReverseOf(name),
                             .src = named,
                             .dst = rows,
                             .timed = IsTimed(named),
                             .key_column = key.column.name});
    }
  }

  EdgeSet EdgeSetOf(const EdgeSchema& table, bool reversed) const {
    const NodeSetId src = KeyOf(reversed ? table.dst : table.src).set;
    return {.name = reversed ? ReverseOf(table.name) : table.name,
            .src = src,
            .dst = KeyOf(reversed ? table.src : table.dst).set,
            .weighted = !table.weight.empty(),
            .timed = !table.time.empty() || IsTimed(src),
            .time_column = table.time.name,
            .time_style = table.file.time_style,
            .undirected = table.undirected};
  }

  void AddEdgeSets(const EdgeSchema& table) {
    sets_.edges.push_back(EdgeSetOf(table, false));
    sets_.edges.back().end_columns = {table.src.column.name, table.dst.column.name};
    if (table.reverse) sets_.edges.push_back(EdgeSetOf(table, true));
  }

  void PlanNodeTable(const NodeSchema& schema) {
    if (!schema.pairs_of.empty() && !FindSet(sets_.nodes, schema.name))
      FailUnlikeParent(schema.where, "the parent has no task " + Quote(schema.name));
    const NodeSetId id = NodesNamed(schema.name, schema.where);
    const NodeSet& set = sets_.nodes[id];
    if (schema.file.empty()) return;
    if (!set.has_table) FailUnlikeParent(schema.where, set.name + " has no table in the parent");
    CheckEncodings(schema.features, set.fields);
    PlannedTable table{.name = schema.name,
                       .file = schema.file,
                       .keys = {{.column = ColumnAsInParent(schema.id, set.id_column, schema, "id"),
                                 .set = id,
                                 .role = PlannedKey::Role::kOwnId}},
                       .time = ColumnAsInParent(schema.time, set.time_column, schema, "time"),
                       .fields = set.fields,
                       .fields_were_named = schema.features.only.has_value()};
    InheritStyle(table.file, set.time_style);
    if (set.pairs_of != schema.pairs_of) {
      FailUnlikeParent(schema.where,
                       fmt::format("in the parent {} {}", set.name,
                                   set.pairs_of.empty() ? "is a node type"
                                                        : "labels the edges " + set.pairs_of));
    }
    set.pairs_of.empty() ? PlanForeignKeys(schema, id, table) : PlanEnds(schema, table);
    plan_.tables.push_back(std::move(table));
  }

  void PlanEnds(const NodeSchema& schema, PlannedTable& table) const {
    for (size_t end = 0; const KeyColumn& key : schema.references) {
      PlannedKey& planned = table.keys.emplace_back(KeyOf(key));
      planned.role = PlannedKey::Role::kReference;
      planned.reverse = EdgesNamed(EdgeTypeOfEnd(schema.name, end++), schema.where);
    }
    table.undirected = plan_.schema.FindEdges(schema.pairs_of)->undirected;
  }

  // The sets say which foreign keys a table has, so an append need not repeat them.
  void PlanForeignKeys(const NodeSchema& schema, NodeSetId rows, PlannedTable& table) const {
    for (const KeyColumn& key : schema.references) {
      const EdgeSet& edges = sets_.edges[EdgesNamed(EdgeTypeOf(schema, key), key.column.where)];
      if (edges.dst == KeyOf(key).set) continue;
      FailUnlikeParent(key.column.where, fmt::format("{} refers to {} in the parent", edges.name,
                                                     sets_.nodes[edges.dst].name));
    }
    const std::string prefix = schema.name + ".";
    for (EdgeSetId id = 0; id < sets_.edges.size(); ++id) {
      const EdgeSet& edges = sets_.edges[id];
      if (edges.src != rows || !edges.name.starts_with(prefix) ||
          plan_.schema.FindEdges(edges.name) != nullptr) {
        continue;
      }
      Mention column{edges.name.substr(prefix.size()), schema.where};
      for (const KeyColumn& key : schema.references) {
        if (key.column.name == column.name) column = key.column;
      }
      table.keys.push_back({.column = std::move(column),
                            .set = edges.dst,
                            .role = PlannedKey::Role::kReference,
                            .edges = id,
                            .reverse = FindSet(sets_.edges, ReverseOf(edges.name))});
    }
  }

  void CheckEdgeSet(const EdgeSchema& table, bool reversed) const {
    const EdgeSet given = EdgeSetOf(table, reversed);
    const EdgeSet& stored = sets_.edges[EdgesNamed(given.name, table.where)];
    const auto refuse_if = [&](bool differs, const std::string& how) {
      if (differs)
        FailUnlikeParent(table.where, fmt::format("in the parent {} {}", given.name, how));
    };
    refuse_if(stored.src != given.src || stored.dst != given.dst,
              fmt::format("leads from {} to {}", sets_.nodes[stored.src].name,
                          sets_.nodes[stored.dst].name));
    refuse_if(stored.weighted != given.weighted,
              stored.weighted ? "has weights" : "has no weights");
    refuse_if(stored.undirected != given.undirected,
              stored.undirected ? "is undirected" : "is directed");
    refuse_if(!stored.key_column.empty(), "is a foreign key");
    refuse_if(!reversed && !table.reverse && FindSet(sets_.edges, ReverseOf(table.name)),
              "has a reverse");
    refuse_if(!reversed && table.reverse && !FindSet(sets_.edges, ReverseOf(table.name)),
              "has no reverse");
    CheckEncodings(table.features, stored.fields);
  }

  void PlanEdgeTable(const EdgeSchema& schema) {
    CheckEdgeSet(schema, false);
    if (schema.reverse) CheckEdgeSet(schema, true);
    const EdgeSetId id = EdgesNamed(schema.name, schema.where);
    plan_.tables.push_back(
        {.kind = PlannedTable::Kind::kEdges,
         .name = schema.name,
         .file = schema.file,
         .keys = {KeyOf(schema.src), KeyOf(schema.dst)},
         .time = ColumnAsInParent(schema.time, sets_.edges[id].time_column, schema, "time"),
         .weight = schema.weight,
         .fields = sets_.edges[id].fields,
         .edges = id,
         .reverse = FindSet(sets_.edges, ReverseOf(schema.name)),
         .undirected = schema.undirected});
    InheritStyle(plan_.tables.back().file, sets_.edges[id].time_style);
  }

  // Adds `task` to the sets, unless the parent has it. Returns its index.
  uint32_t AddTask(const TaskSchema& schema, TaskTable task) {
    const auto stored = std::ranges::find(sets_.tasks, schema.name,
                                          [](const TaskTable& other) { return other.info.name; });
    const uint32_t index = stored - sets_.tasks.begin();
    if (stored == sets_.tasks.end()) {
      sets_.tasks.push_back(std::move(task));
      plan_.task_schemas.push_back(&schema);
      return index;
    }
    const TaskInfo& info = stored->info;
    const auto refuse_if = [&](bool differs, const std::string& how) {
      if (differs)
        FailUnlikeParent(schema.where, fmt::format("in the parent {} {}", info.name, how));
    };
    refuse_if(info.links != task.info.links || info.type != task.info.type,
              fmt::format("is a task of the {} {}", info.links ? "edges" : "nodes", info.type));
    refuse_if(info.timed != task.info.timed, info.timed ? "has times" : "has no times");
    refuse_if(schema.kind && schema.kind != info.label_kind,
              fmt::format("is of the kind {}", Name(info.label_kind)));
    plan_.task_schemas[index] = &schema;
    return index;
  }

  void PlanLabels(const TaskSchema& task) {
    const NodeSetId set = NodesNamed(task.node.type, task.where);
    const std::optional<size_t> own = task.own_table ? plan_.TableOf(set) : std::nullopt;
    const Mention time = own && task.time.empty() ? plan_.tables[*own].time : task.time;
    const uint32_t index = AddTask(
        task, {.info = {.name = task.name,
                        .type = task.node.type,
                        .timed = !time.empty(),
                        .pairs_of = sets_.nodes[set].pairs_of},
               .set = set,
               .time_style = own ? plan_.tables[*own].file.time_style : task.file.time_style});
    const PlannedExamples examples{.task = index, .schema = &task, .time = time};
    if (own && (task.node.column.empty() ||
                task.node.column.name == plan_.tables[*own].keys[0].column.name)) {
      plan_.tables[*own].examples.push_back(examples);
      return;
    }
    PlannedTable table{.kind = PlannedTable::Kind::kExamples,
                       .name = task.name,
                       .file = task.file,
                       .keys = {KeyOf(task.node)},
                       .examples = {examples}};
    InheritStyle(table.file, sets_.tasks[index].time_style);
    plan_.tables.push_back(std::move(table));
  }

  void PlanLinks(const TaskSchema& task) {
    const EdgeSchema* const edges = plan_.schema.FindEdges(task.edges.name);
    if (edges == nullptr) {
      Fail(ErrorKind::kInput, "{}: {} is not among the edges of this file; list its new rows there",
           task.edges.where, Quote(task.edges.name));
    }
    const EdgeSetId set = EdgesNamed(edges->name, task.edges.where);
    const EdgeSet& stored = sets_.edges[set];
    const Mention time = ColumnAsInParent(edges->time, stored.time_column, *edges, "time");
    const TaskInfo info{
        .name = task.name, .type = edges->name, .links = true, .timed = !time.empty()};
    const uint32_t index =
        AddTask(task, {.info = info, .set = set, .time_style = stored.time_style});
    PlannedExamples examples{.task = index, .schema = &task, .time = time};
    if (task.split.kind == SplitSchema::Kind::kFiles) examples.split = Split::kTrain;
    for (PlannedTable& table : plan_.tables) {
      const bool its_edges = table.kind == PlannedTable::Kind::kEdges && table.name == edges->name;
      if (its_edges && task.split.files[0].empty()) table.examples.push_back(examples);
    }
    for (const Split split : {Split::kTrain, Split::kValid, Split::kTest}) {
      const TableFile& file = task.split.files.at(static_cast<size_t>(split));
      if (file.empty()) continue;
      examples.split = split;
      plan_.tables.push_back({.kind = PlannedTable::Kind::kExamples,
                              .name = task.name,
                              .file = file,
                              .keys = {KeyOf(edges->src), KeyOf(edges->dst)},
                              .examples = {examples},
                              .undirected = edges->undirected});
      InheritStyle(plan_.tables.back().file, stored.time_style);
    }
  }

  TablesPlan& plan_;
  TypedSets& sets_;
  bool appending_;
};

}  // namespace

void DescribeSets(TablesPlan& plan) { SetDescriber(plan).Describe(); }

}  // namespace sluice

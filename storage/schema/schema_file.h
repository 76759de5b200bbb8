// A schema file as plain values. docs/relational.md has its form.
//
// Each `where` is a place for a message, such as "graph.yaml:12".
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/dataset.h"
#include "sluice/formats.h"
#include "storage/dataset/time.h"
#include "storage/input/table.h"

namespace sluice {

inline constexpr uint64_t kMaxSchemaFileBytes = uint64_t{1} << 20;
inline constexpr size_t kMaxNodeTypes = 1024;
inline constexpr size_t kMaxEdgeTypes = 4096;  // Foreign keys and reverses count.
inline constexpr std::string_view kReversePrefix = "rev_";

// A word that the schema gives: the name of a column or of a type, or a time.
struct Mention {
  bool empty() const { return name.empty(); }

  std::string name;  // Empty if the schema leaves it out.
  std::string where;
};

// A column that holds the ids of a node type.
struct KeyColumn {
  Mention column;
  std::string type;
  bool reverse = true;  // For a foreign key: whether its edge type gets a reverse.
};

// The rows of one table. TableReader reads them.
struct TableFile {
  bool empty() const { return paths.empty(); }

  std::vector<Path> paths;  // Files or folders, whose rows follow one another. Ready to open.
  std::string where;
  ReadOptions read;
  std::vector<std::string> named_columns;  // The columns that the schema names in this table.
  TimeStyle time_style;                    // Its `numbers` is false. See IsNumericTime.
  bool has_time_style = false;  // Whether that is the user's choice, and not just the default.
  // An array whose row i belongs to row i of the table. TableReader gives it as a last column.
  Path vectors;
  // If set, TableReader reads this table, and `paths` only name the files that it is made from.
  std::function<std::unique_ptr<Table>(const Resources&, DataCheck&)> open;
};

// Which columns of a table are features, and how. ChooseFields applies it.
struct FeatureChoice {
  struct Encoded {
    Mention column;
    ColumnEncoding encoding = ColumnEncoding::kNumber;
  };

  std::optional<std::vector<Mention>> only;  // Unset: every column but those below.
  std::vector<Mention> exclude;
  std::vector<Encoded> encode;
  // The columns that have another part to play: ids, keys, times, weights, and the labels and
  // splits of the tasks that read this table.
  std::vector<std::string> taken;
};

struct NodeSchema {
  std::string name;
  std::string where;
  TableFile file;  // If empty, the nodes are the ids that other tables name.
  Mention id;
  Mention time;
  FeatureChoice features;
  std::vector<KeyColumn> references;  // In the order of their columns' names.
  // If set, the type is made for a task that labels these edges. It has a node for each of their
  // rows, and its two references are their src and dst.
  std::string pairs_of;
};

struct EdgeSchema {
  std::string name;
  std::string where;
  TableFile file;
  KeyColumn src;
  KeyColumn dst;
  Mention time;
  Mention weight;
  FeatureChoice features;
  bool reverse = true;      // Whether it gets a reverse type. Never so with `undirected`.
  bool undirected = false;  // Whether both ways are stored as one type. Both ends have one type.
};

struct SplitSchema {
  enum class Kind {
    kShares,
    kColumn,
    kTimes,  // Only for a task that has times.
    kFiles,  // Only for a link task.
  };

  Kind kind = Kind::kShares;
  std::string where;
  bool given = false;  // Whether the schema has a `split`. If not, it is the shares below.
  std::array<double, 3> shares = {0.8, 0.1, 0.1};  // By Split. They add up to at most 1.
  Mention column;
  Mention valid_from;  // A time, for ParseGivenTime. One of these two may be empty.
  Mention test_from;
  std::array<TableFile, 3> files;  // By Split, laid out as the edge file is. Some may be empty.
};

struct TaskSchema {
  bool links() const { return !edges.empty(); }

  std::string name;
  std::string where;
  Mention edges;           // A link task's edge type. Such a task has only this and `split`.
  Mention labelled_edges;  // For a task that labels edges. It labels its NodeSchema::pairs_of type.
  // The table of examples. With `own_table` it is a copy of the node type's, without `vectors`.
  TableFile file;
  bool own_table = false;
  // Its column is empty only with `own_table` and a type that has no id: row i labels node i.
  KeyColumn node;
  Mention time;  // With `own_table`, the node's own time unless the task names another column.
  std::vector<Mention> labels;  // One column, or several for multi-label or real labels.
  std::optional<LabelKind> kind;
  SplitSchema split;
};

// Nodes, edges and tasks are each in the order of their names. Every type that is named exists,
// here or in the parent; a type that has a file and is referred to has an id; and no two edge
// types, foreign keys and reverses included, have one name.
struct SchemaFile {
  const NodeSchema* FindNodes(std::string_view type) const;  // Null if there is none.
  const EdgeSchema* FindEdges(std::string_view type) const;

  std::string name;  // The file, for messages.
  std::string text;  // What it holds, so that a resumed import can tell that it is the same.
  std::vector<NodeSchema> nodes;
  std::vector<EdgeSchema> edges;
  std::vector<TaskSchema> tasks;
};

// The types of the data set that an append's schema adds rows to.
struct ParentTypes {
  std::set<std::string, std::less<>> nodes;
  std::set<std::string, std::less<>> edges;
  std::map<std::string, std::string> link_tasks;  // The edge type of each.
};

// The name of a foreign key's edge type, "orders.user_id", and of any edge type's reverse.
inline std::string EdgeTypeOf(const NodeSchema& table, const KeyColumn& key) {
  return table.name + "." + key.column.name;
}
inline std::string ReverseOf(std::string_view edge_type) {
  return std::string(kReversePrefix).append(edge_type);
}

// The name of the edge type from one end of labelled edges to their nodes: "rating.src".
inline std::string EdgeTypeOfEnd(std::string_view pairs, size_t end) {
  return std::string(pairs) + (end == 0 ? ".src" : ".dst");
}

// Reads and checks a schema, but opens none of its tables. Throws kInput with the file and line.
// With `parent` it is an append's: it may name the parent's types without listing them. Without, it
// also refuses a node type that no edge type touches and no task labels.
SchemaFile ReadSchemaFile(FileSystem& fs, const Path& path, const ParentTypes* parent = nullptr);
// The same for text. `path` names it in messages, and its files are relative to that.
SchemaFile ParseSchema(std::string text, const Path& path, const ParentTypes* parent = nullptr);

}  // namespace sluice

// From a schema to the tables to read, and to the sets and tasks that they fill.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sluice/dataset.h"
#include "storage/dataset/manifest.h"
#include "storage/schema/schema_file.h"

namespace sluice {

// A column that holds the ids of one node set.
struct PlannedKey {
  enum class Role {
    kOwnId,      // It makes the set's nodes. A table with no ids has one too, with no column.
    kReference,  // A foreign key, which a row may leave empty.
    kRequired,   // An end of an edge, or the node of an example.
  };

  Mention column;
  NodeSetId set = 0;
  Role role = Role::kRequired;
  // For a foreign key: the set of edges from the table's rows, and its reverse if it has one. An
  // end of a labelled edge has only the reverse.
  std::optional<EdgeSetId> edges;
  std::optional<EdgeSetId> reverse;
};

// How a row gives its labels.
enum class LabelForm {
  kNone,    // It is a link.
  kWords,   // One cell holds a class, or a list of them.
  kMatrix,  // A column for each class holds 0 or 1.
  kReals,
};

// The part that a table plays in a task.
struct PlannedExamples {
  uint32_t task = 0;  // An index into the plan's tasks.
  const TaskSchema* schema = nullptr;
  Mention time;
  LabelForm form = LabelForm::kNone;
  bool whole_numbers = false;  // Whether only the first labels made classes of numbers.
  std::optional<Split> split;  // The split of all the table's rows, if that is fixed.
};

struct PlannedTable {
  enum class Kind { kNodes, kEdges, kExamples };

  Kind kind = Kind::kNodes;
  std::string name;  // The name of its type or task.
  TableFile file;
  // The first key is a node table's id, an edge's source, or an example's node. A node table's
  // foreign keys follow it, or an edge's destination.
  std::vector<PlannedKey> keys;
  Mention time;
  Mention weight;
  std::vector<Field> fields;
  bool fields_were_named = false;  // Whether the schema lists the features.
  std::vector<PlannedExamples> examples;

  // These three are for a table of edges.
  EdgeSetId edges = 0;
  std::optional<EdgeSetId> reverse;
  bool undirected = false;
};

struct TablesPlan {
  // The index of the table of a node set's rows, if there is one.
  std::optional<size_t> TableOf(NodeSetId set) const;
  // The nodes that a set has in the parent. The new ones are numbered from there.
  uint64_t StoredNodes(NodeSetId set) const { return sets.nodes[set].count; }

  const SchemaFile& schema;
  const ImportOptions& options;
  const Graph* parent = nullptr;  // Null for an import.
  TypedSets sets;                 // The parent's sets and tasks, and after them the new ones.
  std::vector<PlannedTable> tables;
  std::vector<const TaskSchema*> task_schemas;  // For each task. Null if an append leaves it out.
};

// Reads the tables' headers and first rows. Throws kInput with every column that a table lacks, and
// with everything in an append's schema that disagrees with the parent.
TablesPlan PlanTables(const Resources& resources, const SchemaFile& schema,
                      const ImportOptions& options, const Graph* parent);

}  // namespace sluice

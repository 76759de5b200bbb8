// Making, describing and checking data sets.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sluice/feature_type.h"
#include "sluice/formats.h"
#include "sluice/names.h"
#include "sluice/runtime.h"

namespace sluice {

enum class LabelKind { kNone, kClass, kMultiLabel, kReal };
constexpr auto NamesOf(LabelKind) { return std::array{"none", "class", "multi-label", "real"}; }

enum class Split { kTrain, kValid, kTest };
constexpr auto NamesOf(Split) { return std::array{"train", "valid", "test"}; }

enum class IdKind {
  kRow,      // Consecutive integers, which need no map.
  kInteger,  // Any integers that fit int64.
  kText,
};
constexpr auto NamesOf(IdKind) { return std::array{"row", "integer", "text"}; }

enum class FeatureScaling {
  kNone,
  kStandard,  // Each numeric column to mean 0 and standard deviation 1, over all nodes.
  kL1,        // Each row to a sum of magnitudes of 1.
  kL2,        // Each row to a length of 1.
};
constexpr auto NamesOf(FeatureScaling) { return std::array{"none", "standard", "l1", "l2"}; }

// How much of a data set a folder has. Engine::Shard writes the last two.
enum class Portion { kWhole, kGraph, kRows };
constexpr auto NamesOf(Portion) { return std::array{"whole", "graph", "rows"}; }

// How a column of a table reaches the model. docs/relational.md has the rules of each.
enum class ColumnEncoding { kNumber, kLog, kCategory, kHash, kDate, kVector, kText };
constexpr auto NamesOf(ColumnEncoding) {
  return std::array{"number", "log", "category", "hash", "date", "vector", "text"};
}

// One of the tasks of a typed data set.
struct TaskInfo {
  std::string name;
  std::string type;    // The type of node that it labels, or of edge that it predicts.
  bool links = false;  // Whether it predicts edges.
  bool timed = false;  // Whether each example has a time.
  LabelKind label_kind = LabelKind::kNone;
  uint32_t classes = 0;
  uint64_t train = 0;  // The training examples. `valid` and `test` count the other splits.
  uint64_t valid = 0;
  uint64_t test = 0;
  // If it labels edges: their type. Each is then a node of the type `type`, beside its two ends.
  std::string pairs_of;
};

struct DatasetInfo {
  uint64_t nodes = 0;
  uint64_t edges = 0;  // Stored directed edges.
  bool undirected = false;
  uint64_t max_degree = 0;   // The largest in-degree.
  uint32_t feature_dim = 0;  // 0 if there are no features.
  FeatureType feature_type = FeatureType::kF32;
  LabelKind label_kind = LabelKind::kNone;
  uint32_t classes = 0;  // The number of classes or labels; for real labels, a node's values.
  uint64_t train = 0;    // The training nodes. `valid` and `test` count the other splits.
  uint64_t valid = 0;
  uint64_t test = 0;
  IdKind id_kind = IdKind::kRow;
  bool weighted = false;
  uint32_t relations = 0;      // 0 if edges have no types.
  uint64_t valid_triples = 0;  // Held-out triples, which are not among the edges.
  uint64_t test_triples = 0;
  uint32_t parts = 0;       // 0 unless it was written by partitioning.
  uint64_t halo_nodes = 0;  // The halos' nodes, summed over all parts.
  bool halo_rows = false;   // Whether each part has a copy of its halo's features.
  uint64_t bytes = 0;       // The folder's size on disk.
  int format_version = 0;
  // A hash that is equal for data sets with equal contents, and for their portions.
  std::string digest;
  Portion portion = Portion::kWhole;
  uint32_t shard = 0;  // The shard that a folder of Portion::kRows holds.
  uint32_t shards = 0;

  // A *typed* data set is one that was imported from a schema. Its `nodes`, `edges` and
  // `max_degree` are over all types, and its features, labels and splits are in its types and
  // tasks.
  bool typed = false;
  std::map<std::string, uint64_t> node_types;  // The number of nodes of each type.
  std::map<std::string, uint64_t> edge_types;  // The number of edges of each, reverses included.
  std::vector<TaskInfo> tasks;
  uint32_t appends = 0;  // How many appends lie between the import and this data set.
};

// The columns of the input tables. Each is a header, or a position from 1 (from -1 for the last).
// Empty: detect it. Those that a table may lack also take "none".
struct ColumnChoices {
  std::string src;
  std::string dst;
  std::string weight;
  std::string relation;
  std::string id;  // The node tables' id column. With none, row i is node i.
  // The feature columns. "a..b" is a range. Empty: all numbers and lists.
  std::vector<std::string> features;
  std::vector<std::string> categorical;  // Columns that become one feature for each value.
  std::vector<std::string> labels;       // Columns of the label file, or else of the node table.
  std::string label_id;
  std::string split;  // A column of the split file, or else of the node table.
  std::string split_id;
};

// A path is a file, a folder of shards, "file.npz:member", a pipe, or "-" for standard input.
// docs/import.md describes the formats.
struct ImportOptions {
  std::vector<std::filesystem::path> edges;
  bool undirected = false;  // Store each edge in both directions.
  // Matrices or node tables. With the same columns their rows follow one another; tables with
  // other columns are joined by id.
  std::vector<std::filesystem::path> features;
  FeatureType feature_type = FeatureType::kF32;
  std::filesystem::path labels;
  std::filesystem::path split;  // The splits as one table of node and split name.
  std::filesystem::path train;  // The splits as one list of nodes for each.
  std::filesystem::path valid;
  std::filesystem::path test;
  // The splits as the shares of the labelled nodes to draw for train, valid and test.
  std::vector<double> split_ratio;
  uint64_t seed = 0;  // The seed of split_ratio's draw, which goes by a hash of each id.

  // Instead of `edges`: a folder in one of these layouts, or files of train, valid and test
  // triples.
  std::filesystem::path ogb;
  std::string ogb_split;  // The folder under split/, if there are several.
  std::filesystem::path graphbolt;
  std::vector<std::filesystem::path> triples;

  std::optional<uint64_t> node_count;  // Ids are this many consecutive integers.
  std::optional<uint64_t> first_id;  // The id of row 0. Unset: 0, or 1 if the format counts from 1.
  bool bipartite = false;  // Sources and destinations are different things, "src:7" and "dst:7".
  bool text_ids = false;   // Take any text as an id, even a word among numbers, or "7.0".
  // How features are scaled. Unset, import standardises the scalar columns of tables, other than
  // those of only 0 and 1, and leaves arrays and lists as they are.
  std::optional<FeatureScaling> scaling;
  std::optional<LabelKind> label_kind;
  std::optional<std::string> unlabelled;  // The label that means none, such as "-1".

  ColumnChoices columns;
  ReadOptions read_edges;
  ReadOptions read_features;
  ReadOptions read_labels;
  ReadOptions read_splits;
  Remedies remedies;

  bool force = false;    // Replace the data set that is there.
  bool dry_run = false;  // Check the options and headers, estimate, and write nothing.

  // The next two members answer questions that some graphs raise. They change no node and no edge.
  bool directed = false;  // Edges go one way, even if no message then reaches many training nodes.
  bool same_nodes = false;  // An id is one node at either end, though the headers name two kinds.

  // Instead of `edges` and all the other files: a YAML file that describes tables and their keys.
  // docs/relational.md has its form.
  std::filesystem::path schema;
};

// A graph in the caller's memory, whose nodes are numbered from 0. Any array may be empty. With no
// features or classes, set ImportOptions::node_count, or the nodes are only those that are named.
struct GraphArrays {
  struct Edge {
    int64_t src = 0;
    int64_t dst = 0;
    float weight = 1;  // The edge's weight, which is read only if `weighted` is set.
  };

  std::span<const Edge> edges;
  // A source of more edges, which need never be in memory together. It fills the start of its
  // argument and returns how many, until that is 0. Calls come one at a time, on any thread.
  std::function<size_t(std::span<Edge>)> more_edges;
  bool weighted = false;

  std::span<const float> features;  // A row for each node.
  uint32_t feature_dim = 0;
  std::span<const int64_t> classes;  // The class of each node, or -1 for none.
  std::span<const int64_t> train;
  std::span<const int64_t> valid;
  std::span<const int64_t> test;
};

struct GenerateOptions {
  double scale = 0.01;  // The graph's size, where 1 is that of ogbn-papers100M.
  uint32_t feature_dim = 128;
  FeatureType feature_type = FeatureType::kF32;
  uint64_t seed = 0;
  bool force = false;
  bool dry_run = false;
  // Write a warehouse of Parquet tables and its graph.yaml, in place of a data set.
  bool tables = false;
  uint64_t rows = 100'000;  // With `tables`: about how many rows the tables have in all.
  uint32_t days = 0;        // With `tables`: how many further days to write, each for an append.
};

// Drafts a schema from a folder of tables.
struct DraftOptions {
  std::filesystem::path out;  // The file to write. If empty, the draft is only returned.
  bool force = false;         // Replace `out`.
};

struct DraftReport {
  std::string text;  // The schema, as YAML.
  uint32_t tables = 0;
  uint32_t references = 0;          // The foreign keys that were found.
  std::vector<std::string> doubts;  // What the draft marks as unsure.
};

struct StageEffort {
  std::string stage;
  Effort effort;
};

struct ImportReport {
  DatasetInfo info;  // The data set's counts. A dry run gives estimates, and 0 for what is unknown.
  uint64_t duplicate_edges = 0;     // The duplicates that were dropped, in stored directed edges.
  uint64_t self_loops = 0;          // The self-loops that were dropped.
  uint64_t scratch_bytes = 0;       // The peak use of scratch space.
  uint64_t minimum_memory = 0;      // The smallest budget that would do, in bytes.
  std::vector<Finding> findings;    // What the remedies dealt with.
  int resumed_stages = 0;           // How many of the four stages a killed import had finished.
  std::vector<StageEffort> stages;  // The stages that ran, in an import of one type.
};

struct VerifyReport {
  uint64_t files = 0;
  uint64_t bytes = 0;
};

}  // namespace sluice

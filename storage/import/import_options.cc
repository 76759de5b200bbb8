#include "storage/import/import_options.h"

#include <algorithm>
#include <numeric>

#include "storage/base/limits.h"
#include "storage/import/shards.h"
#include "storage/input/read_options.h"

namespace sluice {
namespace {

void AddGraphRows(OptionTable& table, ImportOptions& options) {
  using enum Effect;
  const auto files = [&](const char* flag, std::vector<Path>& paths, const char* help) {
    table.Add({.name = flag,
               .type = "PATH",
               .help = help,
               .set = [&paths](std::string_view text) { paths.emplace_back(text); },
               .form = Flag::Form::kList,
               .effect = kAnswer});
  };
  table.Section("Graph (give one of the first five; a PATH may be a folder of shards)");
  table.Add("--schema", options.schema, kAnswer,
            "A YAML file of tables, keys and tasks, such as `sluice schema` drafts");
  files("--edges", options.edges,
        "Text, Parquet, .npy, .npz:NAME, .mtx, METIS, KONECT, SNAP, LINQS, SciPy or "
        ".adjlist; - for standard input");
  table.Add("--ogb", options.ogb, kAnswer, "An OGB folder, with raw/ and split/");
  table.Add("--graphbolt", options.graphbolt, kAnswer, "A GraphBolt folder, with metadata.yaml");
  files("--triples", options.triples, "TRAIN [VALID [TEST]], each of head, relation, tail");
  table.Add("--undirected", options.undirected, kAnswer, "Store each edge in both directions");
  table.Add("--directed", options.directed, kAnswer,
            "Edges go one way, even if few reach the training nodes");
  table.Add("--bipartite", options.bipartite, kAnswer,
            "The two ends are different things: src:ID and dst:ID");
  table.Add("--same-nodes", options.same_nodes, kAnswer,
            "An id is one node at either end, whatever the headers say");
  table
      .Add("--node-count", options.node_count, kAnswer,
           "Ids are this many consecutive integers, with edges or not")
      .Must(options.node_count > 0U && options.node_count < kMaxNodes,
            "at least 1 and below the limit of 2^40");
  table
      .Add("--first-id", options.first_id, kAnswer,
           "The id of row 0 [0, or 1 if the format counts from 1]")
      .Must(options.first_id <= kMaxNodes, "at most the limit of 2^40");
  table.Add("--text-ids", options.text_ids, kAnswer,
            "Take any text as an id: a word among numbers, or 7.0");

  table.Section("Nodes");
  files("--features", options.features, "A matrix whose row i is node i, or tables joined by id");
  table.Add("--feature-scaling", options.scaling, kAnswer,
            "Standardise columns, or normalise rows [standardise the scalar columns of tables]");
  table.Add("--labels", options.labels, kAnswer,
            "A table of node and label, a vector, or a matrix");
  table.Add("--label-kind", options.label_kind, kAnswer, "[detected]")
      .Among({LabelKind::kClass, LabelKind::kMultiLabel, LabelKind::kReal});
  table.Add("--unlabelled", options.unlabelled, kAnswer,
            "The label that means none, such as -1; or '' if every label is a class");
  table.Add("--split", options.split, kAnswer, "A table of node and train, valid or test");
  table.Add("--train", options.train, kAnswer, "A list or a mask of the training nodes");
  table.Add("--valid", options.valid, kAnswer, "Likewise, of the validation nodes");
  table.Add("--test", options.test, kAnswer, "Likewise, of the test nodes");
  table.Add("--split-ratio", options.split_ratio, kAnswer,
            "Draw about these shares of the labelled nodes by their ids, such as 0.8,0.1,0.1",
            "X,X,X", FromText<std::vector<double>>);
  table.Add("--seed", options.seed, kAnswer, "Decides that draw");
  table
      .Add("--ogb-split", options.ogb_split, kAnswer,
           "The folder under split/, if there are several", "NAME", FromText<std::string>)
      .GoesWith({!options.ogb.empty(), "--ogb"});
}

void AddColumnRows(OptionTable& table, ColumnChoices& columns) {
  const auto one = [&](const char* flag, std::string& column, const char* help) {
    table.Add(flag, column, Effect::kAnswer, help, "COLUMN", FromText<std::string>);
  };
  const auto several = [&](const char* flag, std::vector<std::string>& list, const char* help) {
    table.Add(flag, list, Effect::kAnswer, help, "A,B,C..F", SplitAtCommas);
  };
  table.Section("Columns (a header, or a position from 1, or from -1 for the last)");
  one("--src-column", columns.src, "Where an edge starts");
  one("--dst-column", columns.dst, "Where it ends");
  one("--weight-column", columns.weight, "Its weight, or none");
  one("--relation-column", columns.relation, "Its type");
  one("--id-column", columns.id, "The ids of a node table, or none if row i is node i");
  several("--feature-columns", columns.features, "Numbers and lists, or none [all that are]");
  several("--categorical", columns.categorical, "Columns to turn into one feature for each value");
  several("--label-column", columns.labels, "Of --labels, or else of the node table; or none");
  one("--label-id-column", columns.label_id, "The ids of --labels, or none");
  one("--split-column", columns.split,
      "Of --split, of the masks, or else of the node table; or none");
  one("--split-id-column", columns.split_id, "The ids of --split or of the lists, or none");
}

void AddRemedyRows(OptionTable& table, Remedies& remedies) {
  using enum Remedy;
  const auto add = [&](const char* flag, Remedy& remedy, std::initializer_list<Remedy> choices,
                       const char* help) {
    table.Add(flag, remedy, Effect::kAnswer, help).Among(choices);
  };
  table.Section("Data check");
  add("--unknown-nodes", remedies.unknown_nodes, {kFail, kDrop, kKeep},
      "Ids that the node table lacks");
  add("--duplicate-nodes", remedies.duplicate_nodes, {kFail, kFirst, kLast},
      "Several rows for one node");
  add("--missing-values", remedies.missing_values, {kFail, kFill},
      "Empty, NaN or infinite features and weights");
  add("--overflow", remedies.overflow, {kFail, kClamp}, "Values too large for the feature type");
  add("--ragged-rows", remedies.ragged_rows, {kFail, kDrop, kKeep},
      "Rows with too few or too many cells");
  add("--overlapping-splits", remedies.overlapping_splits, {kFail, kFirst, kLast},
      "Nodes in two splits");
  add("--duplicate-weights", remedies.duplicate_weights, {kFail, kSum, kMin, kMax},
      "A repeated edge with another weight");
  add("--mixed-spellings", remedies.mixed_spellings, {kFail, kMerge, kKeep},
      "Classes or categories such as Fraud and fraud");
  add("--unlabelled-nodes", remedies.unlabelled_nodes, {kFail, kDrop, kKeep},
      "Nodes of a multi-label split that have no labels");
}

template <typename Options>
void AddDatasetRows(OptionTable& table, Options& options) {
  table.Section("Output");
  table.Add("--feature-type", options.feature_type, Effect::kAnswer, "How features are stored");
  AddOutputRows(table, options, "the data set that is there");
}

bool IsDetected(const ReadOptions& read) {
  return read.format == FileFormat::kAuto && read.separator.empty() && !read.header &&
         !read.comments && !read.skip_lines && read.decimal == 0 && read.encoding.empty() &&
         !read.edge_axis;
}

}  // namespace

void RefuseFlagsOfOneType(const ImportOptions& options, std::string_view typed) {
  ImportOptions given = options;
  ImportOptions allowed;
  allowed.schema = options.schema;
  allowed.ogb = options.ogb;
  allowed.ogb_split = options.ogb_split;
  allowed.graphbolt = options.graphbolt;
  allowed.text_ids = options.text_ids;
  allowed.unlabelled = options.unlabelled;
  allowed.seed = options.seed;
  allowed.remedies = options.remedies;
  const Json usual = OptionTableOf(allowed).Save(Effect::kAnswer);
  const Json saved = OptionTableOf(given).Save(Effect::kAnswer);
  for (const auto& [key, value] : saved.items()) {
    std::string flag = key;
    std::ranges::replace(flag, '_', '-');
    RefuseIf(value != usual.at(key), fmt::format("--{} does not go with {}", flag, typed));
  }
  RefuseIf(!options.features.empty(), fmt::format("--features does not go with {}", typed));
  RefuseIf(!std::ranges::all_of(std::array{options.read_edges, options.read_features,
                                           options.read_labels, options.read_splits},
                                IsDetected),
           fmt::format("--separator and the other flags for files do not go with {}; a schema "
                       "has a key for each, such as `separator`",
                       typed));
}

OptionTable OptionTableOf(ImportOptions& options) {
  OptionTable table;
  AddGraphRows(table, options);
  AddColumnRows(table, options.columns);
  table.Section(
      "Files (all detected; put edges=, features=, labels= or splits= before a value to set only "
      "that)");
  AddReadRows(table,
              {{"edges", &options.read_edges},
               {"features", &options.read_features},
               {"labels", &options.read_labels},
               {"splits", &options.read_splits}},
              Effect::kAnswer);
  AddRemedyRows(table, options.remedies);
  AddDatasetRows(table, options);
  return table;
}

OptionTable OptionTableOf(GenerateOptions& options) {
  using enum Effect;
  OptionTable table;
  table.Section("Graph");
  table.Add("--scale", options.scale, kAnswer,
            "1 is the size of ogbn-papers100M: 111M nodes, 70 GB");
  table.Add("--dim", options.feature_dim, kAnswer, "Feature columns")
      .Must(options.feature_dim <= kMaxFeatureColumns,
            fmt::format("at most the limit of {}", kMaxFeatureColumns));
  table.Add("--seed", options.seed, kAnswer, "Decides the graph");
  const GenerateOptions usual;
  table.Section("Warehouse");
  table
      .Add("--tables", options.tables, kAnswer,
           "Write a shop's Parquet tables and their graph.yaml, in place of a data set")
      .Must(!options.tables ||
                (options.scale == usual.scale && options.feature_dim == usual.feature_dim &&
                 options.feature_type == usual.feature_type),
            "given without --scale, --dim and --feature-type; --rows sets its size");
  table.Add("--rows", options.rows, kAnswer, "About how many rows the tables have in all")
      .Must(options.rows >= 1000 && options.rows < kMaxNodes, "at least 1000 and below 2^40")
      .GoesWith({options.tables, "--tables"});
  table.Add("--days", options.days, kAnswer, "Further days to write, each a folder for `append`")
      .Must(options.days <= 1000, "at most 1000")
      .GoesWith({options.tables, "--tables"});
  AddDatasetRows(table, options);
  return table;
}

std::vector<Flag> FlagsOf(DraftOptions& options) {
  OptionTable table;
  table.Section("Output");
  table.Add("--out", options.out, Effect::kSetup, "The schema to write [print it]");
  table.Add("--force", options.force, Effect::kSetup, "Replace that file");
  return table.flags();
}

std::vector<Flag> FlagsOf(ImportOptions& options) { return OptionTableOf(options).flags(); }
std::vector<Flag> FlagsOf(GenerateOptions& options) { return OptionTableOf(options).flags(); }

void CheckOptions(const ImportOptions& options, bool needs_graph) {
  CheckRows(options);
  const std::array graphs = {!options.edges.empty(), !options.ogb.empty(),
                             !options.graphbolt.empty(), !options.triples.empty(),
                             !options.schema.empty()};
  const auto given = std::ranges::count(graphs, true);
  RefuseIf(given > 1 || (given == 0 && needs_graph),
           "give the graph with exactly one of --edges, --ogb, --graphbolt and --triples, or with "
           "--schema");
  if (!options.schema.empty())
    RefuseFlagsOfOneType(options, "--schema, which describes the tables");
  RefuseIf(options.triples.size() > 3, "--triples takes TRAIN, and then perhaps VALID and TEST");
  RefuseIf(options.undirected &&
               (!options.triples.empty() || !NamedColumns({{options.columns.relation}}).empty()),
           "--undirected does not go with relations, which have a direction");
  RefuseIf(options.undirected && options.directed, "--undirected does not go with --directed");
  RefuseIf(options.bipartite && options.same_nodes, "--bipartite does not go with --same-nodes");

  const bool split_column = !options.columns.split.empty() && options.columns.split != "none";
  const std::array splits = {!options.split.empty() || (split_column && !HasSplitLists(options)),
                             HasSplitLists(options), !options.split_ratio.empty()};
  RefuseIf(std::ranges::count(splits, true) > 1,
           "give the splits in one way: --split or --split-column; --train, --valid and --test; or "
           "--split-ratio");
  const std::vector<double>& ratio = options.split_ratio;
  RefuseIf(ratio.size() > 3 ||
               !std::ranges::all_of(ratio, [](double share) { return share >= 0; }) ||
               std::reduce(ratio.begin(), ratio.end()) > 1 + 1e-9,
           "--split-ratio takes up to three shares that add up to 1 or less, such as 0.8,0.1,0.1");
  for (const ReadOptions* read :
       {&options.read_edges, &options.read_features, &options.read_labels, &options.read_splits}) {
    CheckOptions(*read);
  }
}

}  // namespace sluice

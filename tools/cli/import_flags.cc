#include "tools/cli/import_flags.h"

#include <algorithm>
#include <cctype>
#include <ranges>

namespace sluice::cli {
namespace {

[[noreturn]] void Reject(const std::string& why) { throw Error(ErrorKind::kUsage, why); }

std::vector<std::string> SplitList(const std::string& text) {
  std::vector<std::string> items;
  for (const auto item : std::views::split(text, ',')) items.emplace_back(item.begin(), item.end());
  return items;
}

FileFormat ParseFormat(const std::string& text) {
  if (text == "csv" || text == "tsv") return FileFormat::kText;
  for (int i = 0; i <= static_cast<int>(FileFormat::kAdjacency); ++i) {
    if (Name(static_cast<FileFormat>(i)) == text) return static_cast<FileFormat>(i);
  }
  Reject("is not text, parquet, npy, snap, konect, mtx, metis, linqs or adjlist");
}

// A separator or a decimal mark, as it is or by its name.
std::string ParseMark(const std::string& text) {
  const std::map<std::string, std::string> names = {
      {"comma", ","}, {"tab", "\t"}, {"\\t", "\t"}, {"semicolon", ";"},
      {"space", " "}, {"bar", "|"},  {"point", "."}};
  if (const auto named = names.find(text); named != names.end()) return named->second;
  if (text.empty() || (text.size() > 1 &&
                       std::ranges::any_of(text, [](uint8_t c) { return std::isalpha(c) != 0; })))
    Reject("is not punctuation, or comma, tab, semicolon, space, bar or point");
  return text;
}

void AddGraphFlags(Flags& flags, ImportOptions& options) {
  flags.Section("Graph (give one of the first four; a PATH may be a folder of shards)");
  flags.Files("--edges", options.edges,
              "Text, Parquet, .npy, .npz:NAME, .mtx, METIS, KONECT, SNAP, LINQS, SciPy or "
              ".adjlist; - for standard input");
  flags.File("--ogb", options.ogb, "An OGB folder, with raw/ and split/");
  flags.File("--graphbolt", options.graphbolt, "A GraphBolt folder, with metadata.yaml");
  flags.Files("--triples", options.triples, "TRAIN [VALID [TEST]], each of head, relation, tail");
  flags.Switch("--undirected", options.undirected, "Store each edge in both directions");
  flags.Switch("--directed", options.directed,
               "Edges go one way, even if few reach the training nodes");
  flags.Switch("--bipartite", options.bipartite,
               "The two ends are different things: src:ID and dst:ID");
  flags.Switch("--same-nodes", options.same_nodes,
               "An id is one node at either end, whatever the headers say");
  flags.Number("--node-count", options.node_count,
               "Ids are this many consecutive integers, with edges or not");
  flags.Number("--first-id", options.first_id,
               "The id of row 0 [0, or 1 if the format counts from 1]");
  flags.Switch("--text-ids", options.text_ids,
               "Take any text as an id: a word among numbers, or 7.0");
}

void AddNodeFlags(Flags& flags, ImportOptions& options) {
  flags.Section("Nodes");
  flags.Files("--features", options.features,
              "A matrix whose row i is node i, or tables joined by id");
  flags.Choice(
      "--feature-scaling", options.scaling,
      {FeatureScaling::kNone, FeatureScaling::kStandard, FeatureScaling::kL1, FeatureScaling::kL2},
      "Standardise columns, or normalise rows [standardise the scalar columns of tables]");
  flags.File("--labels", options.labels, "A table of node and label, a vector, or a matrix");
  flags.Choice("--label-kind", options.label_kind,
               {LabelKind::kClass, LabelKind::kMultiLabel, LabelKind::kReal}, "[detected]");
  flags.Value("--unlabelled", "TEXT",
              "The label that means none, such as -1; or '' if every label is a class",
              [&options](const std::string& text) { options.unlabelled = text; });
  flags.File("--split", options.split, "A table of node and train, valid or test");
  flags.File("--train", options.train, "A list or a mask of the training nodes");
  flags.File("--valid", options.valid, "Likewise, of the validation nodes");
  flags.File("--test", options.test, "Likewise, of the test nodes");
  flags.Value("--split-ratio", "X,X,X",
              "Draw about these shares of the labelled nodes by their ids, such as 0.8,0.1,0.1",
              [&options](const std::string& text) {
                options.split_ratio.clear();
                for (const std::string& share : SplitList(text))
                  options.split_ratio.push_back(ParseNumber<double>(share));
              });
  flags.Number("--seed", options.seed, "Decides that draw");
  flags.Value("--ogb-split", "NAME", "The folder under split/, if there are several",
              [&options](const std::string& text) { options.ogb_split = text; });
}

void AddColumnFlags(Flags& flags, ColumnChoices& columns) {
  flags.Section("Columns (a header, or a position from 1, or from -1 for the last)");
  const auto one = [&](const char* name, std::string& column, const char* help) {
    flags.Value(name, "COLUMN", help, [&column](const std::string& text) { column = text; });
  };
  const auto several = [&](const char* name, std::vector<std::string>& list, const char* help) {
    flags.Value(name, "A,B,C..F", help,
                [&list](const std::string& text) { list = SplitList(text); });
  };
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

void AddRemedyFlags(Flags& flags, Remedies& remedies) {
  using enum Remedy;
  flags.Section("Data check");
  flags.Choice("--unknown-nodes", remedies.unknown_nodes, {kFail, kDrop, kKeep},
               "Ids that the node table lacks");
  flags.Choice("--duplicate-nodes", remedies.duplicate_nodes, {kFail, kFirst, kLast},
               "Several rows for one node");
  flags.Choice("--missing-values", remedies.missing_values, {kFail, kFill},
               "Empty, NaN or infinite features and weights");
  flags.Choice("--overflow", remedies.overflow, {kFail, kClamp},
               "Values too large for the feature type");
  flags.Choice("--ragged-rows", remedies.ragged_rows, {kFail, kDrop, kKeep},
               "Rows with too few or too many cells");
  flags.Choice("--overlapping-splits", remedies.overlapping_splits, {kFail, kFirst, kLast},
               "Nodes in two splits");
  flags.Choice("--duplicate-weights", remedies.duplicate_weights, {kFail, kSum, kMin, kMax},
               "A repeated edge with another weight");
  flags.Choice("--mixed-spellings", remedies.mixed_spellings, {kFail, kMerge, kKeep},
               "Classes or categories such as Fraud and fraud");
  flags.Choice("--unlabelled-nodes", remedies.unlabelled_nodes, {kFail, kDrop, kKeep},
               "Nodes of a multi-label split that have no labels");
}

}  // namespace

void AddReadFlags(Flags& flags, const std::map<std::string, ReadOptions*>& inputs) {
  using Setter = std::function<void(ReadOptions&, const std::string&)>;
  const auto add = [&](const char* name, const char* type, const char* help, const Setter& set) {
    flags.Repeated(name, type, help, [inputs, set](const std::string& text) {
      const size_t equals = text.find('=');
      const auto named =
          equals == std::string::npos ? inputs.end() : inputs.find(text.substr(0, equals));
      if (named != inputs.end()) return set(*named->second, text.substr(equals + 1));
      for (const auto& [input, options] : inputs) set(*options, text);
    });
  };
  add("--format", "NAME", "text, parquet, npy, snap, konect, mtx, metis, linqs or adjlist",
      [](ReadOptions& read, const std::string& text) { read.format = ParseFormat(text); });
  add("--separator", "TEXT", "Such as ::, or comma, tab, semicolon, space or bar",
      [](ReadOptions& read, const std::string& text) { read.separator = ParseMark(text); });
  add("--header", "yes|no", "Whether the first row names the columns",
      [](ReadOptions& read, const std::string& text) {
        if (text != "yes" && text != "no") Reject("is not yes or no");
        read.header = text == "yes";
      });
  add("--skip-lines", "N", "Lines above the table", [](ReadOptions& read, const std::string& text) {
    read.skip_lines = ParseNumber<uint64_t>(text);
  });
  add("--comments", "CHARS", "What starts a comment line, or none [#%]",
      [](ReadOptions& read, const std::string& text) {
        read.comments = text == "none" ? "" : text;
      });
  add("--decimal", "point|comma", "The decimal mark",
      [](ReadOptions& read, const std::string& text) { read.decimal = ParseMark(text)[0]; });
  add("--encoding", "NAME", "Such as windows-1252 [UTF-8, or what a byte order mark says]",
      [](ReadOptions& read, const std::string& text) { read.encoding = text; });
  add("--edge-axis", "rows|columns", "Whether an array of edges is (E, 2) or (2, E)",
      [](ReadOptions& read, const std::string& text) {
        if (text != "rows" && text != "columns") Reject("is not rows or columns");
        read.edge_axis = text == "rows" ? EdgeAxis::kRows : EdgeAxis::kColumns;
      });
}

void AddInputFlags(Flags& flags, ImportOptions& options) {
  AddGraphFlags(flags, options);
  AddNodeFlags(flags, options);
  AddColumnFlags(flags, options.columns);
  flags.Section(
      "Files (all detected; put edges=, features=, labels= or splits= before a value to set only "
      "that)");
  AddReadFlags(flags, {{"edges", &options.read_edges},
                       {"features", &options.read_features},
                       {"labels", &options.read_labels},
                       {"splits", &options.read_splits}});
  AddRemedyFlags(flags, options.remedies);
}

}  // namespace sluice::cli

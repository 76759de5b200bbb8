#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sluice/dataset.h"
#include "sluice/experimental_layer.h"
#include "sluice/in_memory.h"
#include "sluice/train.h"

namespace sluice {

struct PredictOptions {
  // The output file. It ends in .csv, .parquet or .npy; or, for embeddings, in .txt.
  std::filesystem::path out;

  // With `split` or `nodes`, the chosen nodes' neighbourhoods are sampled. With neither, every node
  // is predicted from its full neighbourhood, layer by layer.
  std::optional<Split> split;
  std::filesystem::path nodes;  // A list of ids. The output keeps its order.

  // The data set to predict on. Empty: the one that the run was trained on. Another's features are
  // given the run's columns and scaling.
  std::filesystem::path dataset;
  bool embeddings = false;  // Write the last hidden layer instead of predictions.
  // Write the probability of every class. Several labels and real values always get a column each.
  bool scores = false;

  // The sampling of chosen nodes. The fan-out and the batch size are the run's unless given.
  std::vector<int> fanout;
  std::optional<uint32_t> batch_size;
  std::optional<uint64_t> seed;
  ReadOptions read_nodes;

  // CSV text that a spreadsheet would run as a formula gets an apostrophe before it, unless this is
  // set.
  bool raw_text = false;
  bool force = false;    // Replace `out`.
  bool dry_run = false;  // Fill only the report's `nodes` and `plan`.

  // `pairs` and `top` are for runs of Task::kLink, and of Engine::Embed, whose score is the cosine.
  // Both write the columns src, relation (if edges have those), dst and score. A run on the labels
  // of edges takes `pairs` too, laid out as those edges were.
  std::filesystem::path pairs;  // Links to score. The output keeps their order.
  // Write this many targets for each chosen node, best first. With relations, `nodes` is a table of
  // src and relation. In a bipartite graph they are on the other side. A node that training has
  // never reached neither gets targets nor is one.
  uint32_t top = 0;
  bool keep_known = false;  // Let `top` list targets that the data set already links the node to.

  std::optional<ExperimentalLayer> experimental_layer;  // The run's layer, if it has one.

  // Use `dataset` although its edges lack the weights, or the reverses, that training had.
  bool other_edges = false;

  // The next three members are for typed data sets, where every node's neighbourhood is sampled.
  // The time to predict at, in ISO 8601 or as the task's table writes times. Empty: the times that
  // a split or `nodes` gives for its rows. Without those, each node's own time if the task labelled
  // its nodes at theirs, and otherwise the latest time in the data set.
  std::string at;
  // The node type whose embeddings are written, or whose nodes get `top` targets. Empty: that of
  // the run's task, or of its links' sources.
  std::string type;
  std::string time_column;  // The column of `nodes` or `pairs` that has times. Empty: any "time".

  std::filesystem::path candidates;  // A list of the only nodes that `top` may offer.

  bool in_memory = false;  // Put the results in PredictReport::table, and ignore `out`.
};

struct EvaluateOptions {
  std::filesystem::path dataset;       // See PredictOptions::dataset.
  Split split = Split::kTest;          // kValid or kTest. Or kTrain, of another data set.
  std::optional<uint32_t> batch_size;  // The run's, unless it is given.
  std::optional<ExperimentalLayer> experimental_layer;  // The run's layer, if it has one.
  bool other_edges = false;                             // See PredictOptions::other_edges.
  // The ids of `dataset` name other nodes than those of the run's own, so none is left out.
  bool other_nodes = false;
  // For links: a list of the only destinations that are ranked. Empty: the run's own, if it has
  // one.
  std::filesystem::path candidates;
};

struct EvaluateReport {
  std::string metric;                    // The Name of the metric that the run chose its epoch by.
  std::map<std::string, double> scores;  // The score by every metric that suits the labels.
  TrivialAnswer trivial;
  Breakdown breakdown;
  std::optional<RareClass> rare_class;  // See TrainReport::rare_class.
  uint64_t examples = 0;                // The examples that were scored.
  uint64_t left_out = 0;                // Those that were not, because the run has trained on them.
  Plan plan;
  Profile profile;
};

struct PredictReport {
  uint64_t nodes = 0;  // The nodes that were predicted, or the pairs that were scored.
  Plan plan;
  Profile profile;
  ResultTable table;  // The results, with PredictOptions::in_memory.
};

}  // namespace sluice

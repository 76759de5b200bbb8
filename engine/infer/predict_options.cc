#include "engine/infer/predict_options.h"

#include "engine/run/link_options.h"
#include "engine/run/options.h"
#include "storage/input/read_options.h"

namespace sluice {
namespace {

// PredictOptions::top is 0 when the flag is not given.
uint32_t TopFromText(std::string_view text) {
  const auto top = FromText<uint32_t>(text);
  if (top == 0) RejectText("is not 1 or more");
  return top;
}

template <typename Options>
void AddDatasetRows(OptionTable& table, Options& options) {
  using enum Effect;
  table.Add("--dataset", options.dataset, kAnswer, "Another data set than the run's");
  table.Add("--other-edges", options.other_edges, kSetup,
            "Use it although its edges lack the weights, or the reverses, that training had");
}

}  // namespace

OptionTable OptionTableOf(PredictOptions& options) {
  using enum Effect;
  OptionTable table;
  table.Section("Output");
  table
      .Add("--out", options.out, kSetup,
           "A .csv, .parquet or .npy file; for embeddings, also word2vec .txt")
      .Required();
  AddDatasetRows(table, options);
  table.Add("--raw-text", options.raw_text, kSetup,
            "In CSV, put no apostrophe before text that a spreadsheet would run");
  AddOutputRows(table, options, "the file that is there");

  table.Section("Columns (node,prediction,score, unless chosen here)");
  table.Add("--embeddings", options.embeddings, kAnswer, "Write the last hidden layer");
  table.Add("--scores", options.scores, kAnswer, "Write the probability of every class");

  table.Section("Nodes (all, over full neighbourhoods, unless chosen here)");
  table.Add("--split", options.split, kAnswer, "The nodes of a split");
  table.Add("--nodes", options.nodes, kAnswer, "A list of node ids, as text, Parquet or .npy");
  AddFanoutRow(table, options.fanout, "For chosen nodes [the run's]");
  table.Add("--batch-size", options.batch_size, kAnswer, "For chosen nodes [the run's]").Positive();
  table.Add("--seed", options.seed, kAnswer, "For chosen nodes [the run's]");

  table.Section("Types and times (for a data set from --schema)");
  table.Add("--type", options.type, kAnswer,
            "The node type whose embeddings are written, or that --top lists for [the task's]");
  table.Add("--at", options.at, kAnswer, "The time to predict at [each row's, or else the latest]");
  table
      .Add("--time-column", options.time_column, kAnswer,
           "The column of --nodes or --pairs that has times [time]")
      .GoesWith({(!options.nodes.empty() || !options.pairs.empty()) && options.at.empty(),
                 "--nodes or --pairs, and not with --at"});

  table.Section("Links (for runs of `embed`, on links, and on the labels of edges)");
  table.Add("--pairs", options.pairs, kAnswer, "Score these: src, relation if any, dst");
  table
      .Add("--top", options.top, kAnswer,
           "List the best targets of the nodes; with relations, --nodes has src and relation", "K",
           TopFromText)
      .Must(options.top <= kMaxTop, fmt::format("from 1 to {}", kMaxTop));
  table
      .Add("--keep-known", options.keep_known, kAnswer, "Leave the data set's own edges among them")
      .GoesWith({options.top > 0, "--top"});
  table.Add("--candidates", options.candidates, kAnswer, "A list of the only targets to offer")
      .GoesWith({options.top > 0, "--top K"});

  table.Section("How --nodes or --pairs is read (all detected)");
  AddReadRows(table, {{"nodes", &options.read_nodes}}, kAnswer);
  return table;
}

OptionTable OptionTableOf(EvaluateOptions& options) {
  using enum Effect;
  OptionTable table;
  table.Section("Examples (never those that the run has trained on)");
  table.Add("--split", options.split, kAnswer, "The examples to score");
  AddDatasetRows(table, options);
  table
      .Add("--other-nodes", options.other_nodes, kAnswer,
           "Its ids name another graph's nodes, so score them all")
      .GoesWith({!options.dataset.empty(), "--dataset"});
  table.Add("--batch-size", options.batch_size, kAnswer, "Examples in a batch [the run's]")
      .Positive();
  table.Add("--candidates", options.candidates, kAnswer,
            "For links: a list of the only destinations to rank [the run's]");
  return table;
}

std::vector<Flag> FlagsOf(PredictOptions& options) { return OptionTableOf(options).flags(); }
std::vector<Flag> FlagsOf(EvaluateOptions& options) { return OptionTableOf(options).flags(); }

}  // namespace sluice

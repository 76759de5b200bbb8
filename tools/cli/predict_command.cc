// The commands that write what a run has learnt.
#include "tools/cli/commands.h"
#include "tools/cli/import_flags.h"

namespace sluice::cli {
namespace {

void AddOutputFlags(Flags& flags, Path& run, PredictOptions& options) {
  flags.Section("Output");
  flags.File("RUN", run, "From `sluice train` or `sluice embed`");
  flags.Require("RUN");
  flags.File("--out", options.out,
             "A .csv, .parquet or .npy file; for embeddings, also word2vec .txt");
  flags.Require("--out");
  flags.File("--dataset", options.dataset, "Another data set than the run's");
  flags.Switch("--other-edges", options.other_edges,
               "Use it although its edges lack the weights, or the reverses, that training had");
  flags.Switch("--raw-text", options.raw_text,
               "In CSV, put no apostrophe before text that a spreadsheet would run");
  flags.Switch("--force", options.force, "Replace the file that is there");
  flags.Switch("--dry-run", options.dry_run, "Print the plan, and write nothing");
}

// `run` and `options` are what the flags will set.
Result Run(Invocation& invocation, const Path& run, const PredictOptions& options) {
  invocation.AddDeviceFlags();

  Engine& engine = invocation.Start();
  const PredictReport report = engine.Predict(run, options, invocation.hooks());
  Result result{.json = {{"nodes", report.nodes}}};
  result.Line(options.pairs.empty() ? "nodes" : "pairs", FormatCount(report.nodes));
  if (!options.dry_run) {
    result.Line("written to", options.out.string());
    Result profile;
    Describe(report.profile, profile);
    result.json.update(profile.json);
    if (report.profile.compute_seconds > 0) result.text += profile.text;
    invocation.AddCost(result);
  }
  Describe(report.plan, options.dry_run, result);
  return result;
}

}  // namespace

Result Predict(Invocation& invocation) {
  Path run;
  PredictOptions options;
  Flags& flags = invocation.flags();
  AddOutputFlags(flags, run, options);
  flags.Switch("--embeddings", options.embeddings,
               "Write the last hidden layer instead of node,prediction,score");
  flags.Switch("--scores", options.scores, "Write the probability of every class instead");

  flags.Section("Nodes (all, over full neighbourhoods, unless chosen here)");
  flags.Choice("--split", options.split, {Split::kTrain, Split::kValid, Split::kTest},
               "The nodes of a split");
  flags.File("--nodes", options.nodes, "A list of node ids, as text, Parquet or .npy");
  flags.Fanout(options.fanout, "For chosen nodes [the run's]");
  flags.Number("--batch-size", options.batch_size, "For chosen nodes [the run's]");
  flags.Number("--seed", options.seed, "For chosen nodes [the run's]");
  flags.Section("Links (for runs of `embed` and of --task link)");
  flags.File("--pairs", options.pairs, "Score these: src, relation if any, dst");
  flags.Value("--top", "K",
              "List the best targets of the nodes; with relations, --nodes has src and relation",
              [&](const std::string& text) {
                options.top = ParseNumber<uint32_t>(text);
                if (options.top == 0) throw Error(ErrorKind::kUsage, "is not 1 or more");
              });
  flags.Switch("--keep-known", options.keep_known, "Leave the data set's own edges among them");

  flags.Section("How --nodes or --pairs is read (all detected)");
  AddReadFlags(flags, {{"nodes", &options.read_nodes}});
  return Run(invocation, run, options);
}

Result Export(Invocation& invocation) {
  Path run;
  PredictOptions options{.embeddings = true};
  AddOutputFlags(invocation.flags(), run, options);
  return Run(invocation, run, options);
}

}  // namespace sluice::cli

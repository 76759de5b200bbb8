#include "tools/cli/commands.h"

namespace sluice::cli {

Result Predict(Invocation& invocation) {
  Path run;
  PredictOptions options;
  Flags& flags = invocation.flags();
  flags.Section("Output");
  flags.File("RUN", run, "From `sluice train`");
  flags.Require("RUN");
  flags.File("--out", options.out, "A .csv file; with --embeddings, .csv or .npy");
  flags.Require("--out");
  flags.Switch("--embeddings", options.embeddings,
               "Write the last hidden layer instead of node,prediction,score");
  flags.Switch("--force", options.force, "Replace the file that is there");
  flags.Switch("--dry-run", options.dry_run, "Print the plan, and write nothing");

  flags.Section("Nodes (all, over full neighbourhoods, unless chosen here)");
  flags.File("--dataset", options.dataset, "Another data set than the run's");
  flags.Choice("--split", options.split, {Split::kTrain, Split::kValid, Split::kTest},
               "The nodes of a split");
  flags.File("--nodes", options.nodes, "A list of node ids, as text or .npy");
  flags.Fanout(options.fanout, "For chosen nodes [the run's]");
  flags.Number("--batch-size", options.batch_size, "For chosen nodes [the run's]");
  flags.Number("--seed", options.seed, "For chosen nodes [the run's]");
  invocation.AddDeviceFlag();

  Engine& engine = invocation.Start();
  const PredictReport report = engine.Predict(run, options, invocation.hooks());
  Result result{.json = {{"nodes", report.nodes}}};
  result.Line("nodes", FormatCount(report.nodes));
  if (!options.dry_run) {
    result.Line("written to", options.out.string());
    Describe(report.profile, result);
    invocation.AddCost(result);
  }
  Describe(report.plan, options.dry_run, result);
  return result;
}

}  // namespace sluice::cli

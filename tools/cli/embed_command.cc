#include "tools/cli/commands.h"
#include "tools/cli/run_flags.h"

namespace sluice::cli {
namespace {

void Describe(const EmbedPlan& plan, bool show, Result& result) {
  result.json["plan"] = {{"minimum_memory", plan.minimum_memory},
                         {"scratch_bytes", plan.scratch_bytes},
                         {"walks", plan.walks},
                         {"sweeps", plan.sweeps},
                         {"blocks", plan.blocks},
                         {"pages", plan.pages}};
  if (plan.sweeps > 0) {
    result.Line("sweeps",
                fmt::format("{} in an epoch, of {} blocks past {} pages", FormatCount(plan.sweeps),
                            FormatCount(plan.blocks), FormatCount(plan.pages)));
  }
  if (!show) return;
  result.LeastMemory(plan.minimum_memory);
  result.Line("scratch space", FormatBytes(plan.scratch_bytes));
}

void Describe(const EmbedProfile& profile, Result& result) {
  result.json["profile"] = {{"walking_seconds", profile.walking_seconds},
                            {"dealing_seconds", profile.dealing_seconds},
                            {"training_seconds", profile.training_seconds},
                            {"paging_wait_seconds", profile.paging_wait_seconds},
                            {"checkpoint_seconds", profile.checkpoint_seconds}};
  std::string times = fmt::format(
      "walking {}, training {}, checkpoints {}", FormatDuration(profile.walking_seconds),
      FormatDuration(profile.training_seconds), FormatDuration(profile.checkpoint_seconds));
  if (profile.dealing_seconds > 0) {
    times += fmt::format(", dealing pairs {}, waiting for pages {}",
                         FormatDuration(profile.dealing_seconds),
                         FormatDuration(profile.paging_wait_seconds));
  }
  result.Line("time", times);
}

}  // namespace

Result Embed(Invocation& invocation) {
  Path dataset;
  EmbedOptions options;
  Flags& flags = invocation.flags();
  AddRunFlags(flags, dataset, options);

  flags.Section("Pairs");
  flags.Choice("--method", options.method,
               {EmbedMethod::kDeepWalk, EmbedMethod::kNode2Vec, EmbedMethod::kLine},
               "From uniform walks, biased walks, or edges");
  flags.Number("--walks", options.walks, "From each node, in an epoch");
  flags.Number("--walk-length", options.walk_length, "In nodes");
  flags.Number("--window", options.window,
               "The most steps between a pair; each node draws its own");
  flags.Number("--p", options.p, "node2vec's: a step back weighs 1/p");
  flags.Number("--q", options.q, "node2vec's: a step outwards weighs 1/q");
  flags.Choice("--order", options.order, {LineOrder::kFirst, LineOrder::kSecond, LineOrder::kBoth},
               "LINE's; with both, each makes half of --dim");
  flags.Number("--samples", options.samples, "LINE draws this many times the edges in an epoch");
  bool ignore_weights = false;
  flags.Switch("--ignore-edge-weights", ignore_weights, "Which otherwise make edges likelier");

  flags.Section("Training");
  flags.Number("--dim", options.dim, "The values in a node's vector");
  flags.Number("--negatives", options.negatives, "For each pair");
  flags.Number("--epochs", options.epochs, "Each has new walks");
  flags.Number("--lr", options.lr, "At the start; it falls to 0 [0.025, or 0.1 for adagrad]");
  flags.Number("--seed", options.seed, "Decides the first vectors, the walks and the negatives");
  AddTableFlags(flags, options.optimiser, options.table);
  flags.Number("--sweeps", options.sweeps, "Of a table on disk, in an epoch; 0 chooses");
  invocation.AddNetworkFlags(/*listens=*/false);

  Engine& engine = invocation.Start();
  if (options.resume && engine.rank() == 0 && engine.IsRun(options.out)) {
    if (const auto run = engine.OpenRun(options.out).embed) options = run->options;
    invocation.ParseAgain();
  }
  if (ignore_weights) options.edge_weights = false;
  const EmbedReport report = RunOrLeave(
      engine, [&] { return engine.Embed({.folder = dataset}, options, invocation.hooks()); });

  Result result;
  if (!options.dry_run) {
    Describe(report, result);
    result.json["resumed_at_pair"] = report.resumed_at_pair;
    Describe(report.profile, result);
  }
  Describe(report.table, result);
  Describe(report.plan, options.dry_run, result);
  if (!options.dry_run) invocation.AddCost(result);
  return result;
}

}  // namespace sluice::cli

#include <ranges>

#include "tools/cli/commands.h"

namespace sluice::cli {
namespace {

struct Ablations {
  bool no_consolidation = false;
  bool no_overlap = false;
};

void AddClusterFlags(Flags& flags, ClusterOptions& cluster, Ablations& ablations) {
  const auto into = [](std::vector<std::string>& list) {
    return [&list](const std::string& text) {
      for (const auto part : std::views::split(text, ','))
        list.emplace_back(part.begin(), part.end());
      if (text.empty()) throw Error(ErrorKind::kUsage, "lists no server");
    };
  };
  flags.Section("Servers");
  flags.Repeated("--feature-servers", "LIST",
                 "HOST:PORT,... or @FILE, with a server for each shard",
                 into(cluster.feature_servers));
  flags.Repeated("--batch-servers", "LIST",
                 "HOST:PORT,... or @FILE, which may change during the run",
                 into(cluster.batch_servers));
  flags.Choice("--fetch", cluster.fetch, {Fetch::kRows, Fetch::kSums},
               "Ask for the rows, or for what they add up to");
  flags.Number("--group", cluster.group, "The most batches in one request; 0 chooses");
  flags.Value("--cache", "SIZE",
              "For hot rows, or with push-pull other ranks' lists [spare memory; with "
              "--feature-servers, 0]",
              [&](const std::string& text) { cluster.cache = text == "0" ? 0 : ParseBytes(text); });
  flags.Value(
      "--ranks", "N", "With --dry-run: estimate the traffic of this many machines [2]",
      [&](const std::string& text) { cluster.estimate_ranks = ParseNumber<uint32_t>(text); });
  flags.Switch("--no-consolidation", ablations.no_consolidation,
               "For measuring: ask for a row once for each edge");
  flags.Switch("--no-overlap", ablations.no_overlap,
               "For measuring: fetch nothing while batches train");
}

TrainReport TrainOrLeave(Engine& engine, const Path& dataset, const TrainOptions& options,
                         const Hooks& hooks) {
  try {
    // Train opens it, so that if one rank cannot, the others hear why.
    return engine.Train({.folder = dataset}, options, hooks);
  } catch (const Error& error) {
    if (engine.rank() > 0 && engine.RankZeroKnows()) throw LeftToRankZero(error);
    throw;
  }
}

}  // namespace

Result Train(Invocation& invocation) {
  Path dataset;
  TrainOptions options;
  Flags& flags = invocation.flags();
  flags.Section("Run");
  flags.File("DATASET", dataset, "From `sluice import` or `sluice generate`");
  flags.Require("DATASET");
  flags.File("--out", options.out, "The folder for weights, checkpoints and metrics");
  flags.Require("--out");
  flags.Switch("--resume", options.resume,
               "Continue the run in --out, with its settings; start it if there is none");
  flags.Switch("--force", options.force, "Replace the run in --out");
  flags.Switch("--dry-run", options.dry_run, "Print the plan, and write nothing");
  flags.Number("--checkpoint-seconds", options.checkpoint_seconds,
               "Between checkpoints within an epoch");

  flags.Section("Model");
  flags.Word(
      "--task", {"node"}, "Predict the nodes' labels: classes, several labels, or real values",
      [](size_t) {}, "node");
  flags.Choice("--model", options.model.kind,
               {ModelKind::kSage, ModelKind::kGcn, ModelKind::kGat, ModelKind::kGin,
                ModelKind::kSgc, ModelKind::kNone},
               "As PyG defines each; none is an MLP that ignores the graph");
  flags.Fanout(options.model.fanout,
               "Neighbours for each hop from the seeds outwards, or all; one layer for each");
  flags.Number("--hidden", options.model.hidden, "The width of the hidden layers");
  flags.Number("--heads", options.model.heads,
               "GAT's, which share --hidden; its last layer has one");
  flags.Number("--dropout", options.model.dropout, "Between layers");
  flags.Switch("--layer-norm", options.model.layer_norm,
               "Normalise each hidden layer before its ReLU");
  flags.Switch("--residual", options.model.residual, "Add each hidden layer's input to its output");
  bool ignore_weights = false;
  flags.Switch("--ignore-edge-weights", ignore_weights, "Which gcn and sgc otherwise use");

  flags.Section("Training");
  flags.Number("--epochs", options.epochs, "Passes over the training nodes");
  flags.Number("--patience", options.patience,
               "Stop after this many epochs with no better validation score; 0 never stops");
  flags.Number("--batch-size", options.batch_size, "Training nodes in a step");
  flags.Number("--lr", options.lr, "Adam's learning rate");
  flags.Number("--weight-decay", options.weight_decay, "L2 penalty, as in torch.optim.Adam");
  flags.Choice("--precision", options.precision, {Precision::kFp32, Precision::kBf16},
               "Of matrix products; weights and sums stay fp32");
  flags.Number("--seed", options.seed, "Decides the weights, the batches and dropout");
  flags.Choice("--metric", options.metric,
               {Metric::kAuto, Metric::kAccuracy, Metric::kMicroF1, Metric::kMacroF1,
                Metric::kRocAuc, Metric::kRmse},
               "What chooses the best epoch");
  flags.Value("--class-weights", "LIST", "In the loss: balanced, or such as fraud=20,ok=1",
              [&](const std::string& text) { options.class_weights = ParseClassWeights(text); });

  flags.Section("Strategy");
  flags.Choice("--strategy", options.strategy,
               {Strategy::kExact, Strategy::kPartition, Strategy::kPushPull},
               "Sample the whole graph; or one part at a time; or split the features among ranks");
  flags.Choice("--sync", options.sync, {Sync::kAverage, Sync::kSequential},
               "Average the parts' models, or pass one from part to part");
  flags.Number("--sync-every", options.sync_every, "Parts between averages; 0 is once an epoch");
  flags.Number("--halo-limit", options.halo_limit,
               "Keep only this many nodes of each halo, the best connected");
  flags.Number("--staleness", options.staleness,
               "With push-pull: steps under way beside the newest, up to 3");
  Ablations ablations;
  AddClusterFlags(flags, options.cluster, ablations);
  invocation.AddNetworkFlags(/*listens=*/false);
  invocation.AddDeviceFlags();

  Engine& engine = invocation.Start();
  if (options.resume && engine.rank() == 0 && engine.IsRun(options.out)) {
    options = engine.OpenRun(options.out).options;
    invocation.ParseAgain();
  }
  if (ignore_weights) options.model.edge_weights = false;
  options.cluster.consolidate = !ablations.no_consolidation;
  options.cluster.overlap = !ablations.no_overlap;
  const TrainReport report = TrainOrLeave(engine, dataset, options, invocation.hooks());
  Result result;
  if (!options.dry_run) {
    Describe(report, result);
    result.json["resumed_at_step"] = report.resumed_at_step;
    Describe(report.profile, result);
    invocation.AddCost(result);
  }
  Describe(report.plan, options.dry_run, result);
  if (options.dry_run) Describe(report.traffic, result);
  return result;
}

}  // namespace sluice::cli

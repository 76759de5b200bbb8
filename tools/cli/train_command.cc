#include "tools/cli/commands.h"

namespace sluice::cli {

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
  flags.Word("--task", {"node"}, "Node classification", [](size_t) {}, "node");
  flags.Choice("--model", options.model.kind, {ModelKind::kSage}, "GraphSAGE, mean aggregation");
  flags.Fanout(options.model.fanout,
               "Neighbours for each hop from the seeds outwards, or all; one layer for each");
  flags.Number("--hidden", options.model.hidden, "The width of the hidden layers");
  flags.Number("--dropout", options.model.dropout, "Between layers");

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
  flags.Word("--strategy", {"exact"}, "Sample from the whole graph", [](size_t) {}, "exact");
  invocation.AddDeviceFlag();

  Engine& engine = invocation.Start();
  if (options.resume && engine.IsRun(options.out)) {
    options = engine.OpenRun(options.out).options;
    invocation.ParseAgain();
  }
  const TrainReport report = engine.Train(engine.Open(dataset), options, invocation.hooks());
  Result result;
  if (!options.dry_run) {
    Describe(report, result);
    result.json["resumed_at_step"] = report.resumed_at_step;
    Describe(report.profile, result);
    invocation.AddCost(result);
  }
  Describe(report.plan, options.dry_run, result);
  return result;
}

}  // namespace sluice::cli

#include <ranges>

#include "tools/cli/commands.h"
#include "tools/cli/import_flags.h"
#include "tools/cli/run_flags.h"

namespace sluice::cli {
namespace {

struct Ablations {
  bool no_consolidation = false;
  bool no_overlap = false;
};

void AddClusterFlags(Flags& flags, ClusterOptions& cluster, Ablations& ablations) {
  flags.Section("Servers");
  flags.Repeated("--feature-servers", "LIST",
                 "HOST:PORT,... or @FILE, with a server for each shard",
                 ServersInto(cluster.feature_servers));
  flags.Repeated("--batch-servers", "LIST",
                 "HOST:PORT,... or @FILE, which may change during the run",
                 ServersInto(cluster.batch_servers));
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

void AddLinkFlags(Flags& flags, LinkOptions& link) {
  flags.Section("With --task link");
  flags.Choice(
      "--decoder", link.decoder,
      {Decoder::kAuto, Decoder::kDot, Decoder::kDistMult, Decoder::kComplEx, Decoder::kTransE},
      "How two vectors make a score; auto is distmult with relations, else dot");
  flags.Number("--negatives", link.negatives, "Nodes that a batch's links are told apart from");
  flags.Number("--regularise", link.regularise, "The weight of the N3 penalty");
  flags.Value("--edge-split", "LIST",
              "Shares for train, valid and test [the data set's own, or 0.9,0.05,0.05]",
              [&](const std::string& text) {
                link.split_ratio.clear();
                for (const auto part : std::views::split(text, ','))
                  link.split_ratio.push_back(ParseNumber<double>({part.begin(), part.end()}));
              });
  flags.File("--valid-edges", link.valid, "Links to hold out instead: src, relation if any, dst");
  flags.File("--test-edges", link.test, "Likewise");
  flags.File("--valid-negatives", link.valid_negatives,
             "Rank each link among those of these with its src");
  flags.File("--test-negatives", link.test_negatives, "Likewise [among all nodes]");
  flags.Switch("--shared-negatives", link.shared_negatives, "Rank each link among all of them");
  flags.Number("--eval-links", link.eval_links,
               "The most of a split to rank among all nodes; 0 is all");
  flags.Number("--hits", link.hits, "The K of --metric hits");
  flags.Section("How files of links are read (all detected)");
  AddReadFlags(flags, {{"links", &link.read}});
}

void Describe(const LinkCounts& links, Result& result) {
  result.json["links"] = {{"train", links.train},
                          {"valid", links.valid},
                          {"test", links.test},
                          {"hidden_edges", links.hidden_edges}};
}

}  // namespace

Result Train(Invocation& invocation) {
  Path dataset;
  TrainOptions options;
  Flags& flags = invocation.flags();
  AddRunFlags(flags, dataset, options);

  flags.Section("Model");
  flags.Choice("--task", options.task, {Task::kNode, Task::kLink},
               "Predict the nodes' labels (classes, several labels, or real values), or edges");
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

  flags.Section("Learned inputs");
  flags.Choice("--inputs", options.inputs,
               {Inputs::kAuto, Inputs::kFeatures, Inputs::kLearned, Inputs::kBoth},
               "What the model gets for a node; auto is the features if there are any");
  flags.Number("--dim", options.learned.dim, "The values in a node's learned vector");
  flags.Number("--table-lr", options.learned.lr, "Their learning rate");
  AddTableFlags(flags, options.learned.optimiser, options.table);

  flags.Section("Training");
  flags.Number("--epochs", options.epochs,
               "Passes over the training nodes [until validation stops improving; at most 1000]");
  flags.Number("--patience", options.patience,
               "Stop after this many epochs with no better validation score; 0 is never with "
               "--epochs, and otherwise 3 to 50");
  flags.Number("--batch-size", options.batch_size, "Training nodes, or links, in a step");
  flags.Number("--lr", options.lr, "Adam's learning rate");
  flags.Value(
      "--weight-decay", "X",
      "L2 penalty, as in torch.optim.Adam [0 with --epochs; else 0.05 over the training labels]",
      [&](const std::string& text) {
        options.weight_decay = ParseNumber<double>(text);
        if (options.weight_decay < 0) throw Error(ErrorKind::kUsage, "must be at least 0");
      });
  flags.Choice("--precision", options.precision, {Precision::kFp32, Precision::kBf16},
               "Of matrix products; weights and sums stay fp32");
  flags.Choice(
      "--read-plan", options.read_plan,
      {ReadPlan::kAuto, ReadPlan::kPasses, ReadPlan::kPacked, ReadPlan::kSliced},
      "For features that do not fit: a pass for each window, or rows or sums through scratch");
  flags.Number("--seed", options.seed, "Decides the weights, the batches and dropout");
  flags.Choice(
      "--metric", options.metric,
      {Metric::kAuto, Metric::kAccuracy, Metric::kMicroF1, Metric::kMacroF1, Metric::kRocAuc,
       Metric::kPrAuc, Metric::kRmse, Metric::kMae, Metric::kMrr, Metric::kHits},
      "What chooses the best epoch; auto is pr-auc if one of two classes is rare");
  flags.Value("--class-weights", "LIST", "In the loss: balanced, or such as fraud=20,ok=1",
              [&](const std::string& text) { options.class_weights = ParseClassWeights(text); });

  AddLinkFlags(flags, options.link);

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
  const TrainReport report = RunOrLeave(
      engine, [&] { return engine.Train({.folder = dataset}, options, invocation.hooks()); });
  Result result;
  if (!options.dry_run) {
    Describe(report, result);
    result.json["resumed_at_step"] = report.resumed_at_step;
    if (report.links.train > 0) Describe(report.links, result);
    Describe(report.profile, result);
  }
  Describe(report.table, result);
  if (!options.dry_run) invocation.AddCost(result);
  Describe(report.plan, options.dry_run, result);
  if (report.traffic.ranks > 0) Describe(report.traffic, result);
  return result;
}

}  // namespace sluice::cli

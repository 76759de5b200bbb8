#include "engine/run/train_options.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/run/relation_options.h"
#include "engine/run/typed_options.h"
#include "storage/base/limits.h"
#include "storage/input/read_options.h"
#include "storage/table/table_shape.h"

namespace sluice {

// How run.json keeps the two options that are structs.

void to_json(Json& json, const ClassWeights& weights) {
  json = weights.balanced ? Json("balanced")
                          : Json(std::map(weights.by_label.begin(), weights.by_label.end()));
}

void from_json(const Json& json, ClassWeights& weights) {
  weights.balanced = json.is_string();
  if (weights.balanced) return;
  for (const auto& [label, weight] : json.items()) weights.by_label.emplace_back(label, weight);
}

void to_json(Json& json, const ExperimentalLayer& layer) {
  json = {{"name", layer.name}, {"aggregation", layer.aggregation}, {"parameters", Json::array()}};
  for (const auto& [name, matrix, initial] : layer.parameters)
    json["parameters"].push_back({{"name", name}, {"matrix", matrix}, {"initial", initial}});
}

void from_json(const Json& json, ExperimentalLayer& layer) {
  layer = {json.at("name"), json.at("aggregation")};
  for (const Json& one : json.at("parameters"))
    layer.parameters.push_back({one.at("name"), one.at("matrix"), one.at("initial")});
}

namespace {

constexpr uint32_t kMaxStaleness = 3;
constexpr uint32_t kMaxBases = 4096;
// The parts that share a step by default. Where each part holds few of many classes, fewer than
// this learn more slowly than `exact`; docs/benchmarks.md has the figures.
constexpr uint32_t kUsualMix = 32;

// A weight with no label is for the label that is its place in the list.
ClassWeights ClassWeightsFromText(std::string_view text) try {
  if (text == "balanced") return {.balanced = true};
  ClassWeights weights;
  for (const std::string& entry : SplitAtCommas(text)) {
    const size_t equals = entry.rfind('=');
    const std::string label = equals == std::string::npos ? std::to_string(weights.by_label.size())
                                                          : entry.substr(0, equals);
    std::string number = entry.substr(equals + 1);
    std::erase(number, ' ');
    weights.by_label.emplace_back(label, FromText<double>(number));
  }
  if (weights.by_label.empty()) RejectText("");
  return weights;
} catch (const Error&) {
  RejectText("is not balanced, or a list such as fraud=20,ok=1");
}

// Only a program may name kAutoWeightDecay by its number.
double WeightDecayFromText(std::string_view text) {
  const auto decay = FromText<double>(text);
  if (decay < 0) RejectText("must be at least 0");
  return decay;
}

void AddModelRows(OptionTable& table, TrainOptions& options) {
  using enum Effect;
  ModelOptions& model = options.model;
  table.Section("Model");
  table.Add("--task", options.task, kAnswer,
            "Predict the nodes' labels (classes, several labels, or real values), or edges");
  table.Add("--model", model.kind, kAnswer,
            "As PyG defines each; none is an MLP that ignores the graph");
  AddFanoutRow(table, model.fanout,
               "Neighbours for each hop from the seeds outwards, or all; one layer for each");
  table.Add("--hidden", model.hidden, kAnswer, "The width of the hidden layers")
      .Within(1, kMaxFeatureColumns);
  table.Add("--heads", model.heads, kAnswer, "GAT's, which share --hidden; its last layer has one")
      .Positive();
  table.Add("--dropout", model.dropout, kAnswer, "Between layers")
      .Must(model.dropout >= 0 && model.dropout < 1, "at least 0 and below 1");
  table.Add("--layer-norm", model.layer_norm, kAnswer,
            "Normalise each hidden layer before its ReLU");
  table.Add("--residual", model.residual, kAnswer, "Add each hidden layer's input to its output");
  table.Add("--ignore-edge-weights", model.edge_weights, kAnswer, "Which gcn and sgc otherwise use")
      .Negated();
  table
      .Add("--relations", model.relations, kAnswer,
           "On triples, with sage or gcn: messages depend on their relations", "", FromText<bool>)
      .Takes(Flag::Form::kSwitch);
  table
      .Add("--bases", model.bases, kAnswer,
           "Matrices that the relations' weights are mixed from; 0 is one each [by their number]")
      .Within(0, kMaxBases);
  table.Add("--experimental-layer", model.experimental_layer, kAnswer);

  const Condition learns{options.inputs != Inputs::kFeatures, "--inputs learned or both"};
  table.Section("Learned inputs");
  table.Add("--inputs", options.inputs, kAnswer,
            "What the model gets for a node; auto is the features if there are any");
  table.Add("--dim", options.learned.dim, kAnswer, "The values in a node's learned vector")
      .Within(1, kMaxTableDim)
      .GoesWith(learns);
  table.Add("--table-lr", options.learned.lr, kAnswer, "Their learning rate")
      .Positive()
      .GoesWith(learns);
  AddTableRows(table, options.learned.optimiser, options.table, learns);
}

void AddTrainingRows(OptionTable& table, TrainOptions& options) {
  using enum Effect;
  table.Section("Training");
  table
      .Add("--epochs", options.epochs, kStop,
           "Passes over the training nodes [until validation stops improving; at most 1000]")
      .Within(1, kMaxEpochs);
  table.Add("--patience", options.patience, kStop,
            "Stop after this many epochs with no better validation score; 0 is never with "
            "--epochs, and otherwise 3 to 50");
  table.Add("--batch-size", options.batch_size, kAnswer, "Training nodes, or links, in a step")
      .Positive();
  table.Add("--lr", options.lr, kAnswer, "Adam's learning rate").Positive();
  table
      .Add("--weight-decay", options.weight_decay, kAnswer,
           "L2 penalty, as in torch.optim.Adam [0 with --epochs; else 0.05 over the training "
           "labels]",
           "X", WeightDecayFromText)
      .Must(options.weight_decay >= 0 || options.weight_decay == kAutoWeightDecay, "at least 0");
  table.Add("--precision", options.precision, kAnswer,
            "Of matrix products; weights and sums stay fp32, and on a CPU tf32 is fp32");
  table.Add(
      "--read-plan", options.read_plan, kSpeed,
      "For features that do not fit: a pass for each window, or rows or sums through scratch");
  table.Add("--seed", options.seed, kAnswer, "Decides the weights, the batches and dropout");
  table.Add("--metric", options.metric, kAnswer,
            "What chooses the best epoch; auto is pr-auc if one of two classes is rare");
  table
      .Add("--class-weights", options.class_weights, kAnswer,
           "In the loss: balanced, or such as fraud=20,ok=1", "LIST", ClassWeightsFromText)
      .GoesWith({options.task == Task::kNode, "--task node"});
}

void AddLinkRows(OptionTable& table, TrainOptions& options) {
  using enum Effect;
  LinkOptions& link = options.link;
  const Condition links{options.task == Task::kLink, "--task link"};
  table.Section("With --task link");
  table
      .Add("--decoder", link.decoder, kAnswer,
           "How two vectors make a score; auto is distmult with relations, else dot")
      .GoesWith(links);
  table
      .Add("--negatives", link.negatives, kAnswer, "Nodes that a batch's links are told apart from")
      .Within(1, kMaxLinkNegatives)
      .GoesWith(links);
  table.Add("--regularise", link.regularise, kAnswer, "The weight of the N3 penalty")
      .NotNegative()
      .GoesWith(links);
  table
      .Add("--edge-split", link.split_ratio, kAnswer,
           "Shares for train, valid and test [the data set's own, or 0.9,0.05,0.05]")
      .GoesWith(links);
  table
      .Add("--valid-edges", link.valid, kSource,
           "Links to hold out instead: src, relation if any, dst")
      .SavedAs("valid")
      .GoesWith(links);
  table.Add("--test-edges", link.test, kSource, "Likewise").SavedAs("test").GoesWith(links);
  table
      .Add("--valid-negatives", link.valid_negatives, kSource,
           "Rank each link among those of these with its src")
      .GoesWith(links);
  table.Add("--test-negatives", link.test_negatives, kSource, "Likewise [among all nodes]")
      .GoesWith(links);
  table
      .Add("--shared-negatives", link.shared_negatives, kAnswer, "Rank each link among all of them")
      .GoesWith({!link.valid_negatives.empty() || !link.test_negatives.empty(),
                 "--valid-negatives or --test-negatives"});
  table
      .Add("--eval-links", link.eval_links, kAnswer,
           "The most of a split to rank among all nodes; 0 is all")
      .GoesWith(links);
  table.Add("--hits", link.hits, kAnswer, "The K of --metric hits").Positive().GoesWith(links);
  table.Section("How files of links are read (all detected)");
  AddReadRows(table, {{"links", &link.read}}, kSetup);
}

// The rule of a job by parts: options.sync, or what Sync::kAuto stands for in a new run.
Sync SyncFor(const TrainOptions& options) {
  if (options.sync != Sync::kAuto) return options.sync;
  return options.sync_every > 0 || options.halo_limit ? Sync::kAverage : Sync::kMixed;
}

void AddStrategyRows(OptionTable& table, TrainOptions& options) {
  using enum Effect;
  const Condition parts{options.strategy == Strategy::kPartition, "--strategy partition"};
  const Condition pushes{options.strategy == Strategy::kPushPull, "--strategy push-pull"};
  table.Section("Strategy");
  table.Add("--strategy", options.strategy, kAnswer,
            "Sample the whole graph; or within its parts; or split the features among ranks");
  table
      .Add("--sync", options.sync, kAnswer,
           "Average several parts at each step (auto), or their models after whole turns, or pass "
           "one on")
      .GoesWith({parts.holds || options.sync == Sync::kAverage, parts.words});
  const bool mixes = SyncFor(options) == Sync::kMixed;
  table.Add("--mix", options.mix, kAnswer, "The most parts that share a step; 0 is 32")
      .Within(0, kMaxParts)
      .GoesWith({parts.holds && mixes, "--strategy partition and --sync mixed"});
  table
      .Add("--sync-every", options.sync_every, kAnswer,
           "Between averages: steps with --sync mixed, or parts with --sync average, which it "
           "implies; 0 is one step, or one epoch")
      .GoesWith(parts);
  table
      .Add("--halo-limit", options.halo_limit, kAnswer,
           "Keep only this many nodes of each halo, the best connected; it implies --sync average")
      .GoesWith(parts);
  table
      .Add("--staleness", options.staleness, kAnswer,
           "With push-pull: steps under way beside the newest, up to 3")
      .Within(0, kMaxStaleness)
      .GoesWith(pushes);

  ClusterOptions& cluster = options.cluster;
  const Condition served{!cluster.feature_servers.empty() || !cluster.batch_servers.empty(),
                         "--feature-servers or --batch-servers"};
  const Condition fetches{served.holds || pushes.holds, "servers or --strategy push-pull"};
  table.Section("Servers");
  AddServersRow(table, "--feature-servers", cluster.feature_servers, kSpeed,
                "HOST:PORT,... or @FILE, with a server for each shard");
  AddServersRow(table, "--batch-servers", cluster.batch_servers, kSpeed,
                "HOST:PORT,... or @FILE, which may change during the run");
  table.Add("--fetch", cluster.fetch, kOrder, "Ask for the rows, or for what they add up to")
      .GoesWith(served);
  table.Add("--group", cluster.group, kSpeed, "The most batches in one request; 0 chooses")
      .GoesWith(fetches);
  table
      .Add("--cache", cluster.cache, kSpeed,
           "For hot rows, or with push-pull other ranks' adjacency [spare memory; with "
           "--feature-servers, 0]",
           "SIZE", [](std::string_view text) { return text == "0" ? 0 : ParseBytes(text); })
      .GoesWith(fetches);
  table
      .Add("--ranks", cluster.estimate_ranks, kSetup,
           "With --dry-run: estimate the traffic of this many machines [2]")
      .Must(cluster.estimate_ranks <= std::min(kMaxShards, options.batch_size),
            fmt::format("at most {} and --batch-size", kMaxShards))
      .GoesWith({options.dry_run, "--dry-run; start the ranks with mpirun or srun"})
      .Shown("");
  table
      .Add("--no-consolidation", cluster.consolidate, kSpeed,
           "For measuring: ask for a row once for each edge")
      .Negated()
      .GoesWith(served);
  table
      .Add("--no-overlap", cluster.overlap, kSpeed,
           "For measuring: fetch nothing while batches train")
      .Negated()
      .GoesWith(fetches);
}

void CheckClassWeights(const ClassWeights& weights) {
  std::set<std::string_view> labels;
  for (const auto& [label, weight] : weights.by_label) {
    CheckFlag(weight >= 0 && weight <= 1e30, "one of --class-weights", weight, "from 0 to 1e30");
    RefuseIf(!labels.insert(label).second, "--class-weights must name each label once");
  }
  RefuseIf(weights.balanced && !labels.empty(),
           "--class-weights is either balanced or a list, not both");
}

// Which strategies, servers, tasks and inputs combine.
void CheckStrategy(const TrainOptions& options) {
  const ClusterOptions& cluster = options.cluster;
  const bool features = !cluster.feature_servers.empty();
  const bool batches = !cluster.batch_servers.empty();
  const bool sums = cluster.fetch == Fetch::kSums;
  const bool learned = options.inputs == Inputs::kLearned || options.inputs == Inputs::kBoth;
  RefuseIf(options.sync == Sync::kSequential && options.sync_every > 0,
           "--sync-every goes with --sync mixed or average; sequential never averages");
  RefuseIf(options.sync == Sync::kMixed && options.sync_every > 1 && learned,
           "--sync-every does not combine with learned --inputs, whose table all devices share");
  RefuseIf(features && batches,
           "--feature-servers and --batch-servers do not combine: a batch server has the features");
  RefuseIf(options.strategy == Strategy::kPushPull && (features || batches),
           "--strategy push-pull keeps the features on the ranks, so it takes no --feature-servers "
           "or --batch-servers");
  RefuseIf(features && options.strategy == Strategy::kPartition,
           "--strategy partition does not combine with --feature-servers; use --batch-servers");
  RefuseIf(sums && options.model.kind == ModelKind::kGat,
           "--fetch sums does not combine with --model gat, whose attention needs the rows");
  RefuseIf(sums && (cluster.cache.value_or(0) > 0 || !cluster.consolidate),
           "--cache and --no-consolidation are about rows, so they go with --fetch rows");
  RefuseIf(!cluster.overlap && options.staleness > 0, "--no-overlap goes with --staleness 0");
  if (learned || options.task == Task::kLink) {
    const char* const job = learned ? "learned --inputs" : "--task link";
    if (options.strategy == Strategy::kPushPull) {
      Fail(ErrorKind::kUsage, "--strategy push-pull does not combine with {}; use --strategy exact",
           job);
    }
    if (options.strategy == Strategy::kPartition && SyncFor(options) != Sync::kMixed) {
      Fail(ErrorKind::kUsage, "--sync {} does not combine with {}; use --sync mixed",
           Name(SyncFor(options)), job);
    }
  }
  RefuseIf(learned && options.cluster.fetch == Fetch::kSums,
           "--fetch sums does not combine with learned --inputs, which need the rows");
  RefuseIf(options.inputs == Inputs::kLearned && !options.cluster.feature_servers.empty(),
           "--feature-servers does not combine with --inputs learned, which reads no features");
}

void CheckLink(const TrainOptions& options) {
  const LinkOptions& link = options.link;
  const bool links = options.task == Task::kLink;
  const bool files = !link.valid.empty() || !link.test.empty();
  const bool of_links = options.metric == Metric::kMrr || options.metric == Metric::kHits;
  RefuseIf(!links && of_links, "--metric mrr and hits go with --task link");
  RefuseIf(links && !of_links && options.metric != Metric::kAuto,
           "--task link takes --metric mrr or hits");
  RefuseIf(files && !link.split_ratio.empty(),
           "--edge-split does not combine with --valid-edges or --test-edges");
  RefuseIf(files && !options.cluster.batch_servers.empty(),
           "batch servers cannot see --valid-edges or --test-edges; use --edge-split, or hold the "
           "links out with `sluice import --triples`");
  const std::vector<double>& ratio = link.split_ratio;
  RefuseIf(
      !ratio.empty() && (ratio.size() != 3 || !(ratio[0] > 0 && ratio[1] >= 0 && ratio[2] >= 0) ||
                         std::abs(ratio[0] + ratio[1] + ratio[2] - 1) > 1e-6),
      "--edge-split must be three shares that add up to 1, the first above 0, such as "
      "0.9,0.05,0.05");
}

}  // namespace

OptionTable OptionTableOf(TrainOptions& options) {
  OptionTable table;
  AddRunRows(table, options);
  AddModelRows(table, options);
  AddTrainingRows(table, options);
  AddTypedRows(table, options);
  AddLinkRows(table, options);
  AddStrategyRows(table, options);
  return table;
}

std::vector<Flag> FlagsOf(TrainOptions& options) { return OptionTableOf(options).flags(); }

void CheckOptions(const TrainOptions& options) {
  CheckRows(options);
  CheckFanout(options.model.fanout);
  CheckEdgeFanouts(options.model);
  CheckClassWeights(options.class_weights);
  CheckStrategy(options);
  CheckLink(options);
  CheckRelations(options);
}

// Training with no end in view can learn a few labels by heart. A fixed Gaussian prior on the
// weights guards against that, and beside a mean loss it weighs less the more labels there are.
double AutoWeightDecay(const TrainOptions& options, uint64_t labels, bool typed) {
  // A table's examples tell less each: a node comes again and again, with much the same past.
  const double prior = typed ? 10 : 0.05;
  constexpr double kMost = 1e-3;
  if (options.epochs || options.task != Task::kNode || options.inputs != Inputs::kFeatures)
    return 0;
  return std::min(prior / static_cast<double>(labels), kMost);
}

uint32_t MixFor(const TrainOptions& options) { return options.mix > 0 ? options.mix : kUsualMix; }

void KeepSync(const TrainOptions& saved, const TrainOptions& given, TrainOptions& resolved) {
  if (saved.strategy != Strategy::kPartition || given.strategy != saved.strategy || given.mix > 0)
    return;
  if (given.sync == Sync::kAuto && given.sync_every == saved.sync_every) resolved.sync = saved.sync;
  if (resolved.sync == saved.sync) resolved.mix = saved.mix;
}

TrainOptions ResolveDefaults(TrainOptions options, const Path& folder, const DatasetInfo& info) {
  const auto require = [&](bool has, std::string_view what, std::string_view remedy) {
    if (has) return;
    Fail(ErrorKind::kInput, "{}: has no {}, which this training needs; import it with {}",
         folder.string(), what, remedy);
  };
  RefuseTypedOptions(options, folder);
  if (options.inputs == Inputs::kAuto)
    options.inputs = info.feature_dim > 0 ? Inputs::kFeatures : Inputs::kLearned;
  require(info.feature_dim > 0 || options.inputs == Inputs::kLearned, "features",
          "--features, or pass --inputs learned");
  LinkOptions& link = options.link;
  if (options.task == Task::kNode) {
    require(info.label_kind != LabelKind::kNone, "labels", "--labels, or pass --task link");
    require(info.train > 0, "training nodes",
            "--split or --train, or draw the splits with --split-ratio");
  } else {
    require(info.edges > 0, "edges", "--edges");
    if (link.decoder == Decoder::kAuto)
      link.decoder = info.relations > 0 ? Decoder::kDistMult : Decoder::kDot;
    const bool files = !link.valid.empty() || !link.test.empty();
    const bool own = info.valid_triples + info.test_triples > 0;
    RefuseIf(
        own && (files || !link.split_ratio.empty()),
        "the data set holds out its own triples, so it takes no --edge-split, --valid-edges or "
        "--test-edges");
    if (!own && !files && link.split_ratio.empty()) link.split_ratio = {0.9, 0.05, 0.05};
  }
  ResolveRelations(options, info);
  if (options.strategy == Strategy::kPartition) options.sync = SyncFor(options);
  RefuseIf(options.sync == Sync::kMixed && options.halo_limit,
           "--halo-limit goes with --sync average or sequential; mixed needs no room for a halo");
  if (options.sync == Sync::kMixed) options.mix = MixFor(options);
  if (options.weight_decay == kAutoWeightDecay) {
    options.weight_decay = AutoWeightDecay(
        options, info.train * (info.label_kind == LabelKind::kClass ? 1 : info.classes));
  }
  for (Path* path :
       {&options.init_from, &link.valid, &link.test, &link.valid_negatives, &link.test_negatives}) {
    *path = Absolute(*path);
  }
  CheckOptions(options);
  return options;
}

void GiveLayer(const std::optional<ExperimentalLayer>& layer, TrainOptions& options) {
  std::optional<ExperimentalLayer>& own = options.model.experimental_layer;
  if (JsonOf(layer) != JsonOf(own) || (layer && (!layer->forward || !layer->backward))) {
    Fail(ErrorKind::kUsage,
         "the model's experimental layer is {}; only a program that gives the same, with both its "
         "functions, can run it",
         JsonOf(own).dump());
  }
  own = layer;
}

}  // namespace sluice

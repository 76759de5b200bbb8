// Training a model, and the run folder that holds the result.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sluice/dataset.h"
#include "sluice/embed.h"
#include "sluice/experimental_layer.h"
#include "sluice/links.h"
#include "sluice/names.h"
#include "sluice/profile.h"
#include "sluice/runtime.h"

namespace sluice {

// A fan-out that takes every neighbour.
inline constexpr int kAllNeighbours = -1;

// A weight decay that suits the training labels: 0.05 over their number, and at most 0.001. It is 0
// if TrainOptions::epochs is set, and for links and learned inputs.
inline constexpr double kAutoWeightDecay = -1;

// How feature rows that do not fit come from the disk. It changes the speed and never the result.
enum class ReadPlan {
  kAuto,    // The cheapest, by the measured speed of the disks.
  kPasses,  // A pass for each window of batches, over the blocks that it wants.
  kPacked,  // One pass packs the rows of many windows into scratch files, if there is room.
  kSliced,  // Passes over a copy of a few columns at a time write the batches' sums to scratch.
};
constexpr auto NamesOf(ReadPlan) { return std::array{"auto", "passes", "packed", "sliced"}; }

// Each model is as PyG defines it.
enum class ModelKind {
  kSage,  // SAGEConv, with mean aggregation.
  kGcn,   // GCNConv.
  kGat,   // GATConv.
  kGin,   // GINConv, with a two-layer MLP.
  kSgc,   // SGConv, with a hop for each entry of the fan-out.
  kNone,  // An MLP on each node's own features, with a layer for each entry of the fan-out.
  // LightGCN, for links over learned inputs. If every hop takes all neighbours, each step
  // propagates over the whole graph, which must then fit in memory.
  kLightGcn,
  // For a link task with times: a link's score follows from its source's latest links, of which the
  // fan-out's one entry gives the number, and from its destination's. docs/events.md defines it.
  kHistory,
};
constexpr auto NamesOf(ModelKind) {
  return std::array{"sage", "gcn", "gat", "gin", "sgc", "none", "lightgcn", "history"};
}

enum class Metric {
  // Accuracy for classes, but kPrAuc for two of which one has under a third of the training nodes;
  // micro F1 for several labels; RMSE for real values. On a typed data set, two classes otherwise
  // get kRocAuc, and real values get kMae.
  kAuto,
  kAccuracy,
  kMicroF1,
  kMacroF1,
  kRocAuc,
  kRmse,
  kMrr,    // Mean reciprocal rank. kAuto means it for links, unless only destinations are ranked.
  kHits,   // Hits@K, where K is LinkOptions::hits.
  kPrAuc,  // Average precision: of the rarer of two classes, and otherwise the mean over classes.
  kMae,
  kRecall,  // Recall@K by source, which kAuto means with Corrupt::kDst.
  kNdcg,    // NDCG@K by source.
};
constexpr auto NamesOf(Metric) {
  return std::array{"auto", "accuracy", "micro-f1", "macro-f1", "roc-auc", "rmse",
                    "mrr",  "hits",     "pr-auc",   "mae",      "recall",  "ndcg"};
}

enum class Task {
  kNode,  // Predict the nodes' labels.
  kLink,  // Predict edges.
};
constexpr auto NamesOf(Task) { return std::array{"node", "link"}; }

// What a model is given for each node.
enum class Inputs {
  kAuto,  // The features if there are any, and else kLearned.
  kFeatures,
  kLearned,  // A row of a table that trains with the model.
  kBoth,     // The features and a learned row, side by side.
};
constexpr auto NamesOf(Inputs) { return std::array{"auto", "features", "learned", "both"}; }

enum class Strategy {
  kExact,      // Samples the whole graph. Several devices share each batch.
  kPartition,  // Samples within parts and their halos. It needs a partitioned data set.
  kPushPull,   // As kExact, but each rank holds some feature columns and some of the adjacency.
};
constexpr auto NamesOf(Strategy) { return std::array{"exact", "partition", "push-pull"}; }

// What a trainer asks servers for.
enum class Fetch {
  kRows,  // Each distinct row. The weights are those of a local run, to the bit.
  kSums,  // What each server's rows add to each node. Several shards change the rounding.
};
constexpr auto NamesOf(Fetch) { return std::array{"rows", "sums"}; }

// What the parts of Strategy::kPartition do with the model.
enum class Sync {
  kAverage,  // Each part trains a copy, with an optimiser of its own, and the copies are averaged.
  kSequential,  // Each part passes the model to the next. It is for one device.
  kMixed,       // Several parts share each step, or each round of `sync_every` steps.
  kAuto,  // What a resumed run has; or kAverage if `sync_every` or `halo_limit` is set; or kMixed.
};
constexpr auto NamesOf(Sync) { return std::array{"average", "sequential", "mixed", "auto"}; }

// Which of a node's past edges a hop takes, if they have times and outnumber the fan-out.
enum class Temporal { kLatest, kUniform };
constexpr auto NamesOf(Temporal) { return std::array{"latest", "uniform"}; }

enum class Precision {
  kFp32,
  kBf16,  // Features and the operands of products are rounded to bf16. Sums and weights are fp32.
  kTf32,  // A GPU rounds the operands of products to TF32. A CPU computes as with kFp32.
};
constexpr auto NamesOf(Precision) { return std::array{"fp32", "bf16", "tf32"}; }

struct ModelOptions {
  ModelKind kind = ModelKind::kSage;
  // The neighbours to sample in each hop, from the seeds outwards. There is a layer for each hop.
  std::vector<int> fanout = {10, 10, 10};
  uint32_t hidden = 256;
  double dropout = 0.5;      // The share of values that is dropped between layers.
  uint32_t heads = 4;        // GAT's attention heads. They share `hidden`; the last layer has one.
  bool layer_norm = false;   // Normalise before each ReLU between layers.
  bool residual = false;     // Each hidden layer adds its input, the first through a linear map.
  bool edge_weights = true;  // Whether GCN and SGC use the data set's edge weights, if it has any.
  std::optional<ExperimentalLayer> experimental_layer;  // A host's layer, in place of `kind`.

  // `edge_fanouts` and `temporal` are for typed data sets.
  // The fan-outs of the edge types that do not take `fanout`. Each has an entry for every hop.
  std::map<std::string, std::vector<int>> edge_fanouts;
  Temporal temporal = Temporal::kLatest;
  // How many matrices the relations' weights are mixed from, as in R-GCN. 0: one for each relation.
  // Unset: a number that suits how many relations there are.
  std::optional<uint32_t> bases;
  // Whether messages depend on the edges' relations, in a data set of triples. Unset: a new run
  // goes without, and a resumed one as it began.
  std::optional<bool> relations;
};

// How much each class counts in the loss; with several labels, each label's positives.
struct ClassWeights {
  bool balanced = false;  // Weigh a class inversely to its count among the training nodes.
  // Without `balanced`: the weights of some labels. The rest weigh 1.
  std::vector<std::pair<std::string, double>> by_label;
};

// The table's options, for Inputs::kLearned and kBoth.
struct LearnedOptions {
  uint32_t dim = 128;
  Optimiser optimiser = Optimiser::kAdagrad;
  double lr = 0.1;  // The learning rate, on the sum of a batch's losses and not on their mean.
};

// Training over a network. None of it belongs to a run, so a resume may change it all.
struct ClusterOptions {
  // The servers. Each is HOST:PORT, or @FILE for a file of those, which is read again while the job
  // runs.
  std::vector<std::string> feature_servers;
  std::vector<std::string> batch_servers;
  Fetch fetch = Fetch::kRows;
  uint32_t group = 0;  // The most batches that share a request. 0: chosen from the budget.
  // Bytes for hot rows from servers, or with Strategy::kPushPull for other ranks' adjacency. Unset:
  // spare memory, but none with feature servers.
  std::optional<uint64_t> cache;
  // The next two members are turned off only to measure what they gain.
  bool consolidate = true;  // A row is asked for once, however many edges want it.
  bool overlap = true;      // Batches are fetched while others train.
  // The ranks that TrainReport::traffic assumes. 0: the job's, but at least 2.
  uint32_t estimate_ranks = 0;
};

struct TrainOptions {
  ModelOptions model;
  // The passes over the training examples. Unset: until validation stops improving, and at most
  // 1,000. docs/commands.md has the rule.
  std::optional<uint32_t> epochs;
  uint32_t batch_size = 1024;  // The nodes in one step, over all the devices that take it.
  double lr = 0.003;           // Adam's learning rate.
  // The L2 penalty, which is added to the gradient as in torch.optim.Adam.
  double weight_decay = kAutoWeightDecay;
  Precision precision = Precision::kFp32;
  // Stop after this many epochs with no better score. 0: never if `epochs` is set, and otherwise a
  // number that suits the steps in an epoch.
  uint32_t patience = 0;
  uint64_t seed = 0;
  Metric metric = Metric::kAuto;  // The score that chooses the best epoch.
  ClassWeights class_weights;

  Strategy strategy = Strategy::kExact;
  // The next three members are for Strategy::kPartition.
  Sync sync = Sync::kAuto;
  // The parts between averages, where 0 is all of them. For Sync::kMixed, the steps; 0 is one.
  uint32_t sync_every = 0;
  std::optional<uint64_t> halo_limit;  // Keep only this many of a halo's nodes, the best connected.
  // For Strategy::kPushPull: the steps, up to 3, that are under way beside the newest.
  uint32_t staleness = 0;

  std::filesystem::path out;        // The run folder. If empty, nothing is saved.
  double checkpoint_seconds = 300;  // The time between checkpoints within an epoch.
  // Continue the run in `out`, or start it if there is none. The data set's contents, and each
  // option whose Effect is kAnswer (see flags.h), must be as they were.
  bool resume = false;
  bool force = false;    // Replace the run in `out`.
  bool dry_run = false;  // Fill only the report's `plan`, `traffic` and `suits`.
  ClusterOptions cluster;

  // For links, `batch_size` counts links and `model.hidden` is also
  // the width of the output; ModelKind::kNone over learned inputs alone has no layers.
  Task task = Task::kNode;
  Inputs inputs = Inputs::kAuto;
  LearnedOptions learned;
  LinkOptions link;
  // A run that gives its weights to the feature columns and classes with the same names, and its
  // vectors to the nodes with the same ids. What it was trained on is not scored.
  std::filesystem::path init_from;

  TableOptions table;
  // How features that do not fit in memory are read from this machine's disk.
  ReadPlan read_plan = ReadPlan::kAuto;

  // The next two members are for typed data sets.
  std::string target;  // The task to train. It may be left out if the data set has one.
  std::vector<std::string> learned_types;  // The node types whose nodes get learned inputs.

  // For Sync::kMixed: the parts that share each step. 0 stands for 32.
  uint32_t mix = 0;
};

// The options that others' defaults depend on. Those that are unset have their own defaults.
struct TrainChoices {
  std::string target;
  std::optional<ModelKind> model;
  std::optional<std::vector<int>> fanout;
  std::optional<Decoder> decoder;
  std::optional<RankingLoss> loss;
};

// The options that the command and the Python package start from on this data set. On one of a
// single type they are TrainOptions(). A typed one draws from many edge types at each hop, so it
// gets fewer hops, a narrower model and smaller batches; docs/temporal.md has the values. Its link
// tasks, and ModelKind::kLightGcn on any data set, get the recipe in docs/recommend.md, or with
// times that in docs/events.md.
TrainOptions DefaultsFor(const DatasetInfo& info, const TrainChoices& choices = {});

struct EpochReport {
  double seconds = 0;  // The time spent sampling, reading and computing, but not evaluating.
  double loss = 0;     // The mean loss of the labelled training nodes.
  std::optional<double> valid;  // The validation score. None without labelled validation nodes.
  std::optional<double> valid_loss;  // The mean loss of the validation nodes. None for links.
};

// An answer that needs no model, scored on the same nodes or links as the model is.
struct TrivialAnswer {
  std::string name;             // "the commonest class", "the mean" or "the most popular node".
  std::optional<double> valid;  // The validation score, by TrainReport::metric.
  std::map<std::string, double> test_scores;
};

// The model's scores for one class, label or column of real values.
struct LabelScores {
  std::string label;
  uint64_t nodes = 0;      // Scored nodes that have the label, or a value in the column.
  uint64_t predicted = 0;  // Scored nodes that the model gives the label. 0 for real values.
  // The scores by name: "precision", "recall" and "f1"; or "rmse", "mae" and "trivial-rmse".
  std::map<std::string, double> scores;
};

// Where the best epoch's model is right and wrong.
struct Breakdown {
  static constexpr size_t kMostLabels = 100;
  static constexpr size_t kMostConfused = 12;

  Split split = Split::kTest;  // The nodes that were scored: kValid if there are none to test.
  // The labels that most training nodes have, commonest first; or the first real columns.
  std::vector<LabelScores> labels;
  uint32_t other_labels = 0;     // Labels beyond kMostLabels, which are not listed.
  uint32_t never_predicted = 0;  // Labels, listed or not, that scored nodes have and none is given.
  // For classes: confusion[i][j] nodes of labels[i] were taken for labels[j]. With more than
  // kMostConfused classes, one last row and column stand for all the rest.
  std::vector<std::vector<uint64_t>> confusion;
};

// How a model of two classes whose metric is kPrAuc decides between them.
struct RareClass {
  uint32_t index = 0;
  std::string label;
  // A node is given the rare class if that class's logit exceeds the other's by more than this. The
  // margin is the one with the best F1 on the validation nodes, or 0 if they do not decide it.
  float margin = 0;
};

// Which of Strategy::kExact and Strategy::kPartition suits a job, within its budgets.
struct StrategyAdvice {
  Strategy strategy = Strategy::kExact;
  std::string reason;
  // Estimates of the bytes that each reads to train the first epoch. 0 if it does not fit.
  uint64_t exact_bytes = 0;
  uint64_t partition_bytes = 0;
};

struct TrainReport {
  std::vector<EpochReport> epochs;  // Every epoch, with those before a resume.
  std::string metric;               // The Name of what `valid` and `test` measure.
  // The best epoch, counted from 1. Without validation nodes it is the last.
  uint32_t best_epoch = 0;
  std::optional<double> test;  // The test score of the best epoch's weights.
  // The test score by every metric that suits the labels. Beyond two classes, ROC AUC and PR AUC
  // are there only if one of them is `metric`.
  std::map<std::string, double> test_scores;
  std::string weights_digest;  // A hash of the weights after the last step.
  uint64_t resumed_at_step = 0;
  Plan plan;
  // What this call did. The window counters and the first five times omit evaluation.
  Profile profile;
  TrafficEstimate traffic;  // Only a dry run estimates the traffic.
  TableReport table;
  LinkCounts links;

  TrivialAnswer trivial;  // Its name is empty until an epoch has been scored.
  Breakdown breakdown;    // The scores by label. Empty for links, and until the run has finished.
  std::optional<RareClass> rare_class;
  // Held-out nodes, or links, that are not scored because a run behind `init_from` trained on them.
  uint64_t valid_left_out = 0;
  uint64_t test_left_out = 0;
  // Advice on the model, gravest first. Empty if nothing is amiss.
  std::vector<std::string> advice;
  // Set by a dry run on a partitioned data set, if both strategies can do the job without servers.
  std::optional<StrategyAdvice> suits;
};

struct EmbedInfo {
  EmbedOptions options;
  EmbedReport report;  // The run so far: its epochs and digest.
};

struct RunInfo {
  TrainOptions options;
  std::filesystem::path dataset;
  uint32_t feature_dim = 0;
  uint32_t classes = 0;
  LabelKind label_kind = LabelKind::kClass;
  uint64_t parameters = 0;
  uint64_t steps = 0;
  bool finished = false;
  TrainReport report;  // The run so far, without `plan` and `profile`.
  // Set for a run of Engine::Embed, which leaves `options` and `report` empty. Its steps are pairs.
  std::optional<EmbedInfo> embed;
  std::optional<Usage> usage;
  std::optional<TaskInfo> target;  // The task that was trained, if the data set was typed.
};

}  // namespace sluice

#include "engine/run/options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <set>

#include "storage/base/fail.h"
#include "storage/base/limits.h"
#include "storage/io/file_system.h"
#include "storage/table/table_shape.h"

namespace sluice {
namespace {

constexpr uint32_t kMaxEpochs = 100'000;
constexpr uint32_t kMaxStaleness = 3;

void CheckStrategy(const TrainOptions& options) {
  if (options.strategy != Strategy::kPartition &&
      (options.sync != Sync::kAverage || options.sync_every > 0 || options.halo_limit)) {
    Fail(ErrorKind::kUsage, "--sync, --sync-every and --halo-limit go with --strategy partition");
  }
  if (options.sync == Sync::kSequential && options.sync_every > 0) {
    Fail(ErrorKind::kUsage, "--sync-every goes with --sync average; sequential never averages");
  }
  CheckFlag(options.staleness <= kMaxStaleness, "--staleness", options.staleness, "from 0 to 3");
  if (options.staleness > 0 && options.strategy != Strategy::kPushPull) {
    Fail(ErrorKind::kUsage, "--staleness goes with --strategy push-pull");
  }
}

void CheckCluster(const TrainOptions& options) {
  const ClusterOptions& cluster = options.cluster;
  const bool features = !cluster.feature_servers.empty();
  const bool servers = features || !cluster.batch_servers.empty();
  const bool pushes = options.strategy == Strategy::kPushPull;
  const bool sums = cluster.fetch == Fetch::kSums;
  RefuseIf(features && !cluster.batch_servers.empty(),
           "--feature-servers and --batch-servers do not combine: a batch server has the features");
  RefuseIf(pushes && servers,
           "--strategy push-pull keeps the features on the ranks, so it takes no --feature-servers "
           "or --batch-servers");
  RefuseIf(features && options.strategy == Strategy::kPartition,
           "--strategy partition does not combine with --feature-servers; use --batch-servers");
  RefuseIf(!servers && (sums || !cluster.consolidate),
           "--fetch and --no-consolidation go with --feature-servers or --batch-servers");
  RefuseIf(!servers && !pushes && (cluster.group > 0 || cluster.cache || !cluster.overlap),
           "--group, --cache and --no-overlap go with servers or --strategy push-pull");
  RefuseIf(sums && options.model.kind == ModelKind::kGat,
           "--fetch sums does not combine with --model gat, whose attention needs the rows");
  RefuseIf(sums && (cluster.cache.value_or(0) > 0 || !cluster.consolidate),
           "--cache and --no-consolidation are about rows, so they go with --fetch rows");
  RefuseIf(!cluster.overlap && options.staleness > 0, "--no-overlap goes with --staleness 0");
  RefuseIf(cluster.estimate_ranks > 0 && !options.dry_run,
           "--ranks goes with --dry-run; start the ranks with mpirun or srun");
  CheckFlag(cluster.estimate_ranks <= std::min(kMaxShards, options.batch_size), "--ranks",
            cluster.estimate_ranks, fmt::format("at most {} and --batch-size", kMaxShards));
}

void CheckLink(const TrainOptions& options) {
  const LinkOptions& link = options.link;
  const LinkOptions usual;
  const bool files = !link.valid.empty() || !link.test.empty();
  const bool given = !link.valid_negatives.empty() || !link.test_negatives.empty();
  const bool ranks = options.metric == Metric::kMrr || options.metric == Metric::kHits;
  if (options.task == Task::kNode) {
    RefuseIf(link.decoder != usual.decoder || link.negatives != usual.negatives ||
                 link.regularise != 0 || files || !link.split_ratio.empty() || given || ranks ||
                 link.shared_negatives || link.eval_links != usual.eval_links ||
                 link.hits != usual.hits,
             "the flags and metrics for links go with --task link");
    return;
  }
  CheckRange("--negatives", link.negatives, 1, kMaxLinkNegatives);
  CheckFlag(link.regularise >= 0, "--regularise", link.regularise, "at least 0");
  CheckFlag(link.hits > 0, "--hits", link.hits, "positive");
  RefuseIf(!ranks && options.metric != Metric::kAuto, "--task link takes --metric mrr or hits");
  RefuseIf(options.class_weights.balanced || !options.class_weights.by_label.empty(),
           "--class-weights goes with --task node");
  RefuseIf(files && !link.split_ratio.empty(),
           "--edge-split does not combine with --valid-edges or --test-edges");
  RefuseIf(files && !options.cluster.batch_servers.empty(),
           "batch servers cannot see --valid-edges or --test-edges; use --edge-split, or hold the "
           "links out with `sluice import --triples`");
  RefuseIf(link.shared_negatives && !given,
           "--shared-negatives goes with --valid-negatives or --test-negatives");
  const std::vector<double>& ratio = link.split_ratio;
  RefuseIf(
      !ratio.empty() && (ratio.size() != 3 || !(ratio[0] > 0 && ratio[1] >= 0 && ratio[2] >= 0) ||
                         std::abs(ratio[0] + ratio[1] + ratio[2] - 1) > 1e-6),
      "--edge-split must be three shares that add up to 1, the first above 0, such as "
      "0.9,0.05,0.05");
}

// What only Strategy::kExact does.
void CheckRows(const TrainOptions& options) {
  const bool learned = options.inputs == Inputs::kLearned || options.inputs == Inputs::kBoth;
  const LearnedOptions usual;
  CheckRange("--dim", options.learned.dim, 1, kMaxTableDim);
  CheckFlag(options.learned.lr > 0, "--table-lr", options.learned.lr, "positive");
  if (options.strategy != Strategy::kExact && (learned || options.task == Task::kLink)) {
    Fail(ErrorKind::kUsage, "--strategy {} does not combine with {}; use --strategy exact",
         Name(options.strategy), learned ? "learned --inputs" : "--task link");
  }
  RefuseIf(learned && options.cluster.fetch == Fetch::kSums,
           "--fetch sums does not combine with learned --inputs, which need the rows");
  RefuseIf(options.inputs == Inputs::kLearned && !options.cluster.feature_servers.empty(),
           "--feature-servers does not combine with --inputs learned, which reads no features");
  RefuseIf(options.inputs == Inputs::kFeatures &&
               (options.learned.dim != usual.dim || options.learned.lr != usual.lr ||
                options.learned.optimiser != usual.optimiser || options.table.memory ||
                !options.table.servers.empty()),
           "--dim, --optimiser and the --table flags go with --inputs learned or both");
}

// Training with no end in view can learn a few labels by heart. A fixed Gaussian prior on the
// weights guards against that, and beside a mean loss it weighs less the more labels there are.
double AutoWeightDecay(const TrainOptions& options, const DatasetInfo& info) {
  constexpr double kPrior = 0.05;
  constexpr double kMost = 1e-3;
  if (options.epochs || options.task != Task::kNode || options.inputs != Inputs::kFeatures)
    return 0;
  const uint64_t labels = info.train * (info.label_kind == LabelKind::kClass ? 1 : info.classes);
  return std::min(kPrior / static_cast<double>(labels), kMost);
}

}  // namespace

void CheckFlag(bool ok, std::string_view flag, double value, std::string_view rule) {
  if (!ok || !std::isfinite(value)) {
    Fail(ErrorKind::kUsage, "{} is {}, but must be {}", flag, value, rule);
  }
}

void CheckRange(std::string_view flag, double value, double least, double most) {
  CheckFlag(value >= least && value <= most, flag, value,
            fmt::format("from {} to {}", least, most));
}

void RefuseIf(bool wrong, std::string_view why) {
  if (wrong) Fail(ErrorKind::kUsage, "{}", why);
}

std::string_view Name(Task task) { return task == Task::kNode ? "node" : "link"; }

std::string_view Name(Inputs inputs) {
  return std::array{"auto", "features", "learned", "both"}.at(static_cast<size_t>(inputs));
}

std::string_view Name(Decoder decoder) {
  return std::array{"auto", "dot", "distmult", "complex", "transe"}.at(
      static_cast<size_t>(decoder));
}

std::string_view Name(ModelKind kind) {
  return std::array{"sage", "gcn", "gat", "gin", "sgc", "none"}.at(static_cast<size_t>(kind));
}
std::string_view Name(Metric metric) {
  return std::array{"auto", "accuracy", "micro-f1", "macro-f1", "roc-auc",
                    "rmse", "mrr",      "hits",     "pr-auc",   "mae"}
      .at(static_cast<size_t>(metric));
}
std::string_view Name(SplitBy split_by) {
  return split_by == SplitBy::kIds ? "ids" : "node-numbers";
}
std::string_view Name(Strategy strategy) {
  return std::array{"exact", "partition", "push-pull"}.at(static_cast<size_t>(strategy));
}
std::string_view Name(Fetch fetch) { return fetch == Fetch::kRows ? "rows" : "sums"; }
std::string_view Name(ReadPlan plan) {
  return std::array{"auto", "passes", "packed", "sliced"}.at(static_cast<size_t>(plan));
}
std::string_view Name(Sync sync) { return sync == Sync::kAverage ? "average" : "sequential"; }
std::string_view Name(Precision precision) {
  return precision == Precision::kFp32 ? "fp32" : "bf16";
}

void CheckFanout(std::span<const int> fanout) {
  if (fanout.empty() || fanout.size() > kMaxLayers) {
    Fail(ErrorKind::kUsage, "--fanout lists {} hops, but a model has 1 to {} layers", fanout.size(),
         kMaxLayers);
  }
  for (const int size : fanout) {
    CheckFlag(size > 0 || size == kAllNeighbours, "a hop of --fanout", size, "positive or \"all\"");
  }
}

void CheckBatchSize(uint32_t batch_size) {
  CheckFlag(batch_size > 0, "--batch-size", batch_size, "positive");
}

void CheckOptions(const TrainOptions& options) {
  const ModelOptions& model = options.model;
  CheckFanout(model.fanout);
  CheckBatchSize(options.batch_size);
  CheckRange("--hidden", model.hidden, 1, kMaxFeatureColumns);
  CheckFlag(model.heads > 0, "--heads", model.heads, "positive");
  std::set<std::string_view> labels;
  for (const auto& [label, weight] : options.class_weights.by_label) {
    CheckFlag(weight >= 0 && weight <= 1e30, "one of --class-weights", weight, "from 0 to 1e30");
    if (!labels.insert(label).second)
      Fail(ErrorKind::kUsage, "--class-weights must name each label once");
  }
  if (options.class_weights.balanced && !options.class_weights.by_label.empty()) {
    Fail(ErrorKind::kUsage, "--class-weights is either balanced or a list, not both");
  }
  CheckStrategy(options);
  CheckCluster(options);
  CheckLink(options);
  CheckRows(options);
  CheckFlag(model.dropout >= 0 && model.dropout < 1, "--dropout", model.dropout,
            "at least 0 and below 1");
  CheckFlag(options.lr > 0, "--lr", options.lr, "positive");
  CheckFlag(options.weight_decay >= 0 || options.weight_decay == kAutoWeightDecay, "--weight-decay",
            options.weight_decay, "at least 0");
  CheckRunFlags(options.epochs.value_or(1), options.checkpoint_seconds, options.out, options.resume,
                options.force);
}

void CheckRunFlags(uint32_t epochs, double checkpoint_seconds, const Path& out, bool resume,
                   bool force) {
  CheckRange("--epochs", epochs, 1, kMaxEpochs);
  CheckFlag(checkpoint_seconds >= 0, "--checkpoint-seconds", checkpoint_seconds, "at least 0");
  RefuseIf(resume && (force || out.empty()),
           "--resume continues the run in --out, so it needs that and no --force");
}

TrainOptions ResolveDefaults(TrainOptions options, const Path& folder, const DatasetInfo& info) {
  const auto require = [&](bool has, std::string_view what, std::string_view remedy) {
    if (has) return;
    Fail(ErrorKind::kInput, "{}: has no {}, which this training needs; import it with {}",
         folder.string(), what, remedy);
  };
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
  if (options.weight_decay == kAutoWeightDecay)
    options.weight_decay = AutoWeightDecay(options, info);
  for (Path* path :
       {&options.init_from, &link.valid, &link.test, &link.valid_negatives, &link.test_negatives}) {
    *path = Absolute(*path);
  }
  CheckOptions(options);
  return options;
}

std::span<const Metric> MetricsFor(LabelKind labels) {
  static constexpr std::array kAll = {Metric::kAccuracy, Metric::kMicroF1, Metric::kMacroF1,
                                      Metric::kRocAuc,   Metric::kPrAuc,   Metric::kRmse,
                                      Metric::kMae};
  if (labels == LabelKind::kReal) return std::span(kAll).last(2);
  return std::span(kAll).first(5).subspan(labels == LabelKind::kClass ? 0 : 1);
}

Metric ChooseMetric(Metric wanted, LabelKind labels) {
  const std::span<const Metric> metrics = MetricsFor(labels);
  if (wanted == Metric::kAuto) return metrics.front();
  if (std::ranges::find(metrics, wanted) == metrics.end()) {
    Fail(ErrorKind::kUsage, "--metric {} does not suit {} labels; choose from {}", Name(wanted),
         Name(labels),
         fmt::join(metrics | std::views::transform([](Metric metric) { return Name(metric); }),
                   ", "));
  }
  return wanted;
}

}  // namespace sluice

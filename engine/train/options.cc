#include "engine/train/options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ranges>
#include <set>

#include "storage/base/fail.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

constexpr uint32_t kMaxEpochs = 100'000;
constexpr uint32_t kMaxStaleness = 3;

void Check(bool ok, std::string_view flag, double value, std::string_view rule) {
  if (!ok || !std::isfinite(value)) {
    Fail(ErrorKind::kUsage, "{} is {}, but must be {}", flag, value, rule);
  }
}

void CheckStrategy(const TrainOptions& options) {
  if (options.strategy != Strategy::kPartition &&
      (options.sync != Sync::kAverage || options.sync_every > 0 || options.halo_limit)) {
    Fail(ErrorKind::kUsage, "--sync, --sync-every and --halo-limit go with --strategy partition");
  }
  if (options.sync == Sync::kSequential && options.sync_every > 0) {
    Fail(ErrorKind::kUsage, "--sync-every goes with --sync average; sequential never averages");
  }
  Check(options.staleness <= kMaxStaleness, "--staleness", options.staleness, "from 0 to 3");
  if (options.staleness > 0 && options.strategy != Strategy::kPushPull) {
    Fail(ErrorKind::kUsage, "--staleness goes with --strategy push-pull");
  }
}

void CheckCluster(const TrainOptions& options) {
  const auto refuse_if = [](bool wrong, std::string_view why) {
    if (wrong) Fail(ErrorKind::kUsage, "{}", why);
  };
  const ClusterOptions& cluster = options.cluster;
  const bool features = !cluster.feature_servers.empty();
  const bool servers = features || !cluster.batch_servers.empty();
  const bool pushes = options.strategy == Strategy::kPushPull;
  const bool sums = cluster.fetch == Fetch::kSums;
  refuse_if(
      features && !cluster.batch_servers.empty(),
      "--feature-servers and --batch-servers do not combine: a batch server has the features");
  refuse_if(
      pushes && servers,
      "--strategy push-pull keeps the features on the ranks, so it takes no --feature-servers "
      "or --batch-servers");
  refuse_if(features && options.strategy == Strategy::kPartition,
            "--strategy partition does not combine with --feature-servers; use --batch-servers");
  refuse_if(!servers && (sums || !cluster.consolidate),
            "--fetch and --no-consolidation go with --feature-servers or --batch-servers");
  refuse_if(!servers && !pushes && (cluster.group > 0 || cluster.cache || !cluster.overlap),
            "--group, --cache and --no-overlap go with servers or --strategy push-pull");
  refuse_if(sums && options.model.kind == ModelKind::kGat,
            "--fetch sums does not combine with --model gat, whose attention needs the rows");
  refuse_if(sums && (cluster.cache.value_or(0) > 0 || !cluster.consolidate),
            "--cache and --no-consolidation are about rows, so they go with --fetch rows");
  refuse_if(!cluster.overlap && options.staleness > 0, "--no-overlap goes with --staleness 0");
  refuse_if(cluster.estimate_ranks > 0 && !options.dry_run,
            "--ranks goes with --dry-run; start the ranks with mpirun or srun");
  Check(cluster.estimate_ranks <= std::min(kMaxShards, options.batch_size), "--ranks",
        cluster.estimate_ranks, fmt::format("at most {} and --batch-size", kMaxShards));
}

}  // namespace

std::string_view Name(ModelKind kind) {
  return std::array{"sage", "gcn", "gat", "gin", "sgc", "none"}.at(static_cast<size_t>(kind));
}
std::string_view Name(Metric metric) {
  return std::array{"auto", "accuracy", "micro-f1", "macro-f1", "roc-auc", "rmse"}.at(
      static_cast<size_t>(metric));
}
std::string_view Name(Strategy strategy) {
  return std::array{"exact", "partition", "push-pull"}.at(static_cast<size_t>(strategy));
}
std::string_view Name(Fetch fetch) { return fetch == Fetch::kRows ? "rows" : "sums"; }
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
    Check(size > 0 || size == kAllNeighbours, "a hop of --fanout", size, "positive or \"all\"");
  }
}

void CheckBatchSize(uint32_t batch_size) {
  Check(batch_size > 0, "--batch-size", batch_size, "positive");
}

void CheckOptions(const TrainOptions& options) {
  const ModelOptions& model = options.model;
  CheckFanout(model.fanout);
  CheckBatchSize(options.batch_size);
  Check(model.hidden > 0 && model.hidden <= kMaxFeatureColumns, "--hidden", model.hidden,
        fmt::format("from 1 to {}", kMaxFeatureColumns));
  Check(model.heads > 0, "--heads", model.heads, "positive");
  std::set<std::string_view> labels;
  for (const auto& [label, weight] : options.class_weights.by_label) {
    Check(weight >= 0 && weight <= 1e30, "one of --class-weights", weight, "from 0 to 1e30");
    if (!labels.insert(label).second)
      Fail(ErrorKind::kUsage, "--class-weights must name each label once");
  }
  if (options.class_weights.balanced && !options.class_weights.by_label.empty()) {
    Fail(ErrorKind::kUsage, "--class-weights is either balanced or a list, not both");
  }
  CheckStrategy(options);
  CheckCluster(options);
  Check(model.dropout >= 0 && model.dropout < 1, "--dropout", model.dropout,
        "at least 0 and below 1");
  Check(options.epochs > 0 && options.epochs <= kMaxEpochs, "--epochs", options.epochs,
        fmt::format("from 1 to {}", kMaxEpochs));
  Check(options.lr > 0, "--lr", options.lr, "positive");
  Check(options.weight_decay >= 0, "--weight-decay", options.weight_decay, "at least 0");
  Check(options.checkpoint_seconds >= 0, "--checkpoint-seconds", options.checkpoint_seconds,
        "at least 0");
  if (options.resume && (options.force || options.out.empty())) {
    Fail(ErrorKind::kUsage, "--resume continues the run in --out, so it needs that and no --force");
  }
}

std::span<const Metric> MetricsFor(LabelKind labels) {
  static constexpr std::array kAll = {Metric::kAccuracy, Metric::kMicroF1, Metric::kMacroF1,
                                      Metric::kRocAuc, Metric::kRmse};
  if (labels == LabelKind::kReal) return std::span(kAll).last(1);
  return std::span(kAll).first(4).subspan(labels == LabelKind::kClass ? 0 : 1);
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

#include "engine/run/run_state.h"

#include <cmath>

#include "engine/run/model_advice.h"

namespace sluice {

Model RunConfig::MakeModel() const {
  if (!links()) return {options.model, feature_dim, classes, weighted, {learned_dim()}};
  const uint32_t dim = bare() ? options.learned.dim : options.model.hidden;
  return {options.model,
          feature_dim,
          dim,
          weighted,
          {learned_dim(), bare(), LinkShape{options.link.decoder, dim, relations, undirected},
           /*bounded=*/options.link.split_by == SplitBy::kIds}};
}

TableShape RunConfig::table_shape() const {
  return {.rows = nodes,
          .dim = options.learned.dim,
          .optimiser = options.learned.optimiser,
          .random_rows = nodes,
          .bound = 1 / std::sqrt(static_cast<float>(options.learned.dim)),
          .key = RunKeys(options.seed).Table().bits()};
}

Metric RunConfig::metric() const {
  if (!links())
    return ChooseMetric(options.metric == Metric::kAuto ? auto_metric : options.metric, label_kind);
  return options.metric == Metric::kAuto ? Metric::kMrr : options.metric;
}

std::string RunConfig::metric_name() const {
  return metric() == Metric::kHits ? fmt::format("hits@{}", options.link.hits)
                                   : std::string(Name(metric()));
}

TrainReport ReportOf(const RunConfig& config, const RunProgress& progress,
                     std::string weights_digest) {
  TrainReport report{
      .epochs = progress.epochs,
      .metric = config.metric_name(),
      .best_epoch = progress.best_epoch,
      .test = ScoreOf(progress.test, config.metric_name()),
      .test_scores = progress.test,
      .weights_digest = progress.table_digest.empty()
                            ? std::move(weights_digest)
                            : HexDigest(Hash(BytesOf(weights_digest + progress.table_digest))),
      .trivial = progress.trivial,
      .breakdown = progress.breakdown,
      .rare_class = progress.rare_class,
      .valid_left_out = progress.left_out[0],
      .test_left_out = progress.left_out[1]};
  if (progress.finished) report.advice = ModelAdvice(config, report, progress.stalled);
  return report;
}

}  // namespace sluice

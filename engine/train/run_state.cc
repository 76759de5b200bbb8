#include "engine/train/run_state.h"

#include <cmath>

namespace sluice {

Model RunConfig::MakeModel() const {
  if (!links()) return {options.model, feature_dim, classes, weighted, {learned_dim()}};
  const uint32_t dim = bare() ? options.learned.dim : options.model.hidden;
  return {options.model,
          feature_dim,
          dim,
          weighted,
          {learned_dim(), bare(), LinkShape{options.link.decoder, dim, relations, undirected}}};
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
  if (!links()) return ChooseMetric(options.metric, label_kind);
  return options.metric == Metric::kAuto ? Metric::kMrr : options.metric;
}

std::string RunConfig::metric_name() const {
  return metric() == Metric::kHits ? fmt::format("hits@{}", options.link.hits)
                                   : std::string(Name(metric()));
}

}  // namespace sluice

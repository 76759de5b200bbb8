#include "engine/run/metrics.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "storage/base/fail.h"

namespace sluice {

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
         Name(labels), fmt::join(metrics | std::views::transform(Name<Metric>), ", "));
  }
  return wanted;
}

}  // namespace sluice

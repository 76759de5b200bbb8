// Which metrics suit which labels.
#pragma once

#include <span>

#include "sluice/train.h"

namespace sluice {

// The metrics that suit `labels`. Metric::kAuto stands for the first, unless a class is rare.
std::span<const Metric> MetricsFor(LabelKind labels);
// The metric that `wanted` stands for, which is never kAuto. Throws kUsage if it does not suit
// `labels`.
Metric ChooseMetric(Metric wanted, LabelKind labels);

inline bool LessIsBetter(Metric metric) {
  return metric == Metric::kRmse || metric == Metric::kMae;
}

}  // namespace sluice

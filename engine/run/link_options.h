// The options of `train` that are for links.
#pragma once

#include "engine/run/options.h"
#include "storage/dataset/graph.h"

namespace sluice {

inline constexpr uint32_t kMaxTop = 100'000;  // The longest list of a node's best destinations.

void AddLinkRows(OptionTable& table, TrainOptions& options);

// These two throw kUsage, naming the flags, if options disagree.
void CheckLink(const TrainOptions& options);
void CheckLightGcn(const TrainOptions& options);
void CheckHistory(const TrainOptions& options);

// Whether the metric scores a list for each source, and not a rank for each link.
inline bool GoesBySource(Metric metric) {
  return metric == Metric::kRecall || metric == Metric::kNdcg;
}

}  // namespace sluice

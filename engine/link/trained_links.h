// The links that a run has trained on, with those of every run that it started from. A run keeps
// them, so that a warm start is not scored on them, even when those runs and their data are gone.
#pragma once

#include <memory>
#include <optional>

#include "engine/link/fingerprints.h"
#include "sluice/train.h"

namespace sluice {

struct TrainedLinks {
  // The working memory of Collect for a run that starts afresh, and for one with a parent.
  static constexpr uint64_t kFootprint = Fingerprints::kFootprint + kScanEdgesBytes;
  static constexpr uint64_t kWarmFootprint = MiB(20);

  // For a new run on `dataset` that trains on `links`, if it has any, and starts from `parent`, if
  // that is not empty. A parent that has kept no links has them worked out from its data set.
  static TrainedLinks Collect(const Resources& resources, const Graph& dataset,
                              const LinkSource& links, const Path& parent);

  // Nothing if `run` has kept none.
  static std::optional<TrainedLinks> Read(const Resources& resources, const Path& run);

  // Into a run's folder that is not yet published.
  void Save(const Resources& resources, const Path& run) const;

  std::unique_ptr<BlockFile> set;  // Of Fingerprints. Null if there are none.
  Path unknown;                    // If not empty, a run whose links `set` lacks.
};

// Whether such a run learns which nodes are linked: as its task, or in vectors that edges mix.
inline bool TrainsOnEdges(const TrainOptions& options) {
  return options.task == Task::kLink ||
         (options.inputs != Inputs::kFeatures && options.model.kind != ModelKind::kNone);
}

void VerifyTrainedLinks(const Resources& resources, const Path& run, VerifyReport& report);

}  // namespace sluice

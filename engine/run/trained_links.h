// The links that a run has trained on, with those of every run that it started from. A run keeps
// them, so that a warm start is not scored on them, even when those runs and their data are gone.
#pragma once

#include <memory>
#include <optional>

#include "sluice/train.h"
#include "storage/format/block_file.h"

namespace sluice {

struct TrainedLinks {
  static bool KeptBy(FileSystem& fs, const Path& run);
  // The links that `run` has kept, if it has kept any.
  static std::optional<TrainedLinks> Read(const Resources& resources, const Path& run);

  // Writes the links into a run's folder that is not yet published.
  void Save(const Resources& resources, const Path& run) const;

  std::unique_ptr<BlockFile> set;  // The links' fingerprints, ascending. Null if there are none.
  Path unknown;                    // If not empty, a run whose links `set` lacks.
};

// Whether such a run learns which nodes are linked: as its task, or in vectors that edges mix.
inline bool TrainsOnEdges(const TrainOptions& options) {
  return options.task == Task::kLink ||
         (options.inputs != Inputs::kFeatures && options.model.kind != ModelKind::kNone);
}

void VerifyTrainedLinks(const Resources& resources, const Path& run, VerifyReport& report);

}  // namespace sluice

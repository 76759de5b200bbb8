// What a later job reads of a run, whether `train` or `embed` made it.
#pragma once

#include <optional>
#include <string>

#include "engine/table/vectors.h"
#include "sluice/train.h"

namespace sluice {

// The files whose notes hold a run's results: the best weights of `train`, and the checkpoint of
// `embed`.
inline constexpr std::string_view kModelName = "model.safetensors";
inline constexpr SealedFormat kModelFormat{.name = "sluice-model", .version = 1};
inline constexpr std::string_view kEmbedCheckpointName = "checkpoint.json";
inline constexpr SealedFormat kEmbedCheckpointFormat{.name = "sluice-embed-checkpoint",
                                                     .version = 1};

// What goes with the best epoch of `train`, or with the last time that `embed` finished.
struct RunResults {
  // Adds the members to a file's note, or reads them from one.
  void AddTo(Json& note) const;
  void LoadFrom(const Json& note);

  bool finished = false;
  RunVectors vectors;
  std::optional<RareClass> rare_class;
  std::optional<FileRecord> trained_nodes;  // See trained_nodes.h.
};

// The results of the run in `folder`. They are empty until an epoch of `train` has ended.
RunResults ReadRunResults(FileSystem& fs, const Path& folder);

// What a run was made from.
struct RunOrigin {
  bool labelled() const { return training && training->task == Task::kNode; }

  Path dataset;
  std::string dataset_digest;
  Path parent;                           // The run's --init-from, or empty.
  int version = 0;                       // The version of the run's format.
  std::optional<TrainOptions> training;  // Unset for a run of `embed`.
};

RunOrigin ReadRunOrigin(FileSystem& fs, const Path& folder);

}  // namespace sluice

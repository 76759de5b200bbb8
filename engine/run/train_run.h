// The files that only a run of `train` has: its checkpoint, best weights and schema.
#pragma once

#include <string_view>

#include "engine/run/history.h"
#include "engine/run/run_state.h"
#include "storage/dataset/schema.h"

namespace sluice {

// The folder in a run that holds the files of PartOptimisers.
inline constexpr std::string_view kOptimisersName = "optimisers";

// All the tensors of a checkpoint.
std::vector<TensorGroup> GroupsOf(const Checkpoint& checkpoint);

// The feature columns, scaling and label names of the data set that a run was trained on.
HeldSchema ReadRunSchema(const Resources& resources, const Path& folder);
// Writes the text of a schema, unless it is empty, into a run's folder that is not yet published.
void SaveRunSchema(FileSystem& fs, const Path& folder, std::string_view text);
// Fills `weights` with the best so far, and returns whether training has finished.
bool ReadModel(FileSystem& fs, const Path& folder, const Parameters& weights);

RunInfo ReadRunInfo(FileSystem& fs, const Path& folder);
VerifyReport VerifyRun(const Resources& resources, const Path& folder);

// Writes a run of `train`. After a failure or a kill at any point, the folder resumes from its last
// complete checkpoint.
class RunWriter {
 public:
  // Publishes a new run whose first checkpoint is `checkpoint`.
  // `add_files` may write more in the folder before that.
  static RunWriter Create(FileSystem& fs, const Graph& dataset, const RunConfig& config,
                          const Checkpoint& checkpoint,
                          const std::function<void(const Path&)>& add_files = {});
  // Reads the run's checkpoint into `checkpoint`. Throws kUsage if `config` would change the
  // result.
  static RunWriter Resume(FileSystem& fs, const RunConfig& config, Checkpoint& checkpoint,
                          const std::function<void()>& before_writing = {});

  // Replaces the checkpoint, then brings the model and the metrics log up to date with it.
  void Save(const Checkpoint& checkpoint);

 private:
  explicit RunWriter(RunFolder folder) : folder_(std::move(folder)) {}

  void SaveCheckpoint(const Checkpoint& checkpoint);
  void SaveDerived(const Checkpoint& checkpoint);

  RunFolder folder_;
  HistoryMark history_;
  uint32_t saved_best_epoch_ = 0;  // The epoch whose weights the model's file has.
};

}  // namespace sluice

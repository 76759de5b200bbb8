// The files of a run. docs/format.md gives the bytes.
#pragma once

#include <memory>
#include <string_view>

#include "engine/run/history.h"
#include "engine/run/run_state.h"
#include "sluice/dataset.h"
#include "storage/dataset/schema.h"
#include "storage/io/file_system.h"
#include "storage/resources.h"

namespace sluice {

inline constexpr std::string_view kRunConfigName = "run.json";
inline constexpr std::string_view kMetricsName = "metrics.jsonl";
inline constexpr SealedFormat kRunFormat{.name = "sluice-run", .version = 2};

// The history of epochs, and its copies as JSON while it is read or reported.
inline constexpr uint64_t kHistoryBytesPerEpoch = KiB(2);

// The feature columns, scaling and label names of the data set that a run was trained on.
struct RunSchema {
  Reservation memory;
  Schema schema;
  uint64_t bytes = 0;  // On disk.
};

// Holds the files of PartOptimisers.
inline constexpr std::string_view kOptimisersName = "optimisers";

// All the tensors of a checkpoint.
std::vector<TensorGroup> GroupsOf(const Checkpoint& checkpoint);

bool IsRunFolder(FileSystem& fs, const Path& folder);

bool IsEmbedRun(FileSystem& fs, const Path& folder);

// Throws unless a job may write to `out`. Returns whether there is a run to resume.
bool CheckOut(FileSystem& fs, const Path& out, bool resume, bool force);

RunConfig ReadRunConfig(FileSystem& fs, const Path& folder);
RunSchema ReadRunSchema(const Resources& resources, const Path& folder);
RunInfo ReadRunInfo(FileSystem& fs, const Path& folder);
// Fills `weights` with the best so far, and returns whether training has finished.
bool ReadModel(FileSystem& fs, const Path& folder, const Parameters& weights);
// Those that go with these weights. None before an epoch has ended.
RunVectors ReadModelVectors(FileSystem& fs, const Path& folder);
// These are from the saved model's note. A run with no model has neither.
std::optional<RareClass> ReadRareClass(FileSystem& fs, const Path& folder);
std::optional<FileRecord> ReadTrainedNodesRecord(FileSystem& fs, const Path& folder);

// What a run of `train` or of `embed` was made from.
struct RunOrigin {
  bool labelled = false;  // It trained on the labels of nodes.
  Path dataset;
  std::string dataset_digest;
  Path parent;      // Its --init-from, or empty.
  int version = 0;  // Of its format.
};
RunOrigin ReadRunOrigin(FileSystem& fs, const Path& folder);

VerifyReport VerifyRun(const Resources& resources, const Path& folder);

// The one writer of a run folder, which stays locked while this lives. After a failure or a kill
// at any point, the folder resumes from its last complete checkpoint.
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
  RunWriter(FileSystem& fs, Path folder, std::unique_ptr<FolderLock> lock);

  void SaveCheckpoint(const Checkpoint& checkpoint);
  void SaveDerived(const Checkpoint& checkpoint);

  FileSystem* fs_;
  Path folder_;
  std::unique_ptr<FolderLock> lock_;
  std::unique_ptr<File> metrics_;
  HistoryMark history_;
  uint64_t metrics_bytes_ = 0;
  size_t logged_epochs_ = 0;
  uint32_t saved_best_epoch_ = 0;
};

}  // namespace sluice

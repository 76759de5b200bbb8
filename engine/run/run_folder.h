// What the folders of `train` and `embed` share: run.json, the lock and the log of metrics.
// docs/format.md gives the bytes.
//
// A Config is what a job keeps in run.json. It has `options`, `dataset` and `dataset_digest`; its
// job's name in kCommand; a ToJson; and Load(path, json), which sets what ToJson has saved.
#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "storage/format/option_table.h"
#include "storage/format/publish.h"

namespace sluice {

inline constexpr std::string_view kRunConfigName = "run.json";
inline constexpr std::string_view kMetricsName = "metrics.jsonl";
inline constexpr SealedFormat kRunFormat{.name = "sluice-run", .version = 2};

// The memory for one epoch's figures, and for their copies as JSON while they are read or reported.
inline constexpr uint64_t kHistoryBytesPerEpoch = KiB(2);

bool IsRunFolder(FileSystem& fs, const Path& folder);
bool IsEmbedRun(FileSystem& fs, const Path& folder);

// The members of run.json. Throws unless `folder` is a run of `command`, "train" or "embed".
Json ReadRunJson(FileSystem& fs, const Path& folder, std::string_view command);

// The members that every run.json has.
template <typename Config>
Json SharedConfigJson(Config config) {
  const OptionTable table = OptionTableOf(config.options);
  Json json = {{"dataset", {{"path", config.dataset.string()}, {"digest", config.dataset_digest}}},
               {"nodes", config.nodes},
               {"recipe", table.Save(Effect::kAnswer)}};
  json.update(table.Save(Effect::kStop));
  return json;
}

template <typename Config>
void LoadSharedConfig(const Path& path, const Json& json, Config& config) {
  config.dataset = json.at("dataset").at("path").get<std::string>();
  json.at("dataset").at("digest").get_to(config.dataset_digest);
  json.at("nodes").get_to(config.nodes);
  const OptionTable table = OptionTableOf(config.options);
  table.Load(Effect::kAnswer, path, json.at("recipe"));
  table.Load(Effect::kStop, path, json);
}

template <typename Config>
Config ReadConfig(FileSystem& fs, const Path& folder) {
  const Path path = folder / kRunConfigName;
  Config config;
  ParseMembers(path, [&] { config.Load(path, ReadRunJson(fs, folder, Config::kCommand)); });
  config.options.out = folder;
  return config;
}

// The lines of metrics.jsonl for the epochs from `first`, which counts from 0.
template <typename Epoch>
std::string MetricsLines(const std::vector<Epoch>& epochs, size_t first = 0) {
  std::string lines;
  for (size_t i = first; i < epochs.size(); ++i) lines += MetricsOf(epochs[i], i).dump() + "\n";
  return lines;
}

// Throws kUsage, naming the flag, if the data or the recipe of `wanted` is not that of `saved`.
// Both are a Config as JSON.
void CheckSameRun(const Path& run, const Json& saved, const Json& wanted);
// Throws kUsage if a run that has begun `begun` epochs is asked for fewer.
void CheckEpochsLeft(const Path& run, size_t begun, uint32_t epochs);

// The one writer of a run folder, which stays locked while this lives. The job writes its own
// checkpoint, which is the record: the log of metrics is written again from it on a resume.
class RunFolder {
 public:
  // Publishes a new run at `path`, whole or not at all. write(folder) writes the job's own files,
  // its first checkpoint among them, and returns the members of run.json.
  static RunFolder Create(FileSystem& fs, const Path& path, bool force,
                          const std::function<Json(const Path&)>& write);

  // Locks the run in the `out` of `config`, and changes nothing in it. Throws as CheckSameRun does.
  template <typename Config>
  static RunFolder Resume(FileSystem& fs, const Config& config) {
    const Path& path = config.options.out;
    RunFolder run(fs, path, LockFolder(fs, path));
    CheckSameRun(path, ToJson(ReadConfig<Config>(fs, path)), ToJson(config));
    return run;
  }

  // After Resume, once the checkpoint no longer says that the run has finished: saves `config`,
  // whose epochs may be new, and empties the log.
  void Reopen(const Json& config);

  // Appends those of `epochs` that the log lacks. With `sync`, the log is then durable.
  template <typename Epoch>
  void LogMetrics(const std::vector<Epoch>& epochs, bool sync) {
    Append(MetricsLines(epochs, logged_epochs_), sync);
    logged_epochs_ = epochs.size();
  }

  FileSystem& fs() const { return *fs_; }
  const Path& path() const { return path_; }

 private:
  RunFolder(FileSystem& fs, Path path, std::unique_ptr<FolderLock> lock)
      : fs_(&fs), path_(std::move(path)), lock_(std::move(lock)) {}

  void Append(std::string_view lines, bool sync);

  FileSystem* fs_;
  Path path_;
  std::unique_ptr<FolderLock> lock_;
  std::unique_ptr<File> metrics_;  // The log of metrics. Null between Resume and Reopen.
  uint64_t metrics_bytes_ = 0;
  size_t logged_epochs_ = 0;
};

}  // namespace sluice

#include "engine/run/run_folder.h"

#include <algorithm>

namespace sluice {
namespace {

void WriteConfig(FileSystem& fs, const Path& folder, const Json& config) {
  PublishFile(fs, folder / kRunConfigName, BytesOf(Seal(kRunFormat, config)));
}

}  // namespace

bool IsRunFolder(FileSystem& fs, const Path& folder) {
  return fs.KindOf(folder / kRunConfigName) != PathKind::kMissing;
}

bool IsEmbedRun(FileSystem& fs, const Path& folder) {
  return IsRunFolder(fs, folder) &&
         ReadSealed(fs, folder / kRunConfigName, kRunFormat)["task"] == "embed";
}

Json ReadRunJson(FileSystem& fs, const Path& folder, std::string_view command) {
  if (!IsRunFolder(fs, folder)) {
    Fail(ErrorKind::kInput, "{}: {}; make one with `sluice train` or `embed`", folder.string(),
         fs.KindOf(folder) == PathKind::kMissing ? "there is no such run"
                                                 : "has no run.json, so it is not a run");
  }
  Json json = ReadSealed(fs, folder / kRunConfigName, kRunFormat);
  const std::string_view made_by = json["task"] == "embed" ? "embed" : "train";
  if (made_by != command) {
    Fail(ErrorKind::kUsage, "{}: is a run of `sluice {}`, not `sluice {}`", folder.string(),
         made_by, command);
  }
  return json;
}

void CheckSameRun(const Path& run, const Json& saved, const Json& wanted) {
  const Json& dataset = wanted.at("dataset");
  if (saved.at("dataset").at("digest") != dataset.at("digest")) {
    Fail(ErrorKind::kUsage, "{}: was trained on other data than {} holds; start a new run",
         run.string(), dataset.at("path").get<std::string>());
  }
  const Json& now = wanted.at("recipe");
  for (const auto& [key, value] : saved.at("recipe").items()) {
    if (value == now.at(key)) continue;
    std::string flag = key;
    std::ranges::replace(flag, '_', '-');
    Fail(ErrorKind::kUsage,
         "{}: was started with --{} {}, not {}; drop the flag, or start a new run", run.string(),
         flag, value.dump(), now.at(key).dump());
  }
  if (saved.at("dataset").value("links_digest", "") != dataset.value("links_digest", "")) {
    Fail(
        ErrorKind::kUsage,
        "{}: was started with other held-out links or negatives; give the same, or start a new run",
        run.string());
  }
}

void CheckEpochsLeft(const Path& run, size_t begun, uint32_t epochs) {
  if (epochs >= begun) return;
  Fail(ErrorKind::kUsage, "{}: has reached epoch {}, so --epochs cannot be {}", run.string(), begun,
       epochs);
}

RunFolder RunFolder::Create(FileSystem& fs, const Path& path, bool force,
                            const std::function<Json(const Path&)>& write) {
  StagedFolder folder(fs, path, FolderKind::kRun, force);
  WriteConfig(fs, folder.staged(), write(folder.staged()));
  RunFolder run(fs, path, folder.Commit());
  run.metrics_ = fs.Create(path / kMetricsName, Access::kBuffered);
  return run;
}

void RunFolder::Reopen(const Json& config) {
  WriteConfig(*fs_, path_, config);
  metrics_ = fs_->Create(path_ / kMetricsName, Access::kBuffered);
}

void RunFolder::Append(std::string_view lines, bool sync) {
  metrics_->WriteAt(metrics_bytes_, BytesOf(lines));
  metrics_bytes_ += lines.size();
  if (sync) metrics_->Sync();
}

}  // namespace sluice

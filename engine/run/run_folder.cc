#include "engine/run/run_folder.h"

#include <array>
#include <utility>

#include "engine/link/trained_links.h"
#include "engine/run/part_optimisers.h"
#include "engine/run/run_json.h"
#include "engine/run/tensor_file.h"
#include "engine/run/trained_nodes.h"
#include "storage/format/publish.h"

namespace sluice {
namespace {

constexpr std::string_view kCheckpointName = "checkpoint.safetensors";
constexpr std::string_view kModelName = "model.safetensors";
constexpr std::string_view kSchemaName = "schema.json";

constexpr SealedFormat kCheckpointFormat{.name = "sluice-checkpoint", .version = 1};
constexpr SealedFormat kModelFormat{.name = "sluice-model", .version = 1};

void WriteConfig(FileSystem& fs, const Path& folder, const RunConfig& config) {
  Json json = ToJson(config);
  if (fs.KindOf(folder / kSchemaName) != PathKind::kMissing) json["schema"] = kSchemaName;
  PublishFile(fs, folder / kRunConfigName, BytesOf(Seal(kRunFormat, json)));
}

void CopySchema(FileSystem& fs, const Graph& dataset, const Path& folder) {
  const std::string text = ReadSchemaText(fs, dataset);
  if (!text.empty()) PublishFile(fs, folder / kSchemaName, BytesOf(text));
}

void WriteCheckpoint(FileSystem& fs, const Path& folder, const Checkpoint& checkpoint,
                     const HistoryMark& history) {
  Json note = ToJson(checkpoint.progress, history.epochs);
  history.AddTo(note);
  note["steps"] = checkpoint.optimiser.steps;
  note["weights_digest"] = checkpoint.weights.Digest();
  WriteTensorFile(fs, folder / kCheckpointName, kCheckpointFormat, std::move(note),
                  GroupsOf(checkpoint));
}

HistoryMark MarkIn(const Path& folder, const Json& note) {
  return ParseMembers(folder / kCheckpointName, [&] { return HistoryMark::Of(note); });
}

// From a checkpoint's note, with the epochs that it has left to the history.
RunProgress ReadProgress(FileSystem& fs, const Path& folder, const Json& note) {
  RunProgress progress = ParseRunProgress(folder / kCheckpointName, note);
  const std::vector<EpochReport> earlier = ReadHistory(fs, folder, MarkIn(folder, note));
  progress.epochs.insert(progress.epochs.begin(), earlier.begin(), earlier.end());
  return progress;
}

HistoryMark ReadCheckpoint(FileSystem& fs, const Path& folder, Checkpoint& checkpoint) {
  const Path path = folder / kCheckpointName;
  const Json note = ReadTensorFile(fs, path, kCheckpointFormat, GroupsOf(checkpoint));
  checkpoint.progress = ReadProgress(fs, folder, note);
  ParseMembers(path, [&] { note.at("steps").get_to(checkpoint.optimiser.steps); });
  return MarkIn(folder, note);
}

std::string MetricsLines(const RunProgress& progress, size_t first_epoch) {
  std::string lines;
  for (size_t i = first_epoch; i < progress.epochs.size(); ++i) {
    const EpochReport& epoch = progress.epochs[i];
    lines += ToJson(EpochReport{epoch.seconds, epoch.loss, epoch.valid}, i).dump() + "\n";
  }
  return lines;
}

// Returns parse(note), for the model's note or, if there is no model yet, an empty one.
template <typename Parse>
auto FromModelNote(FileSystem& fs, const Path& folder, const Parse& parse) {
  const Path path = folder / kModelName;
  const Json note = fs.KindOf(path) == PathKind::kMissing
                        ? Json::object()
                        : ReadTensorFile(fs, path, kModelFormat, {});
  return ParseMembers(path, [&] { return parse(note); });
}

}  // namespace

// Doubles come first, which keeps them aligned.
std::vector<TensorGroup> GroupsOf(const Checkpoint& checkpoint) {
  if (checkpoint.averager) {
    std::vector<TensorGroup> groups = checkpoint.averager->Groups(checkpoint.weights);
    groups.insert(groups.end(), {{"", checkpoint.weights}, {"best.", checkpoint.best}});
    return groups;
  }
  return {{"", checkpoint.weights},
          {kFirstMomentPrefix, checkpoint.optimiser.first_moment},
          {kSecondMomentPrefix, checkpoint.optimiser.second_moment},
          {"best.", checkpoint.best}};
}

bool IsRunFolder(FileSystem& fs, const Path& folder) {
  return fs.KindOf(folder / kRunConfigName) != PathKind::kMissing;
}

bool IsEmbedRun(FileSystem& fs, const Path& folder) {
  return IsRunFolder(fs, folder) &&
         ReadSealed(fs, folder / kRunConfigName, kRunFormat).value("task", "") == "embed";
}

bool CheckOut(FileSystem& fs, const Path& out, bool resume, bool force) {
  if (out.empty()) return false;
  const bool exists = IsRunFolder(fs, out);
  if (exists && !resume && !force) {
    Fail(ErrorKind::kUsage,
         "{}: holds a run; pass --resume to continue it or --force to replace it", out.string());
  }
  if (!exists) CheckFolderIsFree(fs, out, FolderKind::kRun, force);
  return exists && resume;
}

RunConfig ReadRunConfig(FileSystem& fs, const Path& folder) {
  if (IsEmbedRun(fs, folder))
    Fail(ErrorKind::kUsage, "{}: is a run of `sluice embed`, not `sluice train`", folder.string());
  if (!IsRunFolder(fs, folder)) {
    Fail(ErrorKind::kInput, "{}: {}; make one with `sluice train` or `embed`", folder.string(),
         fs.KindOf(folder) == PathKind::kMissing ? "there is no such run"
                                                 : "has no run.json, so it is not a run");
  }
  const Path path = folder / kRunConfigName;
  RunConfig config = ParseRunConfig(path, ReadSealed(fs, path, kRunFormat));
  config.options.out = folder;
  return config;
}

RunSchema ReadRunSchema(const Resources& resources, const Path& folder) {
  if (!ReadSealed(resources.fs, folder / kRunConfigName, kRunFormat).contains("schema")) return {};
  const std::string text = ReadFile(resources.fs, folder / kSchemaName, kMaxSchemaBytes);
  if (text.empty())
    Fail(ErrorKind::kDamaged, "{}: is empty; restore it from a copy",
         (folder / kSchemaName).string());
  return {.memory = ReserveForSchema(resources.memory, text),
          .schema = ParseSchema(text, folder / kSchemaName),
          .bytes = text.size()};
}

RunInfo ReadRunInfo(FileSystem& fs, const Path& folder) {
  const RunConfig config = ReadRunConfig(fs, folder);
  const Path path = folder / kCheckpointName;
  const Json note = ReadTensorFile(fs, path, kCheckpointFormat, {});
  const RunProgress progress = ReadProgress(fs, folder, note);
  return ParseMembers(path, [&] {
    return RunInfo{
        .options = config.options,
        .dataset = config.dataset,
        .feature_dim = config.feature_dim,
        .classes = config.classes,
        .label_kind = config.label_kind,
        .parameters = config.MakeModel().tensors().floats() + (config.nodes * config.learned_dim()),
        .steps = note.at("steps").get<uint64_t>(),
        .finished = progress.finished,
        .report = ReportOf(config, progress, note.at("weights_digest").get<std::string>())};
  });
}

bool ReadModel(FileSystem& fs, const Path& folder, const Parameters& weights) {
  const Path path = folder / kModelName;
  if (fs.KindOf(path) == PathKind::kMissing) {
    Fail(ErrorKind::kInput, "{}: is missing; `sluice train --resume` writes it once an epoch ends",
         path.string());
  }
  const Json note = ReadTensorFile(fs, path, kModelFormat, std::array{TensorGroup("", weights)});
  return ParseMembers(path, [&] { return note.at("finished").get<bool>(); });
}

RunVectors ReadModelVectors(FileSystem& fs, const Path& folder) {
  return FromModelNote(fs, folder, [](const Json& note) {
    return ParseRunVectors(note.value("vectors", Json::object()));
  });
}

std::optional<RareClass> ReadRareClass(FileSystem& fs, const Path& folder) {
  return FromModelNote(fs, folder, ParseRareClass);
}

std::optional<FileRecord> ReadTrainedNodesRecord(FileSystem& fs, const Path& folder) {
  return FromModelNote(fs, folder, ParseTrainedNodes);
}

RunOrigin ReadRunOrigin(FileSystem& fs, const Path& folder) {
  const Path path = folder / kRunConfigName;
  const Json json = ReadSealed(fs, path, kRunFormat);
  return ParseMembers(path, [&] {
    return RunOrigin{json.value("task", "node") == "node",
                     json.at("dataset").at("path").get<std::string>(),
                     json.at("dataset").at("digest"), json.at("recipe").value("init_from", ""),
                     json.at("version")};
  });
}

VerifyReport VerifyRun(const Resources& resources, const Path& folder) {
  FileSystem& fs = resources.fs;
  const RunConfig config = ReadRunConfig(fs, folder);
  const TensorList tensors = config.MakeModel().tensors();
  resources.memory.Require(
      Checkpoint::Footprint(config, tensors) + (config.averages() ? 2 * tensors.Footprint() : 0),
      "the checkpoint");
  Checkpoint checkpoint(resources.memory, config, tensors);
  const HistoryMark history = ReadCheckpoint(fs, folder, checkpoint);
  // The other files follow the checkpoint, so a run that was killed may lack them or their end.
  const bool finished = checkpoint.progress.finished;
  const auto expected = [&](std::string_view name) {
    return finished || fs.KindOf(folder / name) != PathKind::kMissing;
  };
  if (expected(kModelName)) ReadModel(fs, folder, checkpoint.best);
  if (expected(kMetricsName)) {
    const std::string whole = MetricsLines(checkpoint.progress, 0);
    const std::string found = ReadFile(fs, folder / kMetricsName, whole.size());
    if (finished ? found != whole : !whole.starts_with(found)) {
      Fail(ErrorKind::kDamaged, "{}: does not match the checkpoint; `--resume` writes it again",
           (folder / kMetricsName).string());
    }
  }
  VerifyReport report{.bytes = ReadRunSchema(resources, folder).bytes};
  if (report.bytes > 0) ++report.files;
  if (history.epochs > 0) ++report.files;
  report.bytes += history.bytes;
  if (const std::optional<FileRecord>& record = checkpoint.progress.trained_nodes)
    VerifyTrainedNodes(resources, folder, *record, report);
  if (config.averages()) VerifyPartOptimisers(resources, folder / kOptimisersName, tensors, report);
  if (config.learns()) {
    VerifySavedIdMap(resources, folder / kIdsFolder, report);
    VerifyTable(resources, folder, config.table_shape(), checkpoint.progress.table, report);
  }
  VerifyTrainedLinks(resources, folder, report);
  VerifyVectors(resources, folder, checkpoint.progress.vectors, report);
  for (const std::string_view name : {kRunConfigName, kCheckpointName, kModelName, kMetricsName}) {
    if (!expected(name)) continue;
    ++report.files;
    report.bytes += fs.Open(folder / name, Access::kBuffered)->Size();
  }
  return report;
}

RunWriter::RunWriter(FileSystem& fs, Path folder, std::unique_ptr<FolderLock> lock)
    : fs_(&fs),
      folder_(std::move(folder)),
      lock_(std::move(lock)),
      metrics_(fs.Create(folder_ / kMetricsName, Access::kBuffered)) {}

RunWriter RunWriter::Create(FileSystem& fs, const Graph& dataset, const RunConfig& config,
                            const Checkpoint& checkpoint,
                            const std::function<void(const Path&)>& add_files) {
  StagedFolder folder(fs, config.options.out, FolderKind::kRun, config.options.force);
  if (add_files) add_files(folder.staged());
  CopySchema(fs, dataset, folder.staged());
  if (config.averages()) fs.CreateFolders(folder.staged() / kOptimisersName);
  WriteConfig(fs, folder.staged(), config);
  WriteCheckpoint(fs, folder.staged(), checkpoint, {});
  return {fs, config.options.out, folder.Commit()};
}

RunWriter RunWriter::Resume(FileSystem& fs, const RunConfig& config, Checkpoint& checkpoint,
                            const std::function<void()>& before_writing) {
  const Path& folder = config.options.out;
  auto lock = LockFolder(fs, folder);
  CheckSameRun(folder, ToJson(ReadRunConfig(fs, folder)), ToJson(config));
  const HistoryMark history = ReadCheckpoint(fs, folder, checkpoint);
  RunProgress& progress = checkpoint.progress;
  CheckEpochsLeft(folder, progress.epochs.size() + (progress.partial.batches > 0 ? 1 : 0),
                  config.options.epochs.value_or(UINT32_MAX));
  progress.finished = false;
  progress.test.clear();
  progress.trivial.test_scores.clear();
  progress.breakdown = {};
  progress.table_digest.clear();
  if (before_writing) before_writing();
  WriteCheckpoint(fs, folder, checkpoint, history);
  WriteConfig(fs, folder, config);
  RunWriter writer(fs, folder, std::move(lock));
  writer.history_ = history;
  writer.SaveDerived(checkpoint);
  return writer;
}

void RunWriter::Save(const Checkpoint& checkpoint) {
  // A checkpoint says "finished" only once everything else is durable.
  if (checkpoint.progress.finished) {
    SaveDerived(checkpoint);
    metrics_->Sync();
    SaveCheckpoint(checkpoint);
  } else {
    SaveCheckpoint(checkpoint);
    SaveDerived(checkpoint);
  }
}

void RunWriter::SaveCheckpoint(const Checkpoint& checkpoint) {
  history_ = ExtendHistory(*fs_, folder_, checkpoint.progress.epochs, history_);
  WriteCheckpoint(*fs_, folder_, checkpoint, history_);
}

void RunWriter::SaveDerived(const Checkpoint& checkpoint) {
  const RunProgress& progress = checkpoint.progress;
  const std::string lines = MetricsLines(progress, logged_epochs_);
  metrics_->WriteAt(metrics_bytes_, BytesOf(lines));
  metrics_bytes_ += lines.size();
  logged_epochs_ = progress.epochs.size();
  if (progress.best_epoch != saved_best_epoch_ || progress.finished) {
    Json note = BestModelNote(progress);
    note["epoch"] = progress.best_epoch;
    WriteTensorFile(*fs_, folder_ / kModelName, kModelFormat, std::move(note),
                    std::array{TensorGroup("", checkpoint.best)});
    saved_best_epoch_ = progress.best_epoch;
    if (!progress.vectors.empty()) RemoveOtherVectors(*fs_, folder_, progress.vectors);
  }
}

}  // namespace sluice

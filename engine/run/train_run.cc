#include "engine/run/train_run.h"

#include <array>
#include <utility>

#include "engine/run/part_optimisers.h"
#include "engine/run/progress_json.h"
#include "engine/run/tensor_file.h"
#include "engine/run/typed_run.h"
#include "engine/run/verify_run.h"

namespace sluice {
namespace {

constexpr std::string_view kCheckpointName = "checkpoint.safetensors";
constexpr std::string_view kSchemaName = "schema.json";

constexpr SealedFormat kCheckpointFormat{.name = "sluice-checkpoint", .version = 1};

// The members of run.json, which say whether the run has a schema.
Json ConfigJson(FileSystem& fs, const Path& folder, const RunConfig& config) {
  Json json = StoredJson(config);
  if (fs.KindOf(folder / kSchemaName) != PathKind::kMissing) json["schema"] = kSchemaName;
  return json;
}

TensorList TensorsOfRun(FileSystem& fs, const RunConfig& config) {
  if (config.in_time()) return config.history_shape().tensors();
  if (!config.typed()) return config.MakeModel().tensors();
  return TypedTensors(config, RunEncoders::Read(fs, config.options.out).encoders);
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

// The progress in a checkpoint's note, with the epochs that it has left to the history.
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

}  // namespace

// Doubles come first, which keeps them aligned.
std::vector<TensorGroup> GroupsOf(const Checkpoint& checkpoint) {
  if (checkpoint.averager) {
    std::vector<TensorGroup> groups = checkpoint.averager->Groups(checkpoint.weights);
    groups.insert(groups.end(), {{"", checkpoint.weights}, {"best.", checkpoint.best}});
    return groups;
  }
  std::vector<TensorGroup> groups = {{"", checkpoint.weights},
                                     {kFirstMomentPrefix, checkpoint.optimiser.first_moment},
                                     {kSecondMomentPrefix, checkpoint.optimiser.second_moment},
                                     {"best.", checkpoint.best}};
  if (checkpoint.mean) groups.emplace_back("mean.", *checkpoint.mean);
  return groups;
}

HeldSchema ReadRunSchema(const Resources& resources, const Path& folder) {
  if (!ReadSealed(resources.fs, folder / kRunConfigName, kRunFormat).contains("schema")) return {};
  const std::string text = ReadFile(resources.fs, folder / kSchemaName, kMaxSchemaBytes);
  if (text.empty())
    Fail(ErrorKind::kDamaged, "{}: is empty; restore it from a copy",
         (folder / kSchemaName).string());
  return {ReserveForSchema(resources.memory, text), ParseSchema(text, folder / kSchemaName)};
}

void SaveRunSchema(FileSystem& fs, const Path& folder, std::string_view text) {
  if (!text.empty()) PublishFile(fs, folder / kSchemaName, BytesOf(text));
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
        .parameters = TensorsOfRun(fs, config).floats() + (config.nodes * config.learned_dim()),
        .steps = note.at("steps").get<uint64_t>(),
        .finished = progress.finished,
        .report = ReportOf(config, progress, note.at("weights_digest").get<std::string>()),
        .target = config.target ? std::optional(config.target->info) : std::nullopt};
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

VerifyReport VerifyRun(const Resources& resources, const Path& folder) {
  FileSystem& fs = resources.fs;
  const RunConfig config = ReadRunConfig(fs, folder);
  const TensorList tensors = TensorsOfRun(fs, config);
  resources.memory.Require(
      Checkpoint::Footprint(config, tensors) + (config.averages() ? 2 * tensors.Footprint() : 0),
      "the checkpoint");
  Checkpoint checkpoint(resources.memory, config, tensors);
  const HistoryMark history = ReadCheckpoint(fs, folder, checkpoint);
  const RunProgress& progress = checkpoint.progress;
  // The model follows the checkpoint, so a run that was killed may lack it.
  if (progress.finished || fs.KindOf(folder / kModelName) != PathKind::kMissing)
    ReadModel(fs, folder, checkpoint.best);
  ReadRunSchema(resources, folder);
  VerifyReport report{.files = history.epochs > 0 ? 1U : 0U, .bytes = history.bytes};
  if (config.averages()) VerifyPartOptimisers(resources, folder / kOptimisersName, tensors, report);
  VerifySharedFiles(
      resources, folder,
      {.results = progress,
       .metrics = MetricsLines(progress.epochs),
       .table_shape = config.learns() ? std::optional(config.table_shape()) : std::nullopt,
       .table = progress.table,
       .checked = {kCheckpointName, kModelName, kSchemaName, kEncodersName},
       .has_ids = !config.has_link_view()},
      report);
  return report;
}

RunWriter RunWriter::Create(FileSystem& fs, const Graph& dataset, const RunConfig& config,
                            const Checkpoint& checkpoint,
                            const std::function<void(const Path&)>& add_files) {
  const auto write = [&](const Path& folder) {
    if (add_files) add_files(folder);
    SaveRunSchema(fs, folder, ReadSchemaText(fs, dataset));
    if (config.averages()) fs.CreateFolders(folder / kOptimisersName);
    WriteCheckpoint(fs, folder, checkpoint, {});
    return ConfigJson(fs, folder, config);
  };
  return RunWriter(RunFolder::Create(fs, config.options.out, config.options.force, write));
}

RunWriter RunWriter::Resume(FileSystem& fs, const RunConfig& config, Checkpoint& checkpoint,
                            const std::function<void()>& before_writing) {
  const Path& folder = config.options.out;
  RunWriter writer(RunFolder::Resume(fs, config));
  writer.history_ = ReadCheckpoint(fs, folder, checkpoint);
  RunProgress& progress = checkpoint.progress;
  CheckEpochsLeft(folder, progress.epochs.size() + (progress.partial.batches > 0 ? 1 : 0),
                  config.options.epochs.value_or(UINT32_MAX));
  progress.finished = false;
  progress.test.clear();
  progress.trivial.test_scores.clear();
  progress.breakdown = {};
  progress.table_digest.clear();
  if (before_writing) before_writing();
  WriteCheckpoint(fs, folder, checkpoint, writer.history_);
  writer.folder_.Reopen(ConfigJson(fs, folder, config));
  writer.SaveDerived(checkpoint);
  return writer;
}

void RunWriter::Save(const Checkpoint& checkpoint) {
  // A checkpoint says "finished" only once everything else is durable.
  if (checkpoint.progress.finished) {
    SaveDerived(checkpoint);
    SaveCheckpoint(checkpoint);
  } else {
    SaveCheckpoint(checkpoint);
    SaveDerived(checkpoint);
  }
}

void RunWriter::SaveCheckpoint(const Checkpoint& checkpoint) {
  history_ = ExtendHistory(folder_.fs(), folder_.path(), checkpoint.progress.epochs, history_);
  WriteCheckpoint(folder_.fs(), folder_.path(), checkpoint, history_);
}

void RunWriter::SaveDerived(const Checkpoint& checkpoint) {
  const RunProgress& progress = checkpoint.progress;
  folder_.LogMetrics(progress.epochs, /*sync=*/progress.finished);
  if (progress.best_epoch != saved_best_epoch_ || progress.finished) {
    Json note = {{"epoch", progress.best_epoch}};
    progress.AddTo(note);
    WriteTensorFile(folder_.fs(), folder_.path() / kModelName, kModelFormat, std::move(note),
                    std::array{TensorGroup("", checkpoint.best)});
    saved_best_epoch_ = progress.best_epoch;
    if (!progress.vectors.empty())
      RemoveOtherVectors(folder_.fs(), folder_.path(), progress.vectors);
  }
}

}  // namespace sluice

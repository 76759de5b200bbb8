#include "engine/embed/embed_run.h"

#include "engine/run/trained_nodes.h"
#include "engine/run/verify_run.h"
#include "storage/dataset/saved_ids.h"

namespace sluice {
namespace {

void WriteProgress(FileSystem& fs, const Path& folder, const EmbedProgress& progress) {
  PublishFile(fs, folder / kEmbedCheckpointName,
              BytesOf(Seal(kEmbedCheckpointFormat, ToJson(progress))));
}

EmbedProgress ReadEmbedProgress(FileSystem& fs, const Path& folder) {
  const Path path = folder / kEmbedCheckpointName;
  return ParseEmbedProgress(path, ReadSealed(fs, path, kEmbedCheckpointFormat));
}

}  // namespace

uint64_t EmbedProgress::pairs() const {
  uint64_t total = tally.pairs;
  for (const EmbedEpoch& epoch : epochs) total += epoch.pairs;
  return total;
}

Json ToJson(const EmbedConfig& config) {
  Json json = SharedConfigJson(config);
  json["task"] = EmbedConfig::kCommand;
  return json;
}

void EmbedConfig::Load(const Path& path, const Json& json) {
  LoadSharedConfig(path, json, *this);
  CheckRows(options);
}

Json MetricsOf(const EmbedEpoch& epoch, size_t index) {
  return {{"epoch", index + 1},
          {"seconds", epoch.seconds},
          {"loss", epoch.loss},
          {"pairs", epoch.pairs}};
}

Json ToJson(const EmbedProgress& progress) {
  Json epochs = Json::array();
  for (const EmbedEpoch& epoch : progress.epochs) epochs.push_back(MetricsOf(epoch, epochs.size()));
  Json json = {{"epochs", std::move(epochs)},
               {"partial",
                {{"walks", progress.cursor.walks},
                 {"sweep_end", progress.cursor.sweep_end},
                 {"centres", progress.cursor.centres},
                 {"pairs", progress.tally.pairs},
                 {"loss_sum", progress.tally.loss},
                 {"seconds", progress.seconds}}},
               {"table", progress.table.ToJson()},
               {"warm_nodes", progress.warm_nodes}};
  progress.AddTo(json);
  return json;
}

EmbedProgress ParseEmbedProgress(const Path& path, const Json& json) {
  return ParseMembers(path, [&] {
    EmbedProgress progress;
    for (const Json& epoch : json.at("epochs")) {
      progress.epochs.push_back({epoch.at("seconds").get<double>(), epoch.at("loss").get<double>(),
                                 epoch.at("pairs").get<uint64_t>()});
    }
    const Json& partial = json.at("partial");
    partial.at("walks").get_to(progress.cursor.walks);
    partial.at("sweep_end").get_to(progress.cursor.sweep_end);
    partial.at("centres").get_to(progress.cursor.centres);
    partial.at("pairs").get_to(progress.tally.pairs);
    partial.at("loss_sum").get_to(progress.tally.loss);
    partial.at("seconds").get_to(progress.seconds);
    progress.table = TableMark::Parse(json.at("table"));
    json.at("warm_nodes").get_to(progress.warm_nodes);
    progress.LoadFrom(json);
    return progress;
  });
}

EmbedReport ReportOf(const EmbedProgress& progress) {
  const auto found = progress.vectors.find(kOutputVectors);
  return {.epochs = progress.epochs,
          .weights_digest = found == progress.vectors.end() ? "" : found->second.record.digest};
}

RunInfo ReadEmbedInfo(FileSystem& fs, const Path& folder) {
  const EmbedConfig config = ReadConfig<EmbedConfig>(fs, folder);
  const EmbedProgress progress = ReadEmbedProgress(fs, folder);
  return {.dataset = config.dataset,
          .parameters = config.nodes * config.options.dim,
          .steps = progress.pairs(),
          .finished = progress.finished,
          .embed = EmbedInfo{config.options, ReportOf(progress)}};
}

VerifyReport VerifyEmbedRun(const Resources& resources, const Path& folder) {
  const EmbedConfig config = ReadConfig<EmbedConfig>(resources.fs, folder);
  const EmbedProgress progress = ReadEmbedProgress(resources.fs, folder);
  VerifyReport report;
  VerifySharedFiles(resources, folder,
                    {.results = progress,
                     .metrics = MetricsLines(progress.epochs),
                     .table_shape = Recipe(config.options, {.nodes = config.nodes}).shape,
                     .table = progress.table,
                     .checked = {kEmbedCheckpointName}},
                    report);
  return report;
}

RunFolder CreateEmbedRun(const Resources& resources, const Graph& dataset,
                         const EmbedConfig& config, EmbedProgress& progress,
                         const TrainedLinks& links) {
  const EmbedOptions& options = config.options;
  return RunFolder::Create(resources.fs, options.out, options.force, [&](const Path& folder) {
    SaveIdMap(resources, dataset, folder / kIdsFolder);
    links.Save(resources, folder);
    TrainedNodes nodes(resources, dataset);
    if (!nodes.AddLineage(options.init_from) && !nodes.empty())
      progress.trained_nodes = nodes.Save(folder);
    WriteProgress(resources.fs, folder, progress);
    return ToJson(config);
  });
}

RunFolder ResumeEmbedRun(FileSystem& fs, const EmbedConfig& config, EmbedProgress& progress) {
  RunFolder run = RunFolder::Resume(fs, config);
  progress = ReadEmbedProgress(fs, run.path());
  const bool begun = progress.cursor.walks > 0 || progress.cursor.FirstCentre() > 0;
  CheckEpochsLeft(run.path(), progress.epochs.size() + (begun ? 1 : 0), config.options.epochs);
  progress.finished &= progress.epochs.size() == config.options.epochs;
  return run;
}

// The log is empty for a moment, so the checkpoint must not say "finished" meanwhile.
void ReopenEmbedRun(RunFolder& run, const EmbedConfig& config, const EmbedProgress& progress) {
  EmbedProgress open = progress;
  open.finished = false;
  WriteProgress(run.fs(), run.path(), open);
  run.Reopen(ToJson(config));
  SaveEmbedRun(run, progress);
}

void SaveEmbedRun(RunFolder& run, const EmbedProgress& progress) {
  run.LogMetrics(progress.epochs, /*sync=*/progress.finished);
  WriteProgress(run.fs(), run.path(), progress);
  RemoveOtherVectors(run.fs(), run.path(), progress.vectors);
}

}  // namespace sluice

#include "engine/embed/embed_run.h"

#include "engine/run/run_json.h"
#include "engine/run/trained_nodes.h"
#include "storage/format/publish.h"

namespace sluice {
namespace {

constexpr std::string_view kCheckpointName = "checkpoint.json";
constexpr SealedFormat kCheckpointFormat{.name = "sluice-embed-checkpoint", .version = 1};

// The options that decide the result. Each key is its flag's name.
Json RecipeOf(const EmbedOptions& options) {
  return {{"method", Name(options.method)},
          {"dim", options.dim},
          {"walks", options.walks},
          {"walk_length", options.walk_length},
          {"window", options.window},
          {"p", options.p},
          {"q", options.q},
          {"order", Name(options.order)},
          {"samples", options.samples},
          {"negatives", options.negatives},
          {"ignore_edge_weights", !options.edge_weights},
          {"optimiser", Name(options.optimiser)},
          {"lr", options.lr ? Json(*options.lr) : Json()},
          {"seed", options.seed},
          {"init_from", options.init_from.string()}};
}

Json ToJson(const EmbedEpoch& epoch, size_t index) {
  return {{"epoch", index + 1},
          {"seconds", epoch.seconds},
          {"loss", epoch.loss},
          {"pairs", epoch.pairs}};
}

void WriteProgress(FileSystem& fs, const Path& folder, const EmbedProgress& progress) {
  PublishFile(fs, folder / kCheckpointName, BytesOf(Seal(kCheckpointFormat, ToJson(progress))));
}

void WriteConfig(FileSystem& fs, const Path& folder, const EmbedConfig& config) {
  PublishFile(fs, folder / kRunConfigName, BytesOf(Seal(kRunFormat, ToJson(config))));
}

std::string MetricsLines(const EmbedProgress& progress) {
  std::string lines;
  for (size_t i = 0; i < progress.epochs.size(); ++i)
    lines += ToJson(progress.epochs[i], i).dump() + "\n";
  return lines;
}

}  // namespace

uint64_t EmbedProgress::pairs() const {
  uint64_t total = tally.pairs;
  for (const EmbedEpoch& epoch : epochs) total += epoch.pairs;
  return total;
}

Json ToJson(const EmbedConfig& config) {
  return {{"dataset", {{"path", config.dataset.string()}, {"digest", config.dataset_digest}}},
          {"task", "embed"},
          {"nodes", config.nodes},
          {"recipe", RecipeOf(config.options)},
          {"epochs", config.options.epochs}};
}

EmbedConfig ParseEmbedConfig(const Path& path, const Json& json) {
  return ParseMembers(path, [&] {
    EmbedConfig config;
    config.dataset = json.at("dataset").at("path").get<std::string>();
    json.at("dataset").at("digest").get_to(config.dataset_digest);
    json.at("nodes").get_to(config.nodes);
    EmbedOptions& options = config.options;
    json.at("epochs").get_to(options.epochs);
    const Json& recipe = json.at("recipe");
    options.method = ParseName(path, recipe.at("method"), EmbedMethod::kLine);
    recipe.at("dim").get_to(options.dim);
    recipe.at("walks").get_to(options.walks);
    recipe.at("walk_length").get_to(options.walk_length);
    recipe.at("window").get_to(options.window);
    recipe.at("p").get_to(options.p);
    recipe.at("q").get_to(options.q);
    options.order = ParseName(path, recipe.at("order"), LineOrder::kBoth);
    recipe.at("samples").get_to(options.samples);
    recipe.at("negatives").get_to(options.negatives);
    options.edge_weights = !recipe.at("ignore_edge_weights").get<bool>();
    options.optimiser = ParseName(path, recipe.at("optimiser"), Optimiser::kAdagrad);
    if (!recipe.at("lr").is_null()) options.lr = recipe.at("lr").get<double>();
    recipe.at("seed").get_to(options.seed);
    options.init_from = recipe.at("init_from").get<std::string>();
    options.out = FolderOf(path);
    CheckOptions(options);
    return config;
  });
}

Json ToJson(const EmbedProgress& progress) {
  Json epochs = Json::array();
  for (const EmbedEpoch& epoch : progress.epochs) epochs.push_back(ToJson(epoch, epochs.size()));
  Json json = {{"epochs", std::move(epochs)},
               {"partial",
                {{"walks", progress.cursor.walks},
                 {"sweep_end", progress.cursor.sweep_end},
                 {"centres", progress.cursor.centres},
                 {"pairs", progress.tally.pairs},
                 {"loss_sum", progress.tally.loss},
                 {"seconds", progress.seconds}}},
               {"table", progress.table.ToJson()},
               {"vectors", ToJson(progress.vectors)},
               {"warm_nodes", progress.warm_nodes},
               {"finished", progress.finished}};
  NoteTrainedNodes(progress.trained_nodes, json);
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
    progress.vectors = ParseRunVectors(json.at("vectors"));
    progress.trained_nodes = ParseTrainedNodes(json);
    json.at("warm_nodes").get_to(progress.warm_nodes);
    json.at("finished").get_to(progress.finished);
    return progress;
  });
}

EmbedReport ReportOf(const EmbedProgress& progress) {
  const auto found = progress.vectors.find(kOutputVectors);
  return {.epochs = progress.epochs,
          .weights_digest = found == progress.vectors.end() ? "" : found->second.record.digest};
}

EmbedConfig ReadEmbedConfig(FileSystem& fs, const Path& folder) {
  if (!IsEmbedRun(fs, folder))
    Fail(ErrorKind::kUsage, "{}: is a run of `sluice train`, not `sluice embed`", folder.string());
  const Path path = folder / kRunConfigName;
  return ParseEmbedConfig(path, ReadSealed(fs, path, kRunFormat));
}

EmbedProgress ReadEmbedProgress(FileSystem& fs, const Path& folder) {
  const Path path = folder / kCheckpointName;
  return ParseEmbedProgress(path, ReadSealed(fs, path, kCheckpointFormat));
}

RunInfo ReadEmbedInfo(FileSystem& fs, const Path& folder) {
  const EmbedConfig config = ReadEmbedConfig(fs, folder);
  const EmbedProgress progress = ReadEmbedProgress(fs, folder);
  return {.dataset = config.dataset,
          .parameters = config.nodes * config.options.dim,
          .steps = progress.pairs(),
          .finished = progress.finished,
          .embed = EmbedInfo{config.options, ReportOf(progress)}};
}

VerifyReport VerifyEmbedRun(const Resources& resources, const Path& folder) {
  const EmbedConfig config = ReadEmbedConfig(resources.fs, folder);
  const EmbedProgress progress = ReadEmbedProgress(resources.fs, folder);
  VerifyReport report{.files = 2};
  // It is written just before the checkpoint, so a run that was killed may have a line more.
  if (progress.finished) {
    const std::string whole = MetricsLines(progress);
    if (ReadFile(resources.fs, folder / kMetricsName, whole.size()) != whole) {
      Fail(ErrorKind::kDamaged, "{}: does not match the checkpoint; restore it from a copy",
           (folder / kMetricsName).string());
    }
    ++report.files;
  }
  VerifySavedIdMap(resources, folder / kIdsFolder, report);
  VerifyTrainedLinks(resources, folder, report);
  if (progress.trained_nodes)
    VerifyTrainedNodes(resources, folder, *progress.trained_nodes, report);
  VerifyVectors(resources, folder, progress.vectors, report);
  VerifyTable(resources, folder, Recipe(config.options, {.nodes = config.nodes}).shape,
              progress.table, report);
  return report;
}

RunVectors ReadRunVectors(FileSystem& fs, const Path& folder) {
  if (IsEmbedRun(fs, folder)) return ReadEmbedProgress(fs, folder).vectors;
  ReadRunConfig(fs, folder);  // For its errors.
  return ReadModelVectors(fs, folder);
}

EmbedWriter EmbedWriter::Create(const Resources& resources, const Graph& dataset,
                                const EmbedConfig& config, EmbedProgress& progress,
                                const TrainedLinks& links) {
  FileSystem& fs = resources.fs;
  StagedFolder folder(fs, config.options.out, FolderKind::kRun, config.options.force);
  SaveIdMap(resources, dataset, folder.staged() / kIdsFolder);
  links.Save(resources, folder.staged());
  TrainedNodes nodes(resources, dataset);
  if (!nodes.AddLineage(config.options.init_from) && !nodes.empty())
    progress.trained_nodes = nodes.Save(folder.staged());
  WriteConfig(fs, folder.staged(), config);
  WriteProgress(fs, folder.staged(), progress);
  return {fs, config.options.out, folder.Commit()};
}

EmbedWriter EmbedWriter::Resume(FileSystem& fs, const EmbedConfig& config,
                                EmbedProgress& progress) {
  const Path& folder = config.options.out;
  auto lock = LockFolder(fs, folder);
  CheckSameRun(folder, ToJson(ReadEmbedConfig(fs, folder)), ToJson(config));
  progress = ReadEmbedProgress(fs, folder);
  const bool begun = progress.cursor.walks > 0 || progress.cursor.FirstCentre() > 0;
  CheckEpochsLeft(folder, progress.epochs.size() + (begun ? 1 : 0), config.options.epochs);
  progress.finished &= progress.epochs.size() == config.options.epochs;
  return {fs, folder, std::move(lock)};
}

void EmbedWriter::Reopen(const EmbedConfig& config, const EmbedProgress& progress) const {
  WriteProgress(*fs_, folder_, progress);
  WriteConfig(*fs_, folder_, config);
}

void EmbedWriter::Save(const EmbedProgress& progress) const {
  PublishFile(*fs_, folder_ / kMetricsName, BytesOf(MetricsLines(progress)));
  WriteProgress(*fs_, folder_, progress);
  RemoveOtherVectors(*fs_, folder_, progress.vectors);
}

}  // namespace sluice

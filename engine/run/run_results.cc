#include "engine/run/run_results.h"

#include "engine/run/run_config.h"
#include "engine/run/tensor_file.h"

namespace sluice {

void RunResults::AddTo(Json& note) const {
  note["finished"] = finished;
  note["vectors"] = ToJson(vectors);
  if (const auto& rare = rare_class)
    note["rare_class"] = {{"index", rare->index}, {"label", rare->label}, {"margin", rare->margin}};
  if (const auto& record = trained_nodes)
    note["trained_nodes"] = {{"bytes", record->bytes}, {"digest", record->digest}};
}

void RunResults::LoadFrom(const Json& note) {
  note.at("finished").get_to(finished);
  vectors = ParseRunVectors(note.at("vectors"));
  if (const auto rare = note.find("rare_class"); rare != note.end())
    rare_class = RareClass{rare->at("index") == 0 ? 0U : 1U, rare->at("label"), rare->at("margin")};
  if (const auto record = note.find("trained_nodes"); record != note.end())
    trained_nodes = FileRecord{record->at("bytes"), record->at("digest")};
}

RunResults ReadRunResults(FileSystem& fs, const Path& folder) {
  const bool embeds = IsEmbedRun(fs, folder);
  const Path path = folder / (embeds ? kEmbedCheckpointName : kModelName);
  RunResults results;
  if (!embeds) {
    ReadRunJson(fs, folder, RunConfig::kCommand);  // Throws if the folder is no run.
    if (fs.KindOf(path) == PathKind::kMissing) return results;
  }
  ParseMembers(path, [&] {
    results.LoadFrom(embeds ? ReadSealed(fs, path, kEmbedCheckpointFormat)
                            : ReadTensorFile(fs, path, kModelFormat, {}));
  });
  return results;
}

RunOrigin ReadRunOrigin(FileSystem& fs, const Path& folder) {
  std::optional<TrainOptions> training;
  if (!IsEmbedRun(fs, folder)) training = ReadRunConfig(fs, folder).options;
  const Path path = folder / kRunConfigName;
  const Json json = ReadSealed(fs, path, kRunFormat);
  return ParseMembers(path, [&] {
    return RunOrigin{
        json.at("dataset").at("path").get<std::string>(), json.at("dataset").at("digest"),
        json.at("recipe").at("init_from").get<std::string>(), json.at("version"), training};
  });
}

}  // namespace sluice

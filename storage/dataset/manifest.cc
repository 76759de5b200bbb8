#include "storage/dataset/manifest.h"

#include <algorithm>
#include <numeric>

#include "storage/base/limits.h"
#include "storage/dataset/schema.h"
#include "storage/format/sealed_json.h"

namespace sluice {
namespace {

constexpr SealedFormat kFormat{.name = "sluice-dataset", .version = 1};

constexpr SealedFormat kPortionFormat{.name = "sluice-portion", .version = 1};
constexpr uint64_t kMaxManifestBytes = MiB(4);

Json ToJson(const Manifest& manifest) {
  const DatasetInfo& info = manifest.info;
  Json json = {
      {"nodes", info.nodes},
      {"edges", info.edges},
      {"undirected", info.undirected},
      {"ids", {{"kind", Name(info.id_kind)}, {"bytes", manifest.id_bytes}}},
      {"degrees", {{"max", info.max_degree}, {"histogram", manifest.degree_histogram}}},
      {"features", Json::array()},
      {"labels", {{"kind", Name(info.label_kind)}, {"classes", info.classes}}},
      {"splits", {{"train", info.train}, {"valid", info.valid}, {"test", info.test}}},
      {"files", Json::object()},
  };
  if (manifest.first_id > 0) json["ids"]["first"] = manifest.first_id;
  if (manifest.longest_id > 0) json["ids"]["longest"] = manifest.longest_id;
  if (info.weighted) json["weighted"] = true;
  if (info.relations > 0) {
    json["relations"] = {
        {"count", info.relations}, {"valid", info.valid_triples}, {"test", info.test_triples}};
  }
  if (info.parts > 0) {
    json["partition"] = {
        {"parts", info.parts}, {"halo_nodes", info.halo_nodes}, {"halo_rows", info.halo_rows}};
  }
  if (info.feature_dim > 0) {
    json["features"].push_back(
        {{"file", kFeaturesFile}, {"dim", info.feature_dim}, {"type", Name(info.feature_type)}});
  }
  for (const auto& [name, record] : manifest.files) {
    json["files"][name] = {{"bytes", record.bytes}, {"digest", record.digest}};
  }
  return json;
}

Manifest FromJson(const Path& path, const Json& json) {
  Manifest manifest;
  DatasetInfo& info = manifest.info;
  json.at("version").get_to(info.format_version);
  json.at("checksum").get_to(info.digest);
  json.at("nodes").get_to(info.nodes);
  json.at("edges").get_to(info.edges);
  json.at("undirected").get_to(info.undirected);
  json.at("ids").at("bytes").get_to(manifest.id_bytes);
  info.id_kind = ParseName(path, json.at("ids").at("kind"), IdKind::kText);
  manifest.first_id = json.at("ids").value("first", uint64_t{0});
  manifest.longest_id = json.at("ids").value("longest", uint32_t{0});
  info.weighted = json.value("weighted", false);
  if (json.contains("relations")) {
    json.at("relations").at("count").get_to(info.relations);
    json.at("relations").at("valid").get_to(info.valid_triples);
    json.at("relations").at("test").get_to(info.test_triples);
  }
  if (json.contains("partition")) {
    json.at("partition").at("parts").get_to(info.parts);
    json.at("partition").at("halo_nodes").get_to(info.halo_nodes);
    json.at("partition").at("halo_rows").get_to(info.halo_rows);
  }
  json.at("degrees").at("max").get_to(info.max_degree);
  json.at("degrees").at("histogram").get_to(manifest.degree_histogram);
  if (!json.at("features").empty()) {
    const Json& table = json.at("features").at(0);
    table.at("dim").get_to(info.feature_dim);
    info.feature_type = ParseName(path, table.at("type"), FeatureType::kBf16);
  }
  info.label_kind = ParseName(path, json.at("labels").at("kind"), LabelKind::kReal);
  json.at("labels").at("classes").get_to(info.classes);
  json.at("splits").at("train").get_to(info.train);
  json.at("splits").at("valid").get_to(info.valid);
  json.at("splits").at("test").get_to(info.test);
  for (const auto& [name, record] : json.at("files").items()) {
    manifest.files[name] = {.bytes = record.at("bytes").get<uint64_t>(),
                            .digest = record.at("digest").get<std::string>()};
  }
  return manifest;
}

// For the files whose size the counts do not give.
uint64_t StatedBytes(const Manifest& manifest, std::string_view name) {
  const auto file = manifest.files.find(name);
  return file == manifest.files.end() ? 0 : file->second.bytes;
}

bool IsConsistent(const Manifest& manifest) {
  const DatasetInfo& info = manifest.info;
  const std::vector<uint64_t>& histogram = manifest.degree_histogram;
  const auto same = [](const auto& expected, const auto& file) {
    return expected.first == file.first && expected.second == file.second.bytes;
  };
  return info.nodes > 0 && info.nodes <= kMaxNodes && info.edges <= kMaxEdges &&
         info.feature_dim <= kMaxFeatureColumns && info.classes <= kMaxClasses &&
         (manifest.id_bytes == 8 || manifest.id_bytes == IdBytesFor(info.nodes)) &&
         std::max({info.train, info.valid, info.test}) <= info.nodes &&
         info.max_degree <= (info.relations > 0 ? info.edges : info.nodes) &&
         info.parts <= kMaxParts && info.halo_nodes <= info.edges &&
         manifest.longest_id <= kMaxIdBytes &&
         StatedBytes(manifest, kSchemaFile) <= kMaxSchemaBytes && histogram.size() < 64 &&
         std::reduce(histogram.begin(), histogram.end()) == info.nodes &&
         std::ranges::equal(ExpectedFiles(manifest), manifest.files, same);
}

void WriteSynced(FileSystem& fs, const Path& path, std::string_view text) {
  const auto file = fs.Create(path, Access::kBuffered);
  file->WriteAt(0, BytesOf(text));
  file->Sync();
}

void KeepPortion(const Path& path, const Json& json, Manifest& manifest) {
  DatasetInfo& info = manifest.info;
  info.portion = ParseName(path, json.at("portion"), Portion::kRows);
  json.at("shard").get_to(info.shard);
  json.at("shards").get_to(info.shards);
  if (json.at("dataset") != info.digest || info.portion == Portion::kWhole ||
      info.shard >= info.shards || info.shards > kMaxShards) {
    Fail(ErrorKind::kDamaged, "{}: does not match {}; copy the folder again", path.string(),
         kManifestName);
  }
  std::erase_if(manifest.files, [&](const auto& file) {
    return info.portion == Portion::kRows
               ? file.first != kPartOffsetsFile
               : file.first == kFeaturesFile || file.first == kHaloFeaturesFile;
  });
  if (info.portion != Portion::kRows) return;
  manifest.files[std::string(kFeaturesFile)] = {
      .bytes = json.at("features").at("bytes").get<uint64_t>(),
      .digest = json.at("features").at("digest").get<std::string>()};
}

}  // namespace

std::map<std::string, uint64_t, std::less<>> ExpectedFiles(const Manifest& manifest) {
  const DatasetInfo& info = manifest.info;
  std::map<std::string, uint64_t, std::less<>> files;
  files.emplace(kOffsetsFile, (info.nodes + 1) * sizeof(uint64_t));
  files.emplace(kNeighboursFile, info.edges * manifest.id_bytes);
  if (info.feature_dim > 0) files.emplace(kFeaturesFile, info.nodes * FeatureRowBytes(info));
  if (info.label_kind != LabelKind::kNone)
    files.emplace(kLabelsFile, info.nodes * LabelBytes(info));
  if (info.id_kind != IdKind::kRow) {
    files.emplace(kIdsFile, StatedBytes(manifest, kIdsFile));
    files.emplace(kIdOffsetsFile, (info.nodes + 1) * sizeof(uint64_t));
  }
  if (info.weighted) files.emplace(kWeightsFile, info.edges * sizeof(float));
  if (info.relations > 0) files.emplace(kRelationsFile, info.edges * sizeof(uint32_t));
  const auto unless_empty = [&](std::string_view name, uint64_t bytes) {
    if (bytes > 0) files.emplace(name, bytes);
  };
  unless_empty(kSchemaFile, StatedBytes(manifest, kSchemaFile));
  unless_empty(kValidTriplesFile, info.valid_triples * 3 * manifest.id_bytes);
  unless_empty(kTestTriplesFile, info.test_triples * 3 * manifest.id_bytes);
  for (const Split split : {Split::kTrain, Split::kValid, Split::kTest}) {
    unless_empty(Name(split), SplitSize(info, split) * manifest.id_bytes);
  }
  if (info.parts > 0) {
    files.emplace(kPartOffsetsFile, (info.parts + 1) * sizeof(uint64_t));
    files.emplace(kHaloOffsetsFile, (info.parts + 1) * sizeof(uint64_t));
    files.emplace(kHaloFile, info.halo_nodes * manifest.id_bytes);
    files.emplace(kRanksFile, info.nodes * manifest.id_bytes);
    files.emplace(kRankedNodesFile, info.nodes * manifest.id_bytes);
    unless_empty(kHaloFeaturesFile, info.halo_rows ? info.halo_nodes * FeatureRowBytes(info) : 0);
  }
  return files;
}

std::string FormatManifest(const Manifest& manifest) { return Seal(kFormat, ToJson(manifest)); }

Manifest ParseManifest(std::string_view text, const Path& path) {
  const Json json = Unseal(text, path, kFormat);
  return ParseMembers(path, [&] { return FromJson(path, json); });
}

void WriteManifest(FileSystem& fs, const Path& folder, const Manifest& manifest) {
  WriteSynced(fs, folder / kManifestName, FormatManifest(manifest));
}

void WritePortion(FileSystem& fs, const Path& folder, const Path& whole, const Manifest& portion) {
  const DatasetInfo& info = portion.info;
  Json json = {{"dataset", info.digest},
               {"portion", Name(info.portion)},
               {"shard", info.shard},
               {"shards", info.shards}};
  if (info.portion == Portion::kRows) {
    const FileRecord& rows = portion.files.at(std::string(kFeaturesFile));
    json["features"] = {{"bytes", rows.bytes}, {"digest", rows.digest}};
  }
  WriteSynced(fs, folder / kPortionName, Seal(kPortionFormat, json));
  WriteSynced(fs, folder / kManifestName, ReadFile(fs, whole / kManifestName, kMaxManifestBytes));
}

Manifest ReadManifest(FileSystem& fs, const Path& folder) {
  const Path path = folder / kManifestName;
  if (fs.KindOf(path) == PathKind::kMissing) {
    if (fs.KindOf(folder / "graph" / kPortionName) == PathKind::kFile) {
      Fail(ErrorKind::kInput, "{0}: holds shards; name one of its folders, such as {0}/graph",
           folder.string());
    }
    Fail(ErrorKind::kInput, "{}: {}; make one with `sluice import`", folder.string(),
         fs.KindOf(folder) == PathKind::kMissing ? "there is no such data set"
                                                 : "has no manifest.json, so it is not a data set");
  }
  Manifest manifest = ParseManifest(ReadFile(fs, path, kMaxManifestBytes), path);
  if (!IsConsistent(manifest)) {
    Fail(ErrorKind::kDamaged, "{}: is damaged: its counts disagree; import the data set again",
         path.string());
  }
  if (const Path portion = folder / kPortionName; fs.KindOf(portion) != PathKind::kMissing) {
    const Json json = ReadSealed(fs, portion, kPortionFormat);
    ParseMembers(portion, [&] { KeepPortion(portion, json, manifest); });
  }
  for (const auto& [name, record] : manifest.files) {
    BlockFile::CheckSizes(fs, folder / name, record);
    manifest.info.bytes += BlockFile::BytesOnDisk(record.bytes);
  }
  return manifest;
}

}  // namespace sluice

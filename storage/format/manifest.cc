#include "storage/format/manifest.h"

#include <algorithm>
#include <numeric>

#include "storage/base/limits.h"
#include "storage/format/sealed_json.h"

namespace sluice {
namespace {

constexpr SealedFormat kFormat{.name = "sluice-dataset", .version = 1};

Json ToJson(const Manifest& manifest) {
  const DatasetInfo& info = manifest.info;
  Json json = {
      {"nodes", info.nodes},
      {"edges", info.edges},
      {"undirected", info.undirected},
      {"ids", {{"kind", "row"}, {"bytes", manifest.id_bytes}}},
      {"degrees", {{"max", info.max_degree}, {"histogram", manifest.degree_histogram}}},
      {"features", Json::array()},
      {"labels", {{"kind", Name(info.label_kind)}, {"classes", info.classes}}},
      {"splits", {{"train", info.train}, {"valid", info.valid}, {"test", info.test}}},
      {"files", Json::object()},
  };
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
  json.at("degrees").at("max").get_to(info.max_degree);
  json.at("degrees").at("histogram").get_to(manifest.degree_histogram);
  if (!json.at("features").empty()) {
    const Json& table = json.at("features").at(0);
    table.at("dim").get_to(info.feature_dim);
    info.feature_type = ParseName(path, table.at("type"), FeatureType::kBf16);
  }
  info.label_kind = ParseName(path, json.at("labels").at("kind"), LabelKind::kMultiLabel);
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

bool IsConsistent(const Manifest& manifest) {
  const DatasetInfo& info = manifest.info;
  const std::vector<uint64_t>& histogram = manifest.degree_histogram;
  const auto same = [](const auto& expected, const auto& file) {
    return expected.first == file.first && expected.second == file.second.bytes;
  };
  return info.nodes > 0 && info.nodes <= kMaxNodes && info.edges <= kMaxEdges &&
         info.feature_dim <= kMaxFeatureColumns && info.classes <= kMaxClasses &&
         (manifest.id_bytes == 8 || manifest.id_bytes == IdBytesFor(info.nodes)) &&
         std::max({info.train, info.valid, info.test, info.max_degree}) <= info.nodes &&
         histogram.size() < 64 && std::reduce(histogram.begin(), histogram.end()) == info.nodes &&
         std::ranges::equal(ExpectedFiles(manifest), manifest.files, same);
}

}  // namespace

std::map<std::string, uint64_t, std::less<>> ExpectedFiles(const Manifest& manifest) {
  const DatasetInfo& info = manifest.info;
  std::map<std::string, uint64_t, std::less<>> files;
  files.emplace(kOffsetsFile, (info.nodes + 1) * sizeof(uint64_t));
  files.emplace(kNeighboursFile, info.edges * manifest.id_bytes);
  if (info.feature_dim > 0) {
    files.emplace(kFeaturesFile, info.nodes * info.feature_dim * ElementBytes(info.feature_type));
  }
  if (info.label_kind == LabelKind::kClass) {
    files.emplace(kLabelsFile, info.nodes * sizeof(int32_t));
  } else if (info.label_kind == LabelKind::kMultiLabel) {
    files.emplace(kLabelsFile, info.nodes * CeilDiv(info.classes, 8));
  }
  for (const Split split : {Split::kTrain, Split::kValid, Split::kTest}) {
    const uint64_t size = SplitSize(info, split);
    if (size > 0) files.emplace(Name(split), size * manifest.id_bytes);
  }
  return files;
}

void WriteManifest(FileSystem& fs, const Path& folder, const Manifest& manifest) {
  const auto file = fs.Create(folder / kManifestName, Access::kBuffered);
  file->WriteAt(0, BytesOf(Seal(kFormat, ToJson(manifest))));
  file->Sync();
}

Manifest ReadManifest(FileSystem& fs, const Path& folder) {
  const Path path = folder / kManifestName;
  if (fs.KindOf(path) == PathKind::kMissing) {
    Fail(ErrorKind::kInput, "{}: {}; make one with `sluice import`", folder.string(),
         fs.KindOf(folder) == PathKind::kMissing ? "there is no such data set"
                                                 : "has no manifest.json, so it is not a data set");
  }
  const Json json = ReadSealed(fs, path, kFormat);
  Manifest manifest = ParseMembers(path, [&] { return FromJson(path, json); });
  if (!IsConsistent(manifest)) {
    Fail(ErrorKind::kDamaged, "{}: is damaged: its counts disagree; import the data set again",
         path.string());
  }
  for (const auto& [name, record] : manifest.files) {
    BlockFile::CheckSizes(fs, folder / name, record);
    manifest.info.bytes += BlockFile::BytesOnDisk(record.bytes);
  }
  return manifest;
}

}  // namespace sluice

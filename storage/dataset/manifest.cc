#include "storage/dataset/manifest.h"

#include <algorithm>
#include <numeric>

#include "storage/base/limits.h"
#include "storage/dataset/schema.h"
#include "storage/dataset/typed_manifest.h"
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
  if (info.appends > 0) json["appends"] = info.appends;
  if (info.relations > 0) {
    json["relations"] = {
        {"count", info.relations}, {"valid", info.valid_triples}, {"test", info.test_triples}};
  }
  if (info.parts > 0) {
    json["partition"] = {
        {"parts", info.parts}, {"halo_nodes", info.halo_nodes}, {"halo_rows", info.halo_rows}};
  }
  if (info.feature_dim > 0) {
    json["features"].push_back({{"file", column::kFeatures},
                                {"dim", info.feature_dim},
                                {"type", Name(info.feature_type)}});
  }
  for (const auto& [name, record] : manifest.columns) {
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
  info.id_kind = ParseName<IdKind>(path, json.at("ids").at("kind"));
  manifest.first_id = json.at("ids").value("first", uint64_t{0});
  manifest.longest_id = json.at("ids").value("longest", uint32_t{0});
  info.weighted = json.value("weighted", false);
  info.appends = json.value("appends", uint32_t{0});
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
    info.feature_type = ParseName<FeatureType>(path, table.at("type"));
  }
  info.label_kind = ParseName<LabelKind>(path, json.at("labels").at("kind"));
  json.at("labels").at("classes").get_to(info.classes);
  json.at("splits").at("train").get_to(info.train);
  json.at("splits").at("valid").get_to(info.valid);
  json.at("splits").at("test").get_to(info.test);
  for (const auto& [name, record] : json.at("files").items()) {
    manifest.columns[name] = {.bytes = record.at("bytes").get<uint64_t>(),
                              .digest = record.at("digest").get<std::string>()};
  }
  return manifest;
}

// The recorded size of a file whose size the counts do not give.
uint64_t StatedBytes(const Manifest& manifest, std::string_view name) {
  const auto file = manifest.columns.find(name);
  return file == manifest.columns.end() ? 0 : file->second.bytes;
}

// Whether appends have numbered the nodes of an unpartitioned graph out of the order of their ids.
// Version 1 does not allow that.
bool IsRankedByAppends(const Manifest& manifest) {
  return manifest.info.parts == 0 && manifest.columns.contains(column::kNodesInIdOrder);
}

bool IsConsistent(const Manifest& manifest) {
  const DatasetInfo& info = manifest.info;
  const std::vector<uint64_t>& histogram = manifest.degree_histogram;
  const auto same = [](const auto& expected, const auto& file) {
    return expected.first == file.first && expected.second.bytes() == file.second.bytes;
  };
  return info.nodes > 0 && info.nodes <= kMaxNodes && info.edges <= kMaxEdges &&
         info.feature_dim <= kMaxFeatureColumns && info.classes <= kMaxClasses &&
         (manifest.id_bytes == 8 || manifest.id_bytes == IdBytesFor(info.nodes)) &&
         std::max({info.train, info.valid, info.test}) <= info.nodes &&
         info.max_degree <= (info.relations > 0 ? info.edges : info.nodes) &&
         info.parts <= kMaxParts && info.halo_nodes <= info.edges &&
         manifest.longest_id <= kMaxIdBytes &&
         StatedBytes(manifest, column::kSchema) <= kMaxSchemaBytes && histogram.size() < 64 &&
         std::reduce(histogram.begin(), histogram.end()) == info.nodes &&
         std::ranges::equal(ColumnShapes(manifest), manifest.columns, same);
}

void WriteSynced(FileSystem& fs, const Path& path, std::string_view text) {
  const auto file = fs.Create(path, Access::kBuffered);
  file->WriteAt(0, BytesOf(text));
  file->Sync();
}

void KeepPortion(const Path& path, const Json& json, Manifest& manifest) {
  DatasetInfo& info = manifest.info;
  info.portion = ParseName<Portion>(path, json.at("portion"));
  json.at("shard").get_to(info.shard);
  json.at("shards").get_to(info.shards);
  if (json.at("dataset") != info.digest || info.portion == Portion::kWhole || info.typed ||
      info.shard >= info.shards || info.shards > kMaxShards) {
    Fail(ErrorKind::kDamaged, "{}: does not match {}; copy the folder again", path.string(),
         kManifestName);
  }
  std::erase_if(manifest.columns, [&](const auto& file) {
    return info.portion == Portion::kRows
               ? file.first != column::kPartOffsets
               : file.first == column::kFeatures || file.first == column::kHaloFeatures;
  });
  if (info.portion != Portion::kRows) return;
  manifest.columns[std::string(column::kFeatures)] = {
      .bytes = json.at("features").at("bytes").get<uint64_t>(),
      .digest = json.at("features").at("digest").get<std::string>()};
}

}  // namespace

ColumnMap ColumnShapes(const Manifest& manifest) {
  using enum ElementType;
  const DatasetInfo& info = manifest.info;
  const ElementType id = UnsignedOf(manifest.id_bytes);
  const ElementType feature = ElementTypeOf(info.feature_type);
  ColumnMap shapes;
  const auto add = [&](bool has, std::string_view name, ElementType type, uint64_t rows,
                       uint32_t width = 1) {
    if (has) shapes.emplace(name, Column{type, rows, width});
  };
  add(true, column::kOffsets, kUint64, info.nodes + 1);
  add(true, column::kNeighbours, id, info.edges);
  add(info.weighted, column::kWeights, kF32, info.edges);
  add(info.relations > 0, column::kRelations, kUint32, info.edges);
  add(info.valid_triples > 0, column::kValidTriples, id, info.valid_triples, 3);
  add(info.test_triples > 0, column::kTestTriples, id, info.test_triples, 3);

  add(info.feature_dim > 0, column::kFeatures, feature, info.nodes, info.feature_dim);
  add(info.label_kind == LabelKind::kClass, column::kLabels, kInt32, info.nodes);
  add(info.label_kind == LabelKind::kMultiLabel, column::kLabels, kByte, info.nodes,
      LabelBytes(info));
  add(info.label_kind == LabelKind::kReal, column::kLabels, kF32, info.nodes, info.classes);
  for (const Split split : {Split::kTrain, Split::kValid, Split::kTest})
    add(SplitSize(info, split) > 0, Name(split), id, SplitSize(info, split));
  add(info.id_kind != IdKind::kRow, column::kIds, kByte, StatedBytes(manifest, column::kIds));
  add(info.id_kind != IdKind::kRow, column::kIdOffsets, kUint64, info.nodes + 1);
  const uint64_t schema_bytes = StatedBytes(manifest, column::kSchema);
  add(schema_bytes > 0, column::kSchema, kByte, schema_bytes);
  const bool ranked = info.parts > 0 || IsRankedByAppends(manifest);
  add(ranked, column::kOrdinals, id, info.nodes);
  add(ranked, column::kNodesInIdOrder, id, info.nodes);
  if (info.parts == 0) return shapes;

  add(true, column::kPartOffsets, kUint64, info.parts + 1);
  add(true, column::kHaloOffsets, kUint64, info.parts + 1);
  add(true, column::kHalo, id, info.halo_nodes);
  add(info.halo_rows && info.halo_nodes > 0 && info.feature_dim > 0, column::kHaloFeatures, feature,
      info.halo_nodes, info.feature_dim);
  return shapes;
}

Degrees DegreesOf(const Manifest& manifest) {
  const DatasetInfo& info = manifest.info;
  return {info.nodes, info.edges, info.max_degree, manifest.degree_histogram};
}

IdMap IdMapShape(const Manifest& manifest) {
  return {manifest.info.id_kind, manifest.info.nodes, manifest.first_id, manifest.longest_id};
}

std::unique_ptr<BlockFile> OpenColumn(const Resources& resources, const Path& folder,
                                      const Manifest& manifest, std::string_view name) {
  return BlockFile::Open(resources, ColumnPath(folder, name),
                         manifest.columns.at(std::string(name)));
}

IdMap OpenIdMap(const Resources& resources, const Path& folder, const Manifest& manifest) {
  IdMap ids = IdMapShape(manifest);
  for (const auto& [name, shape] : ColumnShapes(manifest)) {
    const auto open_as = [&](std::string_view wanted, Column& values) {
      if (name != wanted) return;
      if (!manifest.columns.contains(name))
        Fail(ErrorKind::kDamaged, "{}: is damaged: it lacks {}", folder.string(), name);
      values = shape;
      values.stored = OpenColumn(resources, folder, manifest, name);
    };
    open_as(column::kIds, ids.text);
    open_as(column::kIdOffsets, ids.offsets);
    open_as(column::kNodesInIdOrder, ids.nodes);
    // A run's copy of the ids has no ordinals.
    if (manifest.columns.contains(name)) open_as(column::kOrdinals, ids.ordinals);
  }
  return ids;
}

std::string FormatManifest(const Manifest& manifest) {
  if (manifest.info.typed) return Seal(kTypedFormat, TypedManifestToJson(manifest));
  return Seal(IsRankedByAppends(manifest) ? kTypedFormat : kFormat, ToJson(manifest));
}

Manifest ParseManifest(std::string_view text, const Path& path) {
  const Json json = Unseal(text, path, kTypedFormat);
  return ParseMembers(path, [&] {
    return json.contains("node_sets") ? TypedManifestFromJson(path, json) : FromJson(path, json);
  });
}

void WriteManifest(FileSystem& fs, const Path& folder, const Manifest& manifest) {
  const std::string text = FormatManifest(manifest);
  if (text.size() > kMaxTypedManifestBytes) {
    Fail(ErrorKind::kInput,
         "the names of the columns, categories and classes pass the limit of {}; exclude some "
         "columns, or encode them as hash",
         FormatBytes(kMaxTypedManifestBytes));
  }
  WriteSynced(fs, folder / kManifestName, text);
}

void WritePortion(FileSystem& fs, const Path& folder, const Path& whole, const Manifest& portion) {
  const DatasetInfo& info = portion.info;
  Json json = {{"dataset", info.digest},
               {"portion", Name(info.portion)},
               {"shard", info.shard},
               {"shards", info.shards}};
  if (info.portion == Portion::kRows) {
    const FileRecord& rows = portion.columns.at(std::string(column::kFeatures));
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
  Manifest manifest = ParseManifest(ReadFile(fs, path, kMaxTypedManifestBytes), path);
  if (!(manifest.info.typed ? IsConsistentTyped(manifest) : IsConsistent(manifest))) {
    Fail(ErrorKind::kDamaged, "{}: is damaged: its counts disagree; import the data set again",
         path.string());
  }
  if (const Path portion = folder / kPortionName; fs.KindOf(portion) != PathKind::kMissing) {
    const Json json = ReadSealed(fs, portion, kPortionFormat);
    ParseMembers(portion, [&] { KeepPortion(portion, json, manifest); });
  }
  for (const auto& [name, record] : manifest.columns) {
    BlockFile::CheckSizes(fs, ColumnPath(folder, name), record);
    manifest.info.bytes += BlockFile::BytesOnDisk(record.bytes);
  }
  return manifest;
}

}  // namespace sluice

#include "storage/dataset/saved_ids.h"

#include "storage/dataset/manifest.h"
#include "storage/format/block_stream.h"
#include "storage/format/publish.h"

namespace sluice {
namespace {

constexpr std::string_view kIdsManifestName = "ids.json";
constexpr uint64_t kIdsBufferBytes = KiB(512);

Manifest ReadIdsManifest(FileSystem& fs, const Path& folder) {
  const Path path = folder / kIdsManifestName;
  return ParseManifest(ReadFile(fs, path, MiB(1)), path);
}

}  // namespace

void SaveIdMap(const Resources& resources, const Graph& graph, const Path& folder) {
  resources.fs.CreateFolders(folder);
  Manifest manifest = graph.manifest();
  std::erase_if(manifest.columns, [](const auto& named) {
    return named.first != column::kIds && named.first != column::kIdOffsets &&
           named.first != column::kNodesInIdOrder;
  });
  for (auto& [name, record] : manifest.columns) {
    BlockFileWriter writer(resources, ColumnPath(folder, name), kIdsBufferBytes);
    CopyBytes(*StreamOf(resources.memory, graph.column(name).file(), kIdsBufferBytes), record.bytes,
              writer);
    record = writer.Finish();
  }
  PublishFile(resources.fs, folder / kIdsManifestName, BytesOf(FormatManifest(manifest)));
}

IdMap OpenSavedIdMap(const Resources& resources, const Path& folder) {
  return OpenIdMap(resources, folder, ReadIdsManifest(resources.fs, folder));
}

void VerifySavedIdMap(const Resources& resources, const Path& folder, VerifyReport& report) {
  ++report.files;
  const Manifest manifest = ReadIdsManifest(resources.fs, folder);
  for (const auto& [name, record] : manifest.columns) {
    StreamOf(resources.memory, *OpenColumn(resources, folder, manifest, name), kIdsBufferBytes)
        ->Skip(record.bytes);
    report.files += 2;
    report.bytes += BlockFile::BytesOnDisk(record.bytes);
  }
}

}  // namespace sluice

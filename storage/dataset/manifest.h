// What a data set says about itself, and which file holds each column. docs/format.md gives the
// bytes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/dataset.h"
#include "storage/dataset/graph.h"
#include "storage/format/block_file.h"
#include "storage/io/file_system.h"

namespace sluice {

inline constexpr std::string_view kManifestName = "manifest.json";
inline constexpr std::string_view kPortionName = "portion.json";

constexpr uint64_t FeatureRowBytes(const DatasetInfo& info) {
  return uint64_t{info.feature_dim} * ElementBytes(info.feature_type);
}

// The sets and tasks of a typed data set, each in the order of their names.
struct TypedSets {
  std::vector<NodeSet> nodes;
  std::vector<EdgeSet> edges;
  std::vector<TaskTable> tasks;
  Time latest_time = kAlways;  // The latest time of any node, change or edge.
};

struct Manifest {
  // WriteManifest ignores `bytes`, `format_version` and `digest`; ReadManifest fills them.
  DatasetInfo info;
  uint32_t id_bytes = 4;
  uint64_t first_id = 0;    // For IdKind::kRow: the user's id of node 0.
  uint32_t longest_id = 0;  // For the other kinds: the bytes of the longest id.
  // See Degrees::histogram.
  std::vector<uint64_t> degree_histogram;
  std::map<std::string, FileRecord, std::less<>> columns;
  // If info.typed: its sets, whose columns have no files. See typed_manifest.h.
  TypedSets sets;
};

// The columns that `manifest` calls for, without their files. An empty split has none.
ColumnMap ColumnShapes(const Manifest& manifest);
Degrees DegreesOf(const Manifest& manifest);
// The manifest's IdMap, without its columns.
IdMap IdMapShape(const Manifest& manifest);

// The stem of the block file that holds a column of the data set in `folder`.
inline Path ColumnPath(const Path& folder, std::string_view name) { return folder / name; }

// The next two functions open what `manifest` records in `folder`, which need not be published.
std::unique_ptr<BlockFile> OpenColumn(const Resources& resources, const Path& folder,
                                      const Manifest& manifest, std::string_view name);
IdMap OpenIdMap(const Resources& resources, const Path& folder, const Manifest& manifest);

// A manifest to sealed JSON and back, with no check that the counts agree.
std::string FormatManifest(const Manifest& manifest);
Manifest ParseManifest(std::string_view text, const Path& path);

// Writes and syncs the manifest of a folder that is not yet published.
void WriteManifest(FileSystem& fs, const Path& folder, const Manifest& manifest);

// Makes a folder that is not yet published a portion of the data set in `whole`. `portion` has the
// files that are there, and says which portion they are.
void WritePortion(FileSystem& fs, const Path& folder, const Path& whole, const Manifest& portion);

// Also checks that the manifest agrees with itself, and that its files are there at full size. That
// of a portion lists only the portion's files.
Manifest ReadManifest(FileSystem& fs, const Path& folder);

}  // namespace sluice

// What a data set says about itself. docs/format.md gives the bytes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/dataset.h"
#include "storage/format/block_file.h"
#include "storage/io/file_system.h"

namespace sluice {

using NodeId = uint64_t;

inline constexpr std::string_view kManifestName = "manifest.json";
inline constexpr std::string_view kPortionName = "portion.json";
inline constexpr int32_t kUnlabelled = -1;

// The block files of a data set. Each split's file has the split's Name().
inline constexpr std::string_view kOffsetsFile = "offsets";        // uint64, nodes + 1.
inline constexpr std::string_view kNeighboursFile = "neighbours";  // Ids; each list ascends.
inline constexpr std::string_view kFeaturesFile = "features";      // Row-major.
inline constexpr std::string_view kLabelsFile = "labels";    // int32, a row of bits, or of floats.
inline constexpr std::string_view kWeightsFile = "weights";  // float, one for each neighbour.
inline constexpr std::string_view kRelationsFile = "relations";  // uint32, likewise.
inline constexpr std::string_view kIdsFile = "ids";  // Users' ids as text, one after another.
inline constexpr std::string_view kIdOffsetsFile = "id-offsets";        // uint64, nodes + 1.
inline constexpr std::string_view kSchemaFile = "schema";               // See schema.h.
inline constexpr std::string_view kValidTriplesFile = "valid-triples";  // Ids: src, relation, dst.
inline constexpr std::string_view kTestTriplesFile = "test-triples";
// Those of a partitioned one.
inline constexpr std::string_view kPartOffsetsFile = "part-offsets";    // uint64, parts + 1.
inline constexpr std::string_view kHaloOffsetsFile = "halo-offsets";    // Likewise.
inline constexpr std::string_view kHaloFile = "halo";                   // Ids; each part's ascend.
inline constexpr std::string_view kHaloFeaturesFile = "halo-features";  // A row for each of those.
inline constexpr std::string_view kRanksFile =
    "ranks";  // Ids, by node. See storage/ids/ordinals.h.
inline constexpr std::string_view kRankedNodesFile = "ranked-nodes";  // Ids, by rank.

// The narrowest stored id, 4 or 8 bytes, for a graph of `nodes`.
constexpr uint32_t IdBytesFor(uint64_t nodes) { return nodes <= uint64_t{1} << 32 ? 4 : 8; }

constexpr uint64_t SplitSize(const DatasetInfo& info, Split split) {
  if (split == Split::kTrain) return info.train;
  return split == Split::kValid ? info.valid : info.test;
}

constexpr uint64_t FeatureRowBytes(const DatasetInfo& info) {
  return uint64_t{info.feature_dim} * ElementBytes(info.feature_type);
}

constexpr uint64_t LabelBytes(const DatasetInfo& info) {
  if (info.label_kind == LabelKind::kMultiLabel) return CeilDiv(info.classes, 8);
  return info.label_kind == LabelKind::kReal ? info.classes * sizeof(float) : sizeof(int32_t);
}

struct Manifest {
  // WriteManifest ignores `bytes`, `format_version` and `digest`; ReadManifest fills them.
  DatasetInfo info;
  uint32_t id_bytes = 4;
  uint64_t first_id = 0;    // For IdKind::kRow: the user's id of node 0.
  uint32_t longest_id = 0;  // For the other kinds, in bytes.
  // Entry i counts the nodes whose in-degree has i bits: 0, 1, 2 to 3, 4 to 7, and so on.
  // It lets a plan bound a batch's size without reading the graph.
  std::vector<uint64_t> degree_histogram;
  std::map<std::string, FileRecord, std::less<>> files;
};

// The block files that `manifest` calls for, with their sizes. An empty split has none.
std::map<std::string, uint64_t, std::less<>> ExpectedFiles(const Manifest& manifest);

// To sealed JSON and back, with no check that the counts agree.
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

// The manifest of a typed data set, which is version 2 of the format. docs/format.md gives the
// bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "storage/dataset/manifest.h"
#include "storage/format/sealed_json.h"

namespace sluice {

inline constexpr SealedFormat kTypedFormat{.name = "sluice-dataset", .version = 2};
inline constexpr uint64_t kMaxTypedManifestBytes = MiB(64);

// Visits every column that has rows, with the name of its file: "nodes-0-2-cells" holds the cells
// of the third segment of the first node set.
void ForEachFile(TypedSets& sets,
                 const std::function<void(const std::string& name, Column& values)>& visit);

// The sets as members of a JSON object, and back. The columns that come back have no files.
Json SetsToJson(const TypedSets& sets);
TypedSets SetsFromJson(const Path& path, const Json& json);

// Fills the counts of `info` that follow from the sets.
void CountTypes(std::span<const NodeSet> nodes, std::span<const EdgeSet> edges,
                std::span<const TaskTable> tasks, DatasetInfo& info);

// A manifest with info.typed, to JSON and back, with no check that the counts agree.
Json TypedManifestToJson(const Manifest& manifest);
Manifest TypedManifestFromJson(const Path& path, const Json& json);
// Whether the sets agree with one another, and with the sizes of the files.
bool IsConsistentTyped(const Manifest& manifest);

// The sets of the data set in `folder`, with their columns open. Throws kUsage, before it opens
// any, if the process may not open that many files.
TypedSets OpenSets(const Resources& resources, const Path& folder, const Manifest& manifest);

}  // namespace sluice
